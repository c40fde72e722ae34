"""The search through Hypothesis strategies for the input that a function does worst on."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st

from qnumcheck.core import progress
from qnumcheck.search import search
from qnumcheck.shadow.dtypes import finfo, is_float
from qnumcheck.shadow.examination import Examination

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Example:
    arguments: Arguments
    examination: Examination

    @property
    def fails(self) -> bool:
        """An ill-conditioned input is no fault of the code, so the hunt goes on past it."""
        return self.examination.verdict not in ("accurate", "ill-conditioned")

    @property
    def excess(self) -> float:
        return max((output.excess for output in self.examination.outputs), default=math.inf)


@dataclass
class Hunt:
    """``worst`` is the shrunk failure, or else the example nearest to one."""

    worst: Example | None = None
    tried: int = 0
    set_aside: int = 0

    def keep(self, example: Example) -> None:
        self.tried += 1
        worst = self.worst
        if worst is None or example.fails or (not worst.fails and example.excess > worst.excess):
            self.worst = example


def has_strategies(arguments: Arguments) -> bool:
    return any(isinstance(leaf, st.SearchStrategy) for leaf in jax.tree.leaves(arguments))


def hunt(
    examine: Callable[[Arguments], Examination], arguments: Arguments, examples: int, seed: int
) -> Hunt:
    """Draw from the strategies among the arguments, wherever in a pytree they are."""
    leaves, structure = jax.tree.flatten(arguments)
    strategies = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, st.SearchStrategy)}
    found = Hunt()

    def attempt(drawn: dict[int, Any]) -> tuple[bool, float]:
        number = found.tried + found.set_aside + 1
        progress.heading(
            f"example {number} of {examples}: " if number <= examples else "shrinking: "
        )
        if all(map(_is_ordinary, jax.tree.leaves(drawn))):
            given = jax.tree.unflatten(structure, map(drawn.get, range(len(leaves)), leaves))
            example = Example(given, examine(given))
            if not example.examination.only_underflows:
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
    """Tell whether a value, as JAX holds it, is free of NaN, infinities and subnormal numbers."""
    if not (isinstance(leaf, float | complex) or is_float(leaf)):
        return True
    array = np.asarray(jnp.asarray(leaf))
    sizes = np.abs([array.real, array.imag])
    is_normal = np.isfinite(sizes) & (sizes >= finfo(array.dtype).tiny)
    return bool((is_normal | (sizes == 0)).all())
