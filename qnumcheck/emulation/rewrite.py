"""Rewrite a program, just before JAX compiles it, to use a target's arithmetic.

Only the program's own equations are replaced. What JAX expands them into afterwards (``logistic``
into ``exp``, say) stays native, so that no error is injected twice.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from qnumcheck import jax_internals, primitives
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.frames import Frame, innermost
from qnumcheck.emulation import functions, jaxprs, matrix_units
from qnumcheck.emulation.log import Entry, ReducedProduct, Unmodelled
from qnumcheck.primitives.spec import Trait
from qnumcheck.targets import FUNCTIONS, Target
from qnumcheck.targets.arithmetic import NativeArithmetic
from qnumcheck.targets.products import product_arithmetic, product_hazard

_WIDE = ("float64", "complex128")


@dataclass(frozen=True)
class PendingEntry:
    """An entry for the log of every block that runs a program, and the frames that led to it."""

    entry: Entry
    frames: tuple[Frame, ...] = ()


@dataclass(frozen=True)
class Rewritten:
    """A program in a target's arithmetic. ``computes`` is false if it only moves floats about."""

    jaxpr: Any
    notes: tuple[PendingEntry, ...]
    computes: bool


def rewrite(jaxpr: Any, target: Target) -> Rewritten:
    """Return the program in the target's arithmetic, and what a log should say when it runs."""
    rewriter = _Rewriter(target)
    return Rewritten(*rewriter.program(jaxpr), computes=rewriter.computes)


class _Rewriter:
    def __init__(self, target: Target) -> None:
        self.computes = False
        self._target = target
        # JAX compiles a function once for all its calls only if they hold the same object.
        self._done: dict[int, tuple[Any, tuple[PendingEntry, ...]]] = {}
        self._callers: list[Any] = []

    def program(self, jaxpr: Any) -> tuple[Any, tuple[PendingEntry, ...]]:
        if id(jaxpr) not in self._done:
            notes: dict[PendingEntry, None] = {}
            equations = []
            for equation in jaxpr.eqns:
                found: list[PendingEntry] = []
                equations.append(self._equation(equation, found))
                if found:
                    frames = jax_internals.frames(equation.source_info)
                    notes |= dict.fromkeys(replace(n, frames=n.frames + frames) for n in found)
            self._done[id(jaxpr)] = jaxprs.with_equations(jaxpr, equations), tuple(notes)
        return self._done[id(jaxpr)]

    def _equation(self, equation: Any, notes: list[PendingEntry]) -> Any:
        def inner(jaxpr: Any) -> Any:
            self._callers.append(equation)
            rewritten, inner_notes = self.program(jaxpr)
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
        if name == "dot_general":
            return self._product(equation, notes)
        if name == "integer_pow" and equation.params["y"] == -1:
            name = "reciprocal"
        return self._function(name, equation, notes) if name in FUNCTIONS else equation

    def _product(self, equation: Any, notes: list[PendingEntry]) -> Any:
        lhs, rhs = (operand.aval for operand in equation.invars)
        precision = equation.params["precision"]
        arithmetic = product_arithmetic(self._target, lhs, rhs, equation.params)
        if arithmetic is None:
            algorithm = getattr(precision, "name", "of its own")
            notes.append(PendingEntry(Unmodelled(f"dot_general with the algorithm {algorithm}")))
            return equation
        if arithmetic.reduced:
            dtype = " and ".join(dict.fromkeys((str(lhs.dtype), str(rhs.dtype))))
            cure = product_hazard(lhs, rhs, equation.params).cure
            product = ReducedProduct((lhs.shape, rhs.shape), dtype, arithmetic.name, cure)
            notes.append(PendingEntry(product))
        if isinstance(arithmetic, NativeArithmetic):
            return equation
        settings = (arithmetic, self._target.three_real_products, equation.outvars[0].aval.dtype)
        return jaxprs.computed_by(equation, matrix_units.multiply, settings, with_params=True)

    def _function(self, name: str, equation: Any, notes: list[PendingEntry]) -> Any:
        dtype, accuracy = str(equation.outvars[0].aval.dtype), equation.params.get("accuracy")
        if dtype == "float32":
            bound = functions.error_bound(self._target, name, accuracy)
            return jaxprs.computed_by(equation, functions.with_error, (name, bound))
        if dtype == "complex64" and name in functions.COMPLEX_FUNCTIONS:
            settings = (name, self._target, accuracy)
            return jaxprs.computed_by(equation, functions.complex_with_error, settings)
        if dtype == "complex64":
            notes.append(PendingEntry(Unmodelled(f"{name} (function of complex64)")))
        return equation

    def _refuse_float64(self, equation: Any) -> None:
        if self._target.has_float64:
            return
        if wide := next((dtype for dtype in _dtypes(equation) if dtype in _WIDE), None):
            chain = (equation, *reversed(self._callers))
            frames = [frame for each in chain for frame in jax_internals.frames(each.source_info)]
            frame = innermost([*frames, *jax_internals.calling_frames()])
            raise UnsupportedError(
                f"{f'{frame}: ' if frame else ''}{equation.primitive.name} in {wide} cannot run "
                f"on {self._target}: it has no float64 hardware. Compute in float32 or "
                "complex64 (with jax_enable_x64 off), or choose the target gpu or cpu."
            )


def _dtypes(equation: Any) -> Iterator[str]:
    for variable in (*equation.invars, *equation.outvars):
        if (dtype := getattr(variable.aval, "dtype", None)) is not None:
            yield dtype.name
