"""Alembic migrations. Name each NNNN_subject.py, with NNNN as its revision."""
