"""Says in words why a step lost digits, and which hazard that is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qnumcheck import primitives
from qnumcheck.accuracy.replay.inputs import Input
from qnumcheck.core.formats import FLOAT32, format_of
from qnumcheck.core.hazards import HAZARDS, Cause, shown_by
from qnumcheck.primitives.spec import Trait
from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_float
from qnumcheck.targets import Target, product_arithmetic
from qnumcheck.targets.function_errors import FAITHFUL_ULPS, function_of
from qnumcheck.targets.products import PRODUCTS, drops_imaginary_parts, product_hazard

# An addend this much smaller than the sum loses two digits of its own.
_ABSORBED = 1e-2
# A step amplifies if the relative error grows by this much: squaring alone doubles it.
_GAIN = 3


def _cause(hazard: str, seen: str, *signs: str) -> Cause:
    """Name the hazard that one of some signs shows, or else the general one given."""
    return next(filter(None, map(shown_by, signs)), HAZARDS[hazard]).cause(seen)


CANCELLATION = "cancellation: nearly equal numbers are subtracted"
ADDING_UP = _cause("rounding", "rounding errors that add up")
EXPM = _cause(
    "jax-expm-rotation", "expm's own error, which is large once the norm of the matrix passes 4"
)
OPPOSED_SLOPES = _cause(
    "cancellation", "cancellation: this line's share of a derivative cancels against another"
)


@dataclass(frozen=True)
class Incident:
    """One entry of one step's result, whose error has grown.

    ``is_own`` says that the step's own error outweighs its operands'. ``ideal`` is the exact result
    for the operands that JAX had, and ``gain`` the factor by which their relative error grew. An
    integer result ``wraps`` if it is not the ideal one.
    """

    step: Step
    target: Target
    is_own: bool
    was_finite: bool
    native: complex
    ideal: complex
    operands: list[complex]
    makers: list[str]
    terms: float
    gain: float
    wraps: bool

    @property
    def name(self) -> str:
        return self.step.function or self.step.name

    def has(self, traits: Trait) -> bool:
        return primitives.has(self.step, traits)

    @property
    def dtype(self) -> Any:
        return self.step.results[0].dtype


def maker(step: Step, makers: list[str]) -> str:
    """Name the step that made a value, as the signs of hazards know it."""
    if step.name in ("convert_element_type", "neg", "real"):
        return makers[0]
    if step.name == "square" or (step.name == "integer_pow" and step.params["y"] == 2):
        return "square"
    return "pow" if step.name == "integer_pow" else step.name


def of(incident: Incident) -> Cause:
    causes = (explain(incident) for explain in _EXPLANATIONS)
    return next(cause for cause in causes if cause is not None)


def narrowed(given: Input) -> Cause:
    became = "" if given.held.ndim else f", and becomes {given.held.item():.9g}"
    return _cause("narrowed-input", f"the {given} is narrowed to {given.held.dtype}{became}")


def chosen_nan(step: Step) -> Cause:
    """Explain a NaN that the program itself holds, and that a branch has picked."""
    names = (*step.params.get("within", ()), *(each.function for each in step.callers()))
    if {"logsumexp", "_logsumexp_impl"}.intersection(names):
        return _cause("negative-sum", "domain edge: logsumexp takes the log of a negative sum")
    return _cause("domain-edge", "domain edge: a branch has chosen a NaN that the code holds")


def _expm(it: Incident) -> Cause | None:
    # A recorded one has no body, and is another framework's.
    if it.name != "expm" or not it.is_own or not it.step.bodies:
        return None
    if it.native != it.native:
        return _cause("expm-squarings", "expm gives NaN, as the norm is past its max_squarings")
    return EXPM


def _integer_overflow(it: Incident) -> Cause | None:
    if not (it.dtype.kind in "iu" and it.wraps):
        return None
    if it.name == "convert_element_type" and is_float(it.step.operands[0]):
        seen = f"overflow: a cast meets {_rough(it.operands[0])}, which {it.dtype} cannot hold"
        return _cause("cast-overflow", seen)
    return _cause("integer-overflow", f"overflow: {it.name} wraps around in {it.dtype}")


def _non_finite(it: Incident) -> Cause | None:
    if abs(it.native) < float("inf"):
        return None
    made = "NaN" if it.native != it.native else "infinity"
    if not it.was_finite:
        return _at_an_edge(it, f"domain edge: {it.name} turns an infinity into {made}")
    if it.has(Trait.EDGED) or (it.has(Trait.POLES) and not abs(it.ideal) < float("inf")):
        operands = " and ".join(map(_rough, it.operands))
        is_negative = it.name.startswith(("log", "sqrt", "rsqrt")) and it.operands[0].real < 0
        operands = f"the negative number {operands}" if is_negative else operands
        given = f" of {operands}" if it.has(Trait.ELEMENTWISE) else ""
        return _at_an_edge(it, f"domain edge: {it.name}{given} gives {made}")
    if primitives.move_of(it.step) or it.has(Trait.JUMPS):
        return None
    return _out_of_range(it, f"overflow: {it.name} leaves the range of {it.dtype}")


def _branch(it: Incident) -> Cause | None:
    is_cut = it.name == "atan2" or (
        (it.has(Trait.EDGED) or it.name == "pow") and it.dtype.kind == "c"
    )
    if it.name == "while":
        how = "rounding changed how often this loop ran"
    elif is_cut and it.is_own and abs(it.native - it.ideal) > abs(it.ideal) / 10:
        how = f"{it.name} is on its cut, at a signed zero"
    elif it.has(Trait.JUMPS) or primitives.move_of(it.step) or not is_float(it.step.results[0]):
        how = f"rounding changed the outcome of {it.name}"
    else:
        return None
    return _cause("rounded-branch", f"a branch went the other way: {how}")


def _underflow(it: Incident) -> Cause | None:
    tiny = format_of(it.dtype).tiny
    if it.is_own and max(abs(it.native), abs(it.ideal)) < tiny and not it.has(Trait.LONG_SUM):
        return _out_of_range(it, f"underflow: {it.name} falls below the range of {it.dtype}")
    if it.is_own and any(0 < abs(operand) < tiny for operand in it.operands):
        return _cause("out-of-range", f"underflow: {it.name} takes a subnormal {it.dtype} for zero")
    return None


def _coarse_product(it: Incident) -> Cause | None:
    if it.name not in PRODUCTS or not it.is_own:
        return None
    left, right = it.step.operands
    if drops_imaginary_parts(left, right, it.step.params):
        return _cause("preset-on-complex", "a preset drops the imaginary parts of this product")
    arithmetic = product_arithmetic(it.target, left, right, it.step.params)
    if arithmetic is None:
        return _cause("rounding", "rounding in a product that names its own algorithm")
    if not arithmetic.reduced:
        return None
    if min(left.dtype.itemsize, right.dtype.itemsize) < 4:
        return _cause("half-precision-circuit", f"a {arithmetic} product")
    kind = arithmetic.piece if arithmetic.pieces else arithmetic.name
    seen = f"a {kind} product: {it.target} multiplies these matrices in {arithmetic}"
    return product_hazard(left, right, it.step.params).cause(seen)


def _device_function(it: Incident) -> Cause | None:
    name = function_of(it.name, it.step.params, first_is_one=list(it.operands[:1]) == [1])
    is_single = name and format_of(it.dtype) is FLOAT32
    if name and it.is_own and is_single and (ulps := it.target.ulps(name)) > FAITHFUL_ULPS:
        seen = f"the device's approximate {name}: up to {ulps:g} ULP on {it.target}"
        return _cause("approximate-function", seen)
    return None


def _cast(it: Incident) -> Cause | None:
    if it.name != "convert_element_type" or not it.is_own:
        return None
    hazard = "half-precision-circuit" if it.dtype.itemsize < 4 else "narrowing-cast"
    is_narrowing = is_float(it.step.operands[0])
    return _cause(hazard if is_narrowing else "rounding", f"rounding in a cast to {it.dtype}")


def _cancellation(it: Incident) -> Cause | None:
    if it.has(Trait.LONG_SUM):
        cancels = it.terms > 10 * abs(it.ideal) if it.is_own else it.gain >= _GAIN
        seen = f"cancellation among the terms of {it.name}"
        return _cause("cancellation", seen) if cancels else None
    if it.is_own or not it.gain >= _GAIN:
        return None
    if it.name in ("convert_element_type", "imag", "real"):
        seen = "cancellation: the part that is kept is small beside the complex number"
        return _cause("cancellation", seen)
    if not it.has(Trait.SUM):
        return None
    if "" in it.makers and abs(it.operands[it.makers.index("")]) == 1:
        return _cause("one-minus", CANCELLATION, f"1 - {max(it.makers)}")
    # A difference of two squares, such as of two probabilities, is no variance.
    is_moments = it.name == "sub" and it.makers[1] == "square" != it.makers[0]
    return _cause("variance-by-moments" if is_moments else "cancellation", CANCELLATION)


def _absorption(it: Incident) -> Cause | None:
    if it.has(Trait.LONG_SUM):
        is_absorbed = it.is_own and it.terms < _ABSORBED**2 * abs(it.native)
    else:
        # An inherited error is a sum's doing only where that is a running total.
        sizes = list(map(abs, it.operands))
        is_absorbed = (
            it.has(Trait.SUM)
            and min(sizes) < _ABSORBED * abs(it.native)
            and (it.is_own or it.makers[sizes.index(max(sizes))] == it.name)
        )
    seen = "absorption: a small term is rounded into a much larger one"
    return _cause("absorption", seen) if is_absorbed else None


def _steep(it: Incident) -> Cause | None:
    if it.is_own or not it.gain >= _GAIN:
        return None
    if it.has(Trait.SPECTRUM):
        seen = f"cancellation in {it.name}: small levels or gaps carry the error of large entries"
        return _cause("amplification", seen)
    if it.has(Trait.FACTORISATION):
        return _cause("amplification", f"amplification: {it.name} meets a nearly singular matrix")
    near = f" near {_rough(it.operands[0])}" if it.has(Trait.ELEMENTWISE) else ""
    seen = f"{it.name}{near} magnifies the error of its argument"
    if it.has(Trait.EDGED):
        return _at_an_edge(it, f"domain edge: {seen}")
    return _at_an_edge(it, f"amplification: {seen}", "amplification")


def _rounding(it: Incident) -> Cause:
    if it.has(Trait.FACTORISATION):
        seen = f"rounding in {it.name}, in proportion to the largest entry of the matrix"
        return _cause("rounding", seen)
    to = f" to {it.dtype}" if it.dtype.itemsize < 4 else ""
    return _cause("rounding", f"rounding{to} in {it.name}") if it.is_own else ADDING_UP


_EXPLANATIONS: tuple[Callable[[Incident], Cause | None], ...] = (
    _expm,
    _integer_overflow,
    _non_finite,
    _branch,
    _underflow,
    _coarse_product,
    _device_function,
    _cast,
    _cancellation,
    _absorption,
    _steep,
    _rounding,
)


def _out_of_range(it: Incident, seen: str) -> Cause:
    return _cause("out-of-range", seen, f"range of {it.name}")


def _at_an_edge(it: Incident, seen: str, general: str = "domain-edge") -> Cause:
    caller = it.step.caller.function if it.step.caller else None
    if it.name in ("div", "integer_pow") and caller in ("eigh", "svd"):
        return _cause("eigh-gradient", seen)
    cause = _cause(general, seen, f"edge of {it.name}", *(f"{it.name} of {m}" for m in it.makers))
    # log(1 + x) has a better form only near 1, and a norm's gradient is at fault only at 0.
    if (cause.hazard == "log-one-plus" and abs(it.operands[0] - 1) > 0.5) or (
        cause.hazard == "norm-at-zero" and it.operands[1] != 0
    ):
        return _cause(general, seen)
    return cause


def _rough(number: complex) -> str:
    return f"{number:.8g}"
