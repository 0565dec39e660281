"""Pseudonyms of patients and groups. Cases, frames and readers go by their random codes."""

import hashlib
import hmac

from polypdesk.core.names import fold
from polypdesk.db.tables import Study


def patient_pseudonym(study: Study, patient: str) -> str:
    """Keyed by the study's secret, so that it cannot be found by trying hospital numbers."""
    return f"patient_{_keyed(study.secret, fold(patient))}"


def group_pseudonym(study: Study, group_id: int) -> str:
    """A group's id is that of its oldest case, which would tell the order of import."""
    return f"group_{_keyed(f'group {study.secret}', str(group_id))}"


def _keyed(key: str, text: str) -> str:
    return hmac.digest(key.encode(), text.encode(), hashlib.sha256).hex()[:16]
