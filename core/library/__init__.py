"""Browsing and mending a study's cases, cutting videos into cases, and erasure."""
