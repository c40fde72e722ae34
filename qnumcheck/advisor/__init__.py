"""Which arithmetic is the cheapest that is accurate enough for one circuit or one torch model."""

from qnumcheck.advisor.advising import advise
from qnumcheck.advisor.result import Advice

__all__ = ["Advice", "advise"]
