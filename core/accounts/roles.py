"""Who may do what."""

from polypdesk.core.errors import Forbidden
from polypdesk.db.tables import User
from polypdesk.db.terms import Role

# Whoever runs a command can already read the data folder. Never stored: its id is None.
OPERATOR = User(name="command line", role=Role.ADMIN, active=True)


def may(user: User, role: Role) -> bool:
    roles = list(Role)
    return user.active and roles.index(user.role) >= roles.index(role)


def require(user: User, role: Role) -> None:
    if not may(user, role):
        raise Forbidden(f"This needs the {role} role. Ask an admin.")
