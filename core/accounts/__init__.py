"""Users, roles, passwords, links and sign-ins."""
