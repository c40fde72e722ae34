"""No sound formula is unstable and no faulty one passes, in both precisions, alone and batched."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from corpus import FAULTY, SOUND, Library
from jax.scipy.linalg import expm

import qnumcheck as qn

SETTINGS = [(dtype, batched) for dtype in ("float32", "float64") for batched in (False, True)]


def repeat(step, times, start):
    return jax.lax.fori_loop(0, times, lambda _, value: step(value), start)


def diagnosis(case, dtype, batched):
    library = Library(jnp, dtype, expm, jnp.asarray, repeat)
    formula, arguments = partial(case.formula, library), case.inputs(dtype)
    if batched:
        formula = jax.vmap(formula)
        arguments = [np.stack(pair) for pair in zip(arguments, case.ordinary, strict=True)]
    with jax.enable_x64(dtype == "float64"):
        return qn.check(formula, *map(library.const, arguments))


def each(cases):
    """The usual run takes every third formula, in each setting by turns."""
    runs = [
        pytest.param(
            case,
            *setting,
            id=f"{name}-{setting[0]}-{'batched' if setting[1] else 'alone'}",
            marks=() if number % 12 == 3 * turn else pytest.mark.slow,
        )
        for turn, setting in enumerate(SETTINGS)
        for number, (name, case) in enumerate(cases.items())
    ]
    return pytest.mark.parametrize(("case", "dtype", "batched"), runs)


@pytest.mark.slow
@each(SOUND)
def test_a_sound_formula_is_stable(case, dtype, batched):
    found = diagnosis(case, dtype, batched)
    assert found.stable, str(found)


@each(FAULTY)
def test_a_faulty_formula_has_a_line_at_fault(case, dtype, batched):
    found = diagnosis(case, dtype, batched)
    assert found.verdict in ("unstable", "non-finite"), str(found)
    assert found.blame[0].cure


def test_the_manual_gives_the_size_of_the_corpus(root):
    claim = f"{len(SOUND)} sound and {len(FAULTY)} faulty"
    assert claim in (root / "docs/check.md").read_text("utf-8")
