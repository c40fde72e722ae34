"""Rewrite a program, just before JAX compiles it, to use a target's arithmetic.

Only the program's own equations are replaced. What JAX expands them into afterwards (``logistic``
into ``exp``, say) stays native, so that no error is injected twice.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from jax import lax
from jax.extend import core

from qnumcheck import jax_internals, primitives
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.frames import Frame, innermost
from qnumcheck.emulation import functions, jaxprs, matrix_units
from qnumcheck.emulation.log import ApproximateFunction, Entry, ReducedProduct, Unmodelled
from qnumcheck.primitives.spec import Trait
from qnumcheck.targets import Target, presets, products
from qnumcheck.targets.arithmetic import NativeArithmetic
from qnumcheck.targets.function_errors import function_of
from qnumcheck.targets.table import NO_FLOAT64

_WIDE = ("float64", "complex128")


@dataclass(frozen=True)
class PendingEntry:
    """An entry for the log of every block that runs a program, and the frames that led to it.

    A product ``is_pinned`` if the innermost frame, and no setting, chose its precision.
    """

    entry: Entry
    frames: tuple[Frame, ...] = ()
    is_pinned: bool = False


Exempt = frozenset[PendingEntry]


@dataclass(frozen=True)
class Rewritten:
    """A program in a target's arithmetic. ``computes`` is false if it only moves floats about."""

    jaxpr: Any
    notes: tuple[PendingEntry, ...]
    computes: bool


def rewrite(jaxpr: Any, target: Target, exempt: Exempt = frozenset()) -> Rewritten:
    """Return the program in the target's arithmetic, and what a log should say when it runs.

    Of its notes, the ``exempt`` products run at highest and the exempt functions as on the CPU.
    """
    rewriter = _Rewriter(target)
    return Rewritten(*rewriter.program(jaxpr, exempt), computes=rewriter.computes)


class _Rewriter:
    def __init__(self, target: Target) -> None:
        self.computes = False
        self._target = target
        # JAX compiles a function once for all its calls only if they hold the same object.
        self._done: dict[tuple[int, Exempt], tuple[Any, tuple[PendingEntry, ...]]] = {}
        self._callers: list[Any] = []

    def program(self, jaxpr: Any, exempt: Exempt) -> tuple[Any, tuple[PendingEntry, ...]]:
        if (key := (id(jaxpr), exempt)) not in self._done:
            notes: dict[PendingEntry, None] = {}
            equations = []
            for equation in jaxpr.eqns:
                found: list[PendingEntry] = []
                equations.append(self._equation(equation, found, _within(equation, exempt)))
                if found:
                    frames = jax_internals.frames(equation.source_info)
                    notes |= dict.fromkeys(replace(n, frames=n.frames + frames) for n in found)
            self._done[key] = jaxprs.with_equations(jaxpr, equations), tuple(notes)
        return self._done[key]

    def _equation(self, equation: Any, notes: list[PendingEntry], exempt: Exempt) -> Any:
        def inner(jaxpr: Any) -> Any:
            self._callers.append(equation)
            rewritten, inner_notes = self.program(jaxpr, exempt)
            self._callers.pop()
            notes.extend(inner_notes)
            return rewritten

        name = equation.primitive.name
        known = primitives.named(name)
        if not known.unmodelled and jaxprs.holds_programs(equation):
            return jaxprs.map_programs(inner, equation)
        has_floats = any("float" in dtype or "complex" in dtype for dtype in _dtypes(equation))
        # With x64 on, Python's and NumPy's numbers pass through these as float64 on their way to
        # float32, which is no reason to refuse a program.
        if known.move or Trait.REPACKS in known.traits or not has_floats:
            return equation
        self._refuse_float64(equation)
        if known.unmodelled:
            notes.append(PendingEntry(Unmodelled(f"{name} ({known.unmodelled})")))
            return equation
        self.computes = True
        is_product = name in products.PRODUCTS
        modelled = (self._product if is_product else self._function)(equation, notes)
        if exempt.isdisjoint(notes):
            return modelled
        highest = equation.params | {"precision": (lax.Precision.HIGHEST,) * 2}
        return self._product(equation.replace(params=highest), []) if is_product else equation

    def _product(self, equation: Any, notes: list[PendingEntry]) -> Any:
        (lhs, rhs), params = (operand.aval for operand in equation.invars), equation.params
        algorithm = products.algorithm_of(params)
        if algorithm == products.OWN_ALGORITHM:
            notes.append(PendingEntry(Unmodelled(f"dot_general with an algorithm {algorithm}")))
            return equation
        dtype = " and ".join(dict.fromkeys((str(lhs.dtype), str(rhs.dtype))))
        arithmetic = products.product_arithmetic(self._target, lhs, rhs, params)
        if arithmetic is None:
            has = ", ".join(self._target.presets) or "none"
            self._refuse(equation, f"the preset {algorithm}", f"its presets are {has}.")
        if arithmetic is presets.FLOAT8:
            if lhs.dtype.itemsize + rhs.dtype.itemsize > 2:
                self._refuse(equation, f"{algorithm} of {dtype}", "it takes float8 operands.")
            notes.append(PendingEntry(Unmodelled("the sums in a product of float8")))
        is_made_real = products.drops_imaginary_parts(lhs, rhs, params)
        if arithmetic.reduced or is_made_real:
            how = arithmetic.name + is_made_real * ", of the real parts alone"
            hazard = products.product_hazard(lhs, rhs, params)
            product = ReducedProduct(
                (lhs.shape, rhs.shape), dtype, how, hazard.cure, hazard=hazard.name
            )
            is_pinned = params["precision"] not in (None, jax_internals.global_precision())
            notes.append(PendingEntry(product, is_pinned=is_pinned))
        if isinstance(arithmetic, NativeArithmetic):
            return equation
        settings = (arithmetic, self._target.three_real_products, equation.outvars[0].aval.dtype)
        return jaxprs.computed_by(equation, matrix_units.multiply, settings, with_params=True)

    def _function(self, equation: Any, notes: list[PendingEntry]) -> Any:
        primitive = equation.primitive.name
        first: Any = next(iter(equation.invars), None)
        is_literal = isinstance(first, core.Literal)
        # In eager code the 1 of `1 / x` is an argument, whose value is known only when it runs.
        may_be_one = (
            primitive == "div" and not first.aval.shape and (not is_literal or first.val == 1)
        )
        if not (name := function_of(primitive, equation.params, may_be_one)):
            return equation
        dtype, accuracy = str(equation.outvars[0].aval.dtype), equation.params.get("accuracy")
        if dtype == "float32":
            bound = functions.error_bound(self._target, name, accuracy)
            shown = "div, where it is 1 / x" if may_be_one and not is_literal else name
            notes.append(PendingEntry(ApproximateFunction(shown, bound)))
            if may_be_one:
                return jaxprs.computed_by(equation, functions.quotient, (bound,))
            return jaxprs.computed_by(equation, functions.with_error, (name, bound))
        if dtype == "complex64" and name in functions.COMPLEX_FUNCTIONS:
            parts = ("exp",) if name == "exp" else ("sinh", "cosh")
            bound = max(functions.error_bound(self._target, part, accuracy) for part in parts)
            notes.append(PendingEntry(ApproximateFunction(f"complex {name}", bound)))
            settings = (name, self._target, accuracy)
            return jaxprs.computed_by(equation, functions.complex_with_error, settings)
        if dtype not in _WIDE and not may_be_one:
            notes.append(PendingEntry(Unmodelled(f"{name} (function of {dtype})")))
        return equation

    def _refuse_float64(self, equation: Any) -> None:
        if self._target.has_float64:
            return
        if wide := next((dtype for dtype in _dtypes(equation) if dtype in _WIDE), None):
            self._refuse(
                equation,
                f"{equation.primitive.name} in {wide}",
                f"{NO_FLOAT64}. Compute in float32 or complex64 (with "
                "jax_enable_x64 off), or choose the target gpu or cpu.",
            )

    def _refuse(self, equation: Any, what: str, why: str) -> NoReturn:
        chain = (equation, *reversed(self._callers))
        frames = [frame for each in chain for frame in jax_internals.frames(each.source_info)]
        frame = innermost([*frames, *jax_internals.calling_frames()])
        place = f"{frame}: " if frame else ""
        raise UnsupportedError(f"{place}{what} cannot run on {self._target}: {why}")


def _within(equation: Any, exempt: Exempt) -> Exempt:
    """Return the notes that may have come from an equation, without its own frames."""
    if not exempt or not (own := jax_internals.frames(equation.source_info)):
        return exempt
    inside = (note for note in exempt if note.frames[-len(own) :] == own)
    return frozenset(replace(note, frames=note.frames[: -len(own)]) for note in inside)


def _dtypes(equation: Any) -> Iterator[str]:
    for variable in (*equation.invars, *equation.outvars):
        if (dtype := getattr(variable.aval, "dtype", None)) is not None:
            yield dtype.name
