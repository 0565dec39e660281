"""Forget the searches of a finder that missed pale text on glare. Drawn masks stay."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("DELETE FROM scans")
