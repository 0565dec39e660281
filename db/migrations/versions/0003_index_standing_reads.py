"""Index the reads that assignments point to, so that erasing a read scans no table."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for column in "read_id", "unaided_read_id":
        op.create_index(op.f(f"ix_assignments_{column}"), "assignments", [column])
