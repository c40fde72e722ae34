"""Says in words why a step lost digits, and which lint rule covers that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp

from qnumcheck import primitives
from qnumcheck.accuracy.blame.provenance import LONG_SUMS, SUMS
from qnumcheck.program.steps import Step
from qnumcheck.program.types import finfo, is_float
from qnumcheck.targets import Target, product_arithmetic
from qnumcheck.targets.table import FUNCTIONS

LINT_RULES = {
    "QNC105": "narrowing-cast",
    "QNC201": "matmul-precision-default",
    "QNC202": "half-precision-circuit",
    "QNC203": "matmul-precision-lowered",
    "QNC301": "sqrt-of-difference",
    "QNC302": "eigenvalue-domain",
    "QNC303": "arccos-domain",
    "QNC304": "x-log-x",
    "QNC306": "exp-overflow",
    "QNC307": "product-overflow",
    "QNC402": "norm-at-zero",
    "QNC404": "eigh-gradient",
    "QNC601": "exp-minus-one",
    "QNC602": "variance-by-moments",
    "QNC603": "one-minus-overlap",
    "QNC605": "one-minus-cos",
    "QNC606": "log-one-plus",
    "QNC607": "one-minus-power",
    "QNC608": "one-plus-erf",
    "QNC803": "jax-expm-rotation",
}

# The rule for 1 - f(x), by the step that f ends with.
_ONE_MINUS = {
    "abs": "QNC603",
    "cos": "QNC605",
    "erf": "QNC608",
    "exp": "QNC601",
    "overlap": "QNC603",
    "pow": "QNC607",
}
# The rule for a function at the edge of its domain, by the function and its argument's maker.
_AT_THE_EDGE = {
    ("div", "sqrt"): "QNC402",
    ("log", "add"): "QNC606",
    ("log", "eigh"): "QNC302",
    ("log", "reduce_prod"): "QNC307",
    ("log", "sub"): "QNC606",
    ("mul", "log"): "QNC304",
    ("pow", "eigh"): "QNC302",
    ("sqrt", "eigh"): "QNC302",
    ("sqrt", "sub"): "QNC301",
}
_OVERFLOWS = {"exp": "QNC306", "reduce_prod": "QNC307"}

_EDGED = frozenset(
    {
        "acos",
        "acosh",
        "asin",
        "atanh",
        "cholesky",
        "erf_inv",
        "log",
        "log1p",
        "log2",
        "rsqrt",
        "sqrt",
    }
)
_POLES = frozenset(
    {"digamma", "div", "integer_pow", "lgamma", "pow", "rem", "sqrtm", "triangular_solve"}
)
_JUMPS = frozenset({"ceil", "cond", "floor", "round", "sign", "while"})
_FACTORISATIONS = frozenset(
    {"cholesky", "eig", "eigh", "lu", "qr", "sqrtm", "svd", "triangular_solve"}
)
# A function that may err by more ULPs than this is worth calling approximate.
_FAITHFUL_ULPS = 10
# An addend this much smaller than the sum loses two digits of its own.
_ABSORBED = 1e-2
# A step amplifies if the relative error grows by this much: squaring alone doubles it.
_GAIN = 3


@dataclass(frozen=True)
class Cause:
    words: str
    rule: str | None = None


ADDING_UP = Cause("rounding errors that add up")
CANCELLATION = Cause("cancellation: nearly equal numbers are subtracted")
EXPM = Cause("expm's own error, which is large once the norm of the matrix passes 4", "QNC803")
OPPOSED_SLOPES = Cause("cancellation: this line's share of a derivative cancels against another")


@dataclass(frozen=True)
class Incident:
    """One entry of one step's result, whose error has grown.

    ``is_own`` says that the step's own error outweighs its operands'. ``ideal`` is the exact result
    for the operands that JAX had, and ``gain`` the factor by which their relative error grew.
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

    @property
    def name(self) -> str:
        return (self.step.function or self.step.name).lstrip("_")

    @property
    def dtype(self) -> Any:
        return self.step.results[0].dtype


def maker(step: Step, makers: list[str]) -> str:
    """Name the step that made a value, as the tables of lint rules know it."""
    if step.name in ("convert_element_type", "neg", "real"):
        return makers[0]
    if step.name == "square" or (step.name == "integer_pow" and step.params["y"] == 2):
        return "overlap" if makers[0] == "abs" else "square"
    return "pow" if step.name == "integer_pow" else step.name


def of(incident: Incident) -> Cause:
    causes = (explain(incident) for explain in _EXPLANATIONS)
    return next(cause for cause in causes if cause is not None)


def _expm(it: Incident) -> Cause | None:
    return EXPM if it.name == "expm" and it.is_own else None


def _non_finite(it: Incident) -> Cause | None:
    if abs(it.native) < float("inf"):
        return None
    made = "NaN" if it.native != it.native else "infinity"
    if not it.was_finite:
        return Cause(f"domain edge: {it.name} turns an infinity into {made}", _edge_rule(it))
    if it.name in _EDGED or (it.name in _POLES and not abs(it.ideal) < float("inf")):
        given = f" of {' and '.join(map(_rough, it.operands))}" if _is_elementwise(it) else ""
        return Cause(f"domain edge: {it.name}{given} gives {made}", _edge_rule(it))
    if primitives.is_move(it.step) or it.name in _JUMPS:
        return None
    return Cause(f"overflow: {it.name} leaves the range of {it.dtype}", _OVERFLOWS.get(it.name))


def _branch(it: Incident) -> Cause | None:
    if it.name == "while":
        return Cause("a branch went the other way: rounding changed how often this loop ran")
    is_cut = it.name == "atan2" or (it.name in _EDGED | {"pow"} and it.dtype.kind == "c")
    if is_cut and it.is_own and abs(it.native - it.ideal) > abs(it.ideal) / 10:
        return Cause(f"a branch went the other way: {it.name} is on its cut, at a signed zero")
    if it.name in _JUMPS or primitives.is_move(it.step) or not is_float(it.step.results[0]):
        return Cause(f"a branch went the other way: rounding changed the outcome of {it.name}")
    return None


def _underflow(it: Incident) -> Cause | None:
    tiny = float(finfo(it.dtype).tiny)
    if it.is_own and max(abs(it.native), abs(it.ideal)) < tiny and it.name not in LONG_SUMS:
        return Cause(
            f"underflow: {it.name} falls below the range of {it.dtype}", _OVERFLOWS.get(it.name)
        )
    if it.is_own and any(0 < abs(operand) < tiny for operand in it.operands):
        return Cause(f"underflow: {it.name} takes a subnormal {it.dtype} for zero")
    return None


def _coarse_product(it: Incident) -> Cause | None:
    if it.name != "dot_general" or not it.is_own:
        return None
    left, right = it.step.operands
    arithmetic = product_arithmetic(it.target, left, right, it.step.params)
    if arithmetic is None:
        return Cause("rounding in a product that names its own algorithm")
    if not arithmetic.reduced:
        return None
    if min(left.dtype.itemsize, right.dtype.itemsize) < 4:
        return Cause(f"a {arithmetic} product", "QNC202")
    kind = "bfloat16" if arithmetic.pieces else arithmetic.name
    return Cause(
        f"a {kind} product: {it.target} multiplies these matrices in {arithmetic}, "
        'unless given precision="highest"',
        "QNC201" if it.step.params["precision"] is None else "QNC203",
    )


def _device_function(it: Incident) -> Cause | None:
    name = "reciprocal" if it.name == "integer_pow" and it.step.params["y"] == -1 else it.name
    is_listed = name in FUNCTIONS and it.dtype in (jnp.float32, jnp.complex64)
    if it.is_own and is_listed and (ulps := it.target.ulps(name)) > _FAITHFUL_ULPS:
        return Cause(f"the device's approximate {name}: up to {ulps:g} ULP on {it.target}")
    return None


def _cast(it: Incident) -> Cause | None:
    if it.name != "convert_element_type" or not it.is_own:
        return None
    rule = "QNC202" if it.dtype.itemsize < 4 else "QNC105"
    return Cause(
        f"rounding in a cast to {it.dtype}", rule if is_float(it.step.operands[0]) else None
    )


def _cancellation(it: Incident) -> Cause | None:
    if it.name in LONG_SUMS:
        cancels = it.terms > 10 * abs(it.ideal) if it.is_own else it.gain >= _GAIN
        return Cause(f"cancellation among the terms of {it.name}") if cancels else None
    if it.is_own or not it.gain >= _GAIN:
        return None
    if it.name in ("convert_element_type", "imag", "real"):
        return Cause("cancellation: the part that is kept is small beside the complex number")
    if it.name not in SUMS:
        return None
    rule = "QNC602" if it.name == "sub" and it.makers[1] == "square" else None
    if "" in it.makers and abs(it.operands[it.makers.index("")]) == 1:
        rule = _ONE_MINUS.get(max(it.makers))
    return Cause(CANCELLATION.words, rule)


def _absorption(it: Incident) -> Cause | None:
    if it.name in SUMS and min(map(abs, it.operands)) < _ABSORBED * abs(it.native):
        return Cause("absorption: a small term is rounded into a much larger one")
    return None


def _steep(it: Incident) -> Cause | None:
    if it.is_own or not it.gain >= _GAIN:
        return None
    if it.name in ("eig", "eigh", "svd"):
        return Cause(
            f"cancellation in {it.name}: small levels or gaps carry the error of large entries"
        )
    if it.name in _FACTORISATIONS:
        return Cause(f"amplification: {it.name} meets a nearly singular matrix")
    near = f" near {_rough(it.operands[0])}" if _is_elementwise(it) else ""
    kind = "domain edge" if it.name in _EDGED else "amplification"
    return Cause(f"{kind}: {it.name}{near} magnifies the error of its argument", _edge_rule(it))


def _rounding(it: Incident) -> Cause:
    if it.name in _FACTORISATIONS:
        return Cause(f"rounding in {it.name}, in proportion to the largest entry of the matrix")
    return Cause(f"rounding in {it.name}") if it.is_own else ADDING_UP


_EXPLANATIONS: tuple[Callable[[Incident], Cause | None], ...] = (
    _expm,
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


def _edge_rule(it: Incident) -> str | None:
    if it.name in ("acos", "asin"):
        return "QNC303"
    caller = it.step.caller.function if it.step.caller else None
    if it.name in ("div", "integer_pow") and caller in ("eigh", "svd"):
        return "QNC404"
    rules = (_AT_THE_EDGE.get((it.name, maker)) for maker in it.makers)
    rule = next(filter(None, rules), None)
    # log(1 + x) has a better form only where its argument is near 1.
    if rule == "QNC606" and abs(it.operands[0] - 1) > 0.5:
        return None
    return None if rule == "QNC402" and it.operands[1] != 0 else rule


def _is_elementwise(it: Incident) -> bool:
    return it.step.name in primitives.elementwise.RULES


def _rough(number: complex) -> str:
    return f"{number:.8g}"
