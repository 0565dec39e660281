"""Drop the references from assignments to reads, for which each erased read scanned the table."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    with op.batch_alter_table("assignments") as table:
        for column in "read_id", "unaided_read_id":
            table.drop_constraint(op.f(f"fk_assignments_{column}"), type_="foreignkey")
