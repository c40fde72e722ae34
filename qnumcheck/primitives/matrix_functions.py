"""JAX's algorithms for functions of a matrix, which are judged against the functions themselves.

A plain call is replaced by name. Differentiation and batching rearrange ``expm``, so there it is
replayed as it stands, but with so many squarings that its Padé approximant errs no longer.
"""

import math

import numpy as np

from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.primitives.factorisations import working_copy
from qnumcheck.primitives.spec import Primitive, Trait, Work
from qnumcheck.program.steps import Step

_DEFAULT_SQUARINGS = 16
# The bits that one more squaring gains at the lowest degree of approximant, 3, and at 7 or more,
# which JAX uses whenever it squares at all.
_LEAST_GAIN, _USUAL_GAIN = 6, 14


def replaces(step: Step) -> bool:
    return (
        step.function in FUNCTIONS
        and [aval.ndim for aval in (*step.operands, *step.results)] == [2, 2]
        and step.operands[0].shape == step.results[0].shape
    )


def counts_squarings(step: Step) -> bool:
    """Tell whether this is the ``max(0, ...)`` that decides how often ``expm`` squares."""
    return (
        step.name == "max"
        and step.caller is not None
        and step.caller.function == "expm approximant"
    )


def more_squarings(engine: Engine, step: Step, *operands: Array) -> tuple[Array, float]:
    """Return raised counts of squarings, and a bound on the relative error that they leave."""
    expm = next(caller for caller in step.callers() if caller.function == "expm")
    loops = (
        inner for call in expm.walk() if call.function == "expm squaring" for inner in call.walk()
    )
    most = next(
        (loop.params["length"] for loop in loops if loop.name == "scan"), _DEFAULT_SQUARINGS
    )
    usual = engine.to_numpy(engine("max", *operands))
    counts = np.maximum(usual, np.minimum(usual + math.ceil(engine.bits / 10), most))
    extra = counts - usual
    # JAX's own count is one short of that which would meet the dtype's eps.
    gained = np.where(usual > 0, _USUAL_GAIN * (extra - 1) - usual, _LEAST_GAIN * extra)
    eps = format_of(step.results[0].dtype).eps
    return engine.lift(counts), eps * 2.0 ** -np.nan_to_num(gained).min()


def _expm(engine: Engine, step: Step, matrix: Array) -> Array:
    """Sum Taylor's series for the matrix over a power of two, and square the sum back up."""
    norm = engine.sizes(matrix).sum(0).max()
    if not np.isfinite(norm):
        return engine.cast(np.full(matrix.shape, np.nan), matrix)
    smallness = math.isqrt(engine.bits) // 2
    squarings = max(math.frexp(norm)[1] + smallness, 0)
    scaled = engine("mul", matrix, engine.power_of_two(-squarings))
    degree = next(
        n
        for n in range(1, engine.bits)
        if n * smallness + math.log2(math.factorial(n)) > engine.bits
    )
    total = identity = engine.cast(np.eye(len(matrix)), matrix)
    for n in range(degree, 0, -1):
        total = engine("add", identity, engine("div", engine.matmul(scaled, total), float(n)))
    for _ in range(squarings):
        total = engine.matmul(total, total)
    return total


def _sqrtm(engine: Engine, step: Step, matrix: Array) -> Array:
    """Take the root of the Schur form column by column, as Björck and Hammarling do."""
    if not engine("is_finite", matrix).all():
        return engine.lift(np.full(matrix.shape, np.nan, complex))
    form, unitary = engine.schur(matrix)
    root = working_copy(engine, engine.cast(np.zeros(form.shape), form))
    for j in range(len(form)):
        root[j, j, ...] = engine("sqrt", form[j, j, ...])
        for i in reversed(range(j)):
            known = engine.matmul(root[None, i, i:j], root[i:j, j, None])[0, 0, ...]
            rest = engine("sub", form[i, j, ...], known)
            if rest != 0:
                root[i, j, ...] = engine("div", rest, engine("add", root[i, i], root[j, j]))
    return engine.matmul(engine.matmul(unitary, root), engine.adjoint(unitary))


def _work(step: Step, entries: int) -> Work:
    return Work(20, 40 * entries, 20 * entries * step.results[0].shape[0])


FUNCTIONS = {
    "expm": Primitive(_expm, work=_work),
    "sqrtm": Primitive(_sqrtm, Trait.FACTORISATION | Trait.POLES, work=_work),
}
