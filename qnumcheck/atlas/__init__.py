"""Which operations are stable in which arithmetic: in general, and for one given circuit."""

from qnumcheck.atlas.advice import Advice
from qnumcheck.atlas.advisor import advise

__all__ = ["Advice", "advise"]
