"""Which arithmetic is the cheapest that is accurate enough for one circuit."""

from qnumcheck.advisor.measure import advise
from qnumcheck.advisor.result import Advice

__all__ = ["Advice", "advise"]
