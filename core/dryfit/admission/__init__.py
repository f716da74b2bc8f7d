"""The API server's admission: which pods come to exist, and what they look like once they do."""

from dryfit.admission.batch import Admission, Admitted, Applicant, admit_all, admit_in_turns
from dryfit.admission.gate import Gate, Headroom, Prepared
from dryfit.admission.ledger import QuotaUsage

__all__ = [
    "Admission",
    "Admitted",
    "Applicant",
    "Gate",
    "Headroom",
    "Prepared",
    "QuotaUsage",
    "admit_all",
    "admit_in_turns",
]
