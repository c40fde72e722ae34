"""The corpus gets the same verdicts in torch as in JAX."""

from functools import partial, reduce

import pytest
from corpus import FAULTY, SOUND, Library

import qnumcheck as qn

torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")


class Namespace:
    """torch, but for where it is stricter than NumPy."""

    def __getattr__(self, name):
        return getattr(torch, name)

    def imag(self, x):
        return x.imag if x.is_complex() else torch.zeros_like(x)


def repeat(step, times, start):
    return reduce(lambda value, _: step(value), range(times), start)


def diagnosis(case, dtype):
    library = Library(Namespace(), dtype, torch.linalg.matrix_exp, torch.tensor, repeat)
    return qn.check(partial(case.formula, library), *map(library.const, case.inputs(dtype)))


def each(cases):
    """The usual run takes every sixth formula, in each dtype by turns."""
    runs = [
        pytest.param(
            case, dtype, id=f"{name}-{dtype}", marks=() if n % 12 == 6 * turn else pytest.mark.slow
        )
        for turn, dtype in enumerate(["float32", "float64"])
        for n, (name, case) in enumerate(cases.items())
    ]
    return pytest.mark.parametrize(("case", "dtype"), runs)


@each(SOUND)
def test_a_sound_formula_is_stable(case, dtype):
    found = diagnosis(case, dtype)
    assert found.stable, str(found)


@each(FAULTY)
def test_a_faulty_formula_has_a_line_at_fault(case, dtype):
    found = diagnosis(case, dtype)
    assert found.verdict in ("unstable", "non-finite"), str(found)
    assert found.blame[0].cure
