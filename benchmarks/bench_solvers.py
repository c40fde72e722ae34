"""``check`` of an adaptive solve, against the time that JAX takes to compile it."""

import time
from collections.abc import Iterator
from typing import Any

import dynamiqs as dq
import jax
import jax.numpy as jnp
from ratios import Ratio, best_time

import qnumcheck as qn

LEVELS = 16


def lossy_oscillator(frequency: Any, decay: Any, amplitude: Any) -> Any:
    a = dq.destroy(LEVELS)
    start, times = dq.coherent(LEVELS, amplitude), jnp.linspace(0, 2 * jnp.pi, 101)
    return dq.mesolve(frequency * a.dag() @ a, [jnp.sqrt(decay) * a], start, times).states.to_jax()


def measure() -> Iterator[Ratio]:
    jax.config.update("jax_enable_compilation_cache", False)
    arguments = 1.0, 0.1, 1.0
    ours = best_time(lambda: qn.assert_stable(lossy_oscillator, *arguments), 1, time.process_time)
    jax.clear_caches()
    lowered = jax.jit(lossy_oscillator).lower(*arguments)
    theirs = best_time(lowered.compile, 1, time.process_time)
    name = f"check of a dynamiqs mesolve with {LEVELS} levels, over compiling"
    yield Ratio(name, ours / theirs, at_most=10, detail=f"{ours:.1f} s against {theirs:.1f} s")
