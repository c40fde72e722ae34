"""Arrays of high-precision numbers."""

from qnumcheck.exact.result import Exact

__all__ = ["Exact"]
