"""Replays any JAX function exactly, to tell how many of its digits are right and why not more."""

from qnumcheck.shadow.checking import assert_accurate, check
from qnumcheck.shadow.diagnosis import Diagnosis
from qnumcheck.shadow.evaluation import evaluate

__all__ = ["Diagnosis", "assert_accurate", "check", "evaluate"]
