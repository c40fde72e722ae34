"""Many fixed chains of gates: planned once, then multiplied in JAX without padding."""

from qnumcheck.chains.planning import Plan, plan
from qnumcheck.chains.reader import Dataset, load

__all__ = ["Dataset", "Plan", "load", "plan"]
