"""Arrays of high-precision numbers."""

from qnumcheck.exact.fixed import Fixed
from qnumcheck.exact.precision import bits_for, mp_context
from qnumcheck.exact.result import Exact

__all__ = ["Exact", "Fixed", "bits_for", "mp_context"]
