"""A patient's pseudonym. Cases, frames and readers go by their random codes."""

import hashlib
import hmac

from polypdesk.core.names import fold
from polypdesk.db.tables import Study


def patient_pseudonym(study: Study, patient: str) -> str:
    """Keyed by the study's secret, so that it cannot be found by trying hospital numbers."""
    keyed = hmac.digest(study.secret.encode(), fold(patient).encode(), hashlib.sha256)
    return f"patient_{keyed.hex()[:16]}"
