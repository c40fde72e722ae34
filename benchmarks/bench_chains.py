"""Planned chains against padded and bucketed scans, for ``value_and_grad`` of a simple loss."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ratios import Ratio, Usage, best_time, growth, usage

import qnumcheck as qn

LABELS = ("Gx", "Gy", "Gi")
LONGEST = 4096

Chains = list[list[int]]
Apply = Callable[[jax.Array, jax.Array], jax.Array]


@dataclass(frozen=True)
class Cost:
    loss: float
    run: float
    compile: float
    memory: int


def pareto(count: int) -> Chains:
    """Lengths with a median of 8, and half as many of them past every doubling."""
    random = np.random.default_rng(0)
    lengths = np.minimum(4 / (1 - random.random(count)), LONGEST).astype(int)
    return [random.integers(3, size=length).tolist() for length in [LONGEST, *lengths[1:]]]


def germs(count: int) -> Chains:
    """prefix + germ^k + suffix for k = 1, 2, 4 … 1,024, written out in full."""
    random = np.random.default_rng(0)
    fiducials = [[], [0], [1], [0, 0], [0, 0, 0], [1, 1, 1]]
    words = [random.integers(3, size=1 + index % 6).tolist() for index in range(count // 80)]
    picks = random.integers((6, len(words), 11, 6), size=(count, 4)).tolist()
    return [fiducials[a] + words[germ] * 2**k + fiducials[b] for a, germ, k, b in picks]


def padded(chains: Chains) -> Apply:
    rows = np.full((len(chains), max(map(len, chains))), len(LABELS), np.int32)
    for row, chain in zip(rows, chains, strict=True):
        row[: len(chain)] = chain

    def apply(gates: jax.Array, v: jax.Array) -> jax.Array:
        table = jnp.concatenate([gates, jnp.eye(len(v), dtype=gates.dtype)[None]])
        scanned = jax.vmap(lambda row: jax.lax.scan(lambda x, i: (table[i] @ x, None), v, row)[0])
        return scanned(rows)

    return apply


def bucketed(chains: Chains) -> Apply:
    """A padded scan for each power of two of the length."""
    buckets: dict[int, Chains] = {}
    for chain in chains:
        buckets.setdefault((len(chain) - 1).bit_length(), []).append(chain)
    scans = [padded(bucket) for bucket in buckets.values()]
    return lambda gates, v: jnp.concatenate([scan(gates, v) for scan in scans])


def operands(size: int, dtype: type) -> tuple[Any, Any]:
    real, imaginary = np.random.default_rng(1).standard_normal((2, len(LABELS), size, size))
    gates = np.linalg.qr(real + 1j * imaginary if dtype is np.complex64 else real)[0]
    return jnp.asarray(gates, dtype), jnp.eye(size, dtype=dtype)[0]


def cost(apply: Apply, size: int = 2, dtype: type = np.complex64) -> Cost:
    gates, v = operands(size, dtype)
    step = jax.jit(jax.value_and_grad(lambda gates: (jnp.abs(apply(gates, v)[:, 0]) ** 2).sum()))
    jax.clear_caches()
    start = time.process_time()
    compiled = step.lower(gates).compile()
    compiling = time.process_time() - start

    start = time.perf_counter()
    loss, _ = jax.block_until_ready(compiled(gates))
    run = time.perf_counter() - start
    if repeats := min(int(1 / run), 300):
        run = best_time(lambda: jax.block_until_ready(compiled(gates)), repeats)
    return Cost(float(loss), run, compiling, compiled.memory_analysis().temp_size_in_bytes)


def speedup(name: str, baseline: Cost, ours: Cost, at_least: float | None = None) -> Ratio:
    if not np.isclose(baseline.loss, ours.loss, rtol=1e-3):
        raise AssertionError(f"{name}: the losses differ, {baseline.loss} and {ours.loss}")
    detail = f"{baseline.run * 1e3:,.1f} ms against {ours.run * 1e3:.3g} ms"
    return Ratio(f"{name} ÷ plan", baseline.run / ours.run, at_least=at_least, detail=detail)


def scaling(chains: Chains) -> dict[str, Usage]:
    gates, v = operands(2, np.complex64)
    plan = qn.chains.plan(chains)
    vectors, step = plan.apply(gates, v), cost(plan.apply)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sequences.txt")
        path.write_text("".join(f"{''.join(LABELS[i] for i in each)} 48 52\n" for each in chains))
        return {
            "load": usage(lambda: qn.chains.load(path)),
            "plan": usage(lambda: qn.chains.plan(chains)),
            "value_and_grad": Usage(step.run, step.memory),
            "assert_chains_match": usage(lambda: qn.assert_chains_match(vectors, chains, gates, v)),
        }


def drift(length: int = 2**12) -> Ratio:
    """Repeat each of 1,000 random gates in complex64, and compare a probability with complex128."""
    real, imaginary = np.random.default_rng(2).standard_normal((2, 1000, 2, 2))
    gates = np.linalg.qr(real + 1j * imaginary)[0]
    plan = qn.chains.plan([qn.Repeat([index], length) for index in range(len(gates))])
    single = np.asarray(plan.products(gates.astype(np.complex64)))
    double = np.linalg.matrix_power(gates, length)
    errors = np.abs(np.abs(single[:, 0, 0]) ** 2 - np.abs(double[:, 0, 0]) ** 2) / length / 2**-24
    name = "largest error of a probability, for each complex64 gate, ÷ u"
    return Ratio(name, errors.max(), detail=f"median {np.median(errors):.2f}")


def measure() -> Iterator[Ratio]:
    cost(padded([[0, 1]]))  # The first compilation also starts the compiler.
    for name, make, goal in (("Pareto", pareto, 3), ("germs", germs, 100)):
        chains = make(1000)
        ours, scan = cost(qn.chains.plan(chains).apply), cost(padded(chains))
        yield speedup(f"{name}, 1,000 chains, 2×2 complex64: padded", scan, ours, 1000)
        yield speedup("  bucketed", cost(bucketed(chains)), ours, goal)
        detail = f"{ours.compile:.2f} s against {scan.compile:.2f} s"
        yield Ratio("  compile time, plan ÷ padded", ours.compile / scan.compile, None, 3, detail)
        detail = f"{scan.memory / 1e6:.3g} MB against {ours.memory / 1e6:.3g} MB"
        yield Ratio("  memory, padded ÷ plan", scan.memory / ours.memory, detail=detail)

        real = 4, np.float32
        plan = cost(qn.chains.plan(chains).apply, *real)
        yield speedup("  4×4 float32: padded", cost(padded(chains), *real), plan)
        yield speedup("  4×4 float32: bucketed", cost(bucketed(chains), *real), plan)
        chains = make(10_000)
        plan = cost(qn.chains.plan(chains).apply)
        yield speedup("  10,000 chains: padded", cost(padded(chains)), plan)
        yield speedup("  10,000 chains: bucketed", cost(bucketed(chains)), plan)

    named = [[LABELS[index] for index in chain] for chain in germs(11_000)]
    planning = best_time(lambda: qn.chains.plan(named), 3, time.process_time)
    name = f"planning {sum(map(len, named)) / 1e6:.1f} million gates ÷ compiling the padded scan"
    yield Ratio(name, planning / scan.compile, at_most=1, detail=f"{planning:.2f} s")

    small, large = scaling(pareto(1000)), scaling(pareto(10_000))
    for name in small:
        yield from growth(f"{name}, 10 times the chains", small[name], large[name], 20, 20)
    yield drift()
