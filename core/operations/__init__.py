"""Running the service: backups, checks, the audit trail and logs."""
