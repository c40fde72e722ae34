"""Every exact rule gives 25 digits, so none of them computes in float64."""

import jax
import mpmath
import numpy as np
import pytest
from mpmath_cases import CASES, entrywise

import qnumcheck as qn


def every_digit(output):
    return output.to_mpmath() if isinstance(output, qn.Exact) else np.asarray(output)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_rule_gives_25_digits(name):
    case = CASES[name]
    with jax.enable_x64():
        result = qn.evaluate(case.program, *case.inputs, digits=25)
        with mpmath.workdps(50):
            thirds = [entrywise(mpmath.mpmathify)(x) / 3 for x in case.inputs]
            equations = list(case.equations(jax.tree.map(every_digit, result), *thirds))
            assert equations
            for place, (got, expected) in enumerate(equations):
                assert np.shape(got) == np.shape(expected), place
                got, expected = (np.ravel(side).astype(object) for side in (got, expected))
                allowed = 1e-25 * max(abs(expected), default=0)
                assert all(error <= allowed for error in abs(got - expected)), place
