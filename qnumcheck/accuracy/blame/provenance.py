"""What each entry of an array remembers about its error, and which operand passes that on.

An entry has a *level* of relative error: one for each decimal digit, and two more for infinity and
NaN. Each level has an *owner*, the site that last pushed the error past it, and the lowest holds
the site where the error arose. A step that brings the error down drops the upper levels, so a loss
that does not last is forgotten.

Take ``c = cos(t)`` on one line and ``1 - c`` on the next, in float32 at t = 0.001. To tell a step's
own error from what it inherits, the lockstep also computes it exactly on the framework's operands.
``cos`` errs by 2e-8 by itself, and owns levels 0 to 10. The subtraction is exact, but its result is
small, so the error climbs to 5e-2, and it owns levels 11 to 16. ``causes`` sees a sum of 1 and a
cosine, which the catalogue gives to ``one-minus-cos``. Each level above the dtype's own rounding is
a digit lost, so ``lines`` puts the second line first.
"""

from collections.abc import Sequence

import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.primitives import has
from qnumcheck.primitives.contractions import as_matrices
from qnumcheck.primitives.reductions import axes_first
from qnumcheck.primitives.spec import Trait
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float

#: The highest levels: no digit is right; the value is infinite; it is NaN.
ALL_LOST, INFINITE, NAN = 18, 19, 20

PROVENANCE = np.dtype(
    [
        ("size", np.float64),  # of the exact value
        ("error", np.float64),
        ("terms", np.float64),  # the largest term that was summed into the value
        ("level", np.int8),
        ("owners", np.int16, NAN),  # sites, numbered from 1
    ]
)

_POWERS = {"cbrt": 1 / 3, "sqrt": 1 / 2, "square": 2}
# A product with more terms than this is searched by rows and columns, not term by term.
_MOST_TERMS = 1 << 21


def levels(native: Array, error: Array, size: Array) -> Array:
    """Return each entry's level: 0 with no error, and ``ALL_LOST`` from a tenth of the value."""
    digits = np.ceil(np.log10(error / size)) + ALL_LOST
    finite = np.where(error > 0, np.fmax(np.fmin(digits, ALL_LOST), 1), 0)
    if np.isfinite(native).all():
        return finite
    return np.select([np.isnan(native), np.isinf(native)], [NAN, INFINITE], finite)


def level_of(relative_error: float) -> int:
    return int(levels(np.array(1.0), np.array(relative_error), np.array(1.0)))


def untouched(values: Array) -> Array:
    """Return the provenance of values that have no error."""
    origin = np.zeros(values.shape, PROVENANCE)
    origin["size"] = origin["terms"] = np.abs(values)
    origin["level"] = levels(values, np.zeros(()), np.ones(()))
    return origin


def is_worse(origin: Array, before: Array) -> bool:
    """Tell whether the largest error has doubled, or a value has ceased to be finite."""
    if np.isfinite(origin["size"]).sum() < np.isfinite(before["size"]).sum():
        return True
    return bool(origin["error"].max(initial=0) > 2 * before["error"].max(initial=0))


def inherited(
    step: Step, place: int, operands: Sequence[Array], native: Array, size: Array
) -> Array:
    """Return, for each entry of a result, the provenance of the operand entry that harms it most.

    Its ``terms`` are those of the result, whose ``native`` value and exact ``size`` are given.
    """
    if np.isfinite(native).all():
        operands = list(map(_without_harmless_infinities, operands))
    if not any(operand.size for operand in operands):
        origin, terms = np.zeros((), PROVENANCE), size
    elif has(step, Trait.ELEMENTWISE):
        origin, terms = _elementwise(step, operands), _elementwise_terms(step, operands, size)
    elif step.name == "dot_general":
        origin, terms = (
            x.reshape(size.shape)
            for x in _product(*as_matrices(step.params["dimension_numbers"], *operands))
        )
    elif "axes" in step.params:
        origin, terms = _reduction(step, axes_first(operands[0], step.params["axes"]))
    elif step.name == "while":
        origin = operands[place - len(step.results)]
        terms = origin["terms"]
    else:
        origin, terms = _anywhere(step, operands, size)
    origin = np.broadcast_to(origin, size.shape).copy()
    origin["terms"] = np.fmax(terms, size) if is_float(step.results[place]) else 0
    return origin


def _without_harmless_infinities(origin: Array) -> Array:
    """Forget the infinities that exact arithmetic has too, such as masks and open bounds."""
    if origin["level"].max(initial=0) <= ALL_LOST:
        return origin
    return np.where(
        (origin["level"] > ALL_LOST) & (origin["error"] == 0), np.zeros((), PROVENANCE), origin
    )


def _harm(origin: Array, weight: Array | float = 1.0) -> Array:
    """Return how much an error counts: NaN most, then infinity, then by weighted size."""
    finite = np.fmin(np.where(origin["error"] > 0, origin["error"] * weight, 0), 1e300)
    return np.where(origin["level"] > ALL_LOST, origin["level"] * 1e301, finite)


def _elementwise(step: Step, operands: Sequence[Array]) -> Array:
    worst, *others = operands
    for other in others:
        first, second = (
            _harm(x, 1.0 if has(step, Trait.ABSOLUTE) else 1 / x["size"]) for x in (worst, other)
        )
        worst = np.where(second > first, other, worst)
    return worst


def _scale(origin: Array) -> Array:
    """Return the sizes, with the terms that cancelled standing in for each exact zero."""
    return np.where(origin["size"] > 0, origin["size"], origin["terms"])


def _elementwise_terms(step: Step, operands: Sequence[Array], size: Array) -> Array:
    a, b = operands[0], operands[-1]
    if has(step, Trait.KEEPS_TERMS):
        return np.asarray(np.fmax(a["terms"], b["terms"]))
    if step.name == "mul":
        return np.asarray(np.fmax(a["terms"] * _scale(b), _scale(a) * b["terms"]))
    if step.name == "div":
        return np.asarray(a["terms"] / b["size"])
    power = step.params["y"] if step.name == "integer_pow" else _POWERS.get(step.name, 1)
    return np.where(size > 0, size, a["terms"] ** power)


def _reduction(step: Step, origins: Array) -> tuple[Array, Array]:
    harm = _harm(origins, 1 / origins["size"] if step.name == "reduce_prod" else 1.0)
    worst = np.take_along_axis(origins, harm.argmax(0, keepdims=True), 0)[0, ...]
    return worst, np.zeros(()) if step.name == "reduce_prod" else origins["terms"].max(0)


def _anywhere(step: Step, operands: Sequence[Array], size: Array) -> tuple[Array, Array]:
    """Take every entry of a result to depend on every entry of the operands."""
    origin, terms = _reduction(step, np.concatenate([x.reshape(-1) for x in operands]))
    if step.name == "conv_general_dilated":
        return origin, operands[0]["terms"].max() * operands[1]["terms"].max()
    return origin, terms if has(step, Trait.LONG_SUM) or not size.any() else size.max()


def _product(left: Array, right: Array) -> tuple[Array, Array]:
    a, b = left[..., None], right[:, None]
    if left.size * right.shape[-1] > _MOST_TERMS:
        a, b = _summary(a), _summary(b)
    from_left = _harm(a, np.fmax(b["size"], b["error"]))
    from_right = _harm(b, np.fmax(a["size"], a["error"]))
    worst = (
        np.take_along_axis(x, harm.argmax(2, keepdims=True), 2)[:, :, 0]
        for x, harm in ((a, from_left), (b, from_right))
    )
    terms = np.fmax(a["terms"] * _scale(b), _scale(a) * b["terms"]).max(2)
    return np.where(from_left.max(2) >= from_right.max(2), *worst), terms


def _summary(origins: Array) -> Array:
    """Reduce the axis of terms to its worst entry, with the largest size and terms of any."""
    worst = np.take_along_axis(origins, _harm(origins).argmax(2, keepdims=True), 2)
    for name in ("size", "terms"):
        worst[name] = origins[name].max(2, keepdims=True)
    return worst
