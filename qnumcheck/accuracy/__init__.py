"""Replays any JAX function exactly, to tell how many of its digits are right and why not more."""

from qnumcheck.accuracy.checking import assert_accurate, assert_stable, check, check_gradient
from qnumcheck.accuracy.diagnosis import Diagnosis
from qnumcheck.accuracy.evaluation import evaluate

__all__ = ["Diagnosis", "assert_accurate", "assert_stable", "check", "check_gradient", "evaluate"]
