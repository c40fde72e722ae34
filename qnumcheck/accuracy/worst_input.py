"""The search through Hypothesis strategies for the input that a function does worst on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

from qnumcheck.accuracy.assessment import Assessment
from qnumcheck.accuracy.diagnosis import STABLE
from qnumcheck.core import progress
from qnumcheck.core.formats import format_of
from qnumcheck.frontends.pytrees import with_leaves
from qnumcheck.program.types import is_inexact
from qnumcheck.search import search

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Trial:
    arguments: Arguments
    assessment: Assessment

    @property
    def fails(self) -> bool:
        """The search goes on past an error that is no fault of the code."""
        return self.assessment.verdict not in STABLE

    @property
    def excess(self) -> float:
        return max((output.excess for output in self.assessment.outputs), default=math.inf)


@dataclass
class WorstInput:
    """``worst`` is the shrunk failure, or else the example nearest to one."""

    worst: Trial | None = None
    tried: int = 0
    set_aside: int = 0

    def keep(self, example: Trial) -> None:
        self.tried += 1
        worst = self.worst
        if worst is None or example.fails or (not worst.fails and example.excess > worst.excess):
            self.worst = example


def has_strategies(arguments: Arguments) -> bool:
    return any(isinstance(leaf, st.SearchStrategy) for leaf in jax.tree.leaves(arguments))


def worst_input(
    examine: Callable[[Arguments], Assessment],
    framework_of: Callable[[Arguments], str],
    arguments: Arguments,
    examples: int,
    seed: int,
) -> WorstInput:
    """Draw from the strategies among the arguments, wherever in a pytree they are."""
    leaves = jax.tree.leaves(arguments)
    strategies = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, st.SearchStrategy)}
    found = WorstInput()

    def attempt(drawn: dict[int, Any]) -> tuple[bool, float]:
        number = found.tried + found.set_aside + 1
        progress.heading(
            f"example {number} of {examples}: " if number <= examples else "shrinking: "
        )
        given = with_leaves(arguments, drawn)
        floats = list(filter(is_inexact, jax.tree.leaves(drawn)))
        # JAX may narrow a double, which the other frameworks take as it is.
        if all(map(_is_ordinary, floats)) and (
            framework_of(given) != "jax" or all(_is_ordinary(jnp.asarray(x)) for x in floats)
        ):
            example = Trial(given, examine(given))
            if not example.assessment.only_underflows:
                found.keep(example)
                return example.fails, math.log10(example.excess + 1e-30)
        found.set_aside += 1
        return False, -math.inf

    search(
        st.tuples(*strategies.values()).map(lambda x: dict(zip(strategies, x, strict=True))),
        attempt,
        failed=lambda result: result[0],
        score=lambda result: result[1],
        examples=examples,
        seed=seed,
    )
    return found


def _is_ordinary(leaf: Any) -> bool:
    """Tell whether a value is free of NaN, infinities and subnormal numbers."""
    array = np.asarray(leaf)
    sizes = np.abs([array.real, array.imag])
    is_normal = np.isfinite(sizes) & (sizes >= format_of(array.dtype).tiny)
    return bool((is_normal | (sizes == 0)).all())
