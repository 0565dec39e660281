"""The audit trail."""

from sqlalchemy.orm import Session

from polypdesk.db.tables import AuditEvent, User


def record(session: Session, user: User, action: str, **ids: int | list[int] | None) -> None:
    """Note who did what, in the transaction of the change. Only ids and counts fit here."""
    session.add(AuditEvent(user_id=user.id, action=action, subjects=ids))
