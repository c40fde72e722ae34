"""The corpus gets the same verdicts in NumPy as in JAX."""

from functools import partial, reduce

import numpy as np
import pytest
from corpus import FAULTY, SOUND, Library
from scipy.linalg import expm

import qnumcheck as qn

CASES = SOUND | FAULTY
# The usual run takes every twelfth formula, in each dtype by turns.
RUNS = [
    pytest.param(name, dtype, marks=() if number % 24 == 12 * turn + 1 else pytest.mark.slow)
    for turn, dtype in enumerate(["float32", "float64"])
    for number, name in enumerate(CASES)
]


def repeat(step, times, start):
    return reduce(lambda value, _: step(value), range(times), start)


@pytest.mark.parametrize(("name", "dtype"), RUNS)
def test_only_a_faulty_formula_has_a_line_at_fault(name, dtype):
    library, case = Library(np, dtype, expm, np.asarray, repeat), CASES[name]
    found = qn.check(partial(case.formula, library), *map(library.const, case.inputs(dtype)))
    assert (found.framework, found.estimated) == ("numpy", False)
    if name in SOUND:
        assert found.stable, str(found)
    else:
        assert found.verdict in ("unstable", "non-finite"), str(found)
        assert found.blame[0].cure
