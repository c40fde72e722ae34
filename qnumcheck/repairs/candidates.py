"""The patches that may mend a blamed line, the likeliest and smallest first."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from inspect import ismodule
from traceback import extract_stack
from typing import Any

import jax
import numpy as np

from qnumcheck.accuracy import Diagnosis
from qnumcheck.exact.engine import Array
from qnumcheck.lint.reading.sources import Edit
from qnumcheck.repairs.formulas.forms import clamps, dividing_safely, field_forms, guards
from qnumcheck.repairs.formulas.screening import better_formulas
from qnumcheck.repairs.formulas.terms import (
    NO_OPTIONS,
    PRODUCTS,
    Assuming,
    Formula,
    atoms,
    has_axes,
    parts,
    replaced,
)
from qnumcheck.repairs.source.patch import Patch
from qnumcheck.repairs.source.reading import Expression, expressions_at
from qnumcheck.repairs.source.spelling import Speller
from qnumcheck.repairs.source.writing import edits_for
from qnumcheck.repairs.trials import as_array

_MOST_LINES, _MOST_SIGHTINGS, _MOST_EACH = 4, 32, 3
_WATCHER = "_qnumcheck_watch"

#: Calls the function under a patch, with some more global names.
Call = Callable[[Patch, dict[str, Any]], None]


@dataclass(frozen=True)
class Candidate:
    """``is_screened`` says that its own expression is known to have become accurate."""

    patch: Patch
    assumption: str = ""
    is_screened: bool = False
    #: Whether it has a reduction, which may treat a batch in another way than the original does.
    has_axes: bool = False


class _Sightings:
    """What an expression's atoms and namespaces were, in a call of the function."""

    def __init__(self, expression: Expression, patch: Patch, call: Call) -> None:
        self.values: list[dict[Formula, Array]] = []
        self.namespaces: dict[str, Any] = {}
        #: How to get the array out of each atom that is a dynamiqs QArray.
        self.arrays: dict[Formula, Formula] = {}
        self._atoms, self.expression = atoms(expression.formula), expression
        file, node = expression.file, expression.node
        node = node.value if isinstance(node, ast.AugAssign) else node
        watched = (expression.namespaces, expression.variables, (text for _, text in self._atoms))
        lists = ", ".join(f"[{', '.join(texts)}]" for texts in watched)
        text = f"({_WATCHER}({lists}) or ({file.text(node)}))"
        with suppress(Exception):  # Then nothing was seen, and nothing is proposed.
            call(patch.edited(file, [Edit(*file.span(node), text)], ()), {_WATCHER: self._watch})

    def _watch(self, namespaces: list[Any], variables: list[Any], values: list[Any]) -> None:
        self.namespaces = dict(zip(self.expression.namespaces, namespaces, strict=True))
        for variable, value in zip(self.expression.variables.values(), variables, strict=True):
            variable.value = value
        pairs = zip(self._atoms, values, strict=True)
        self.arrays = {x: ("atom", f"{x[1]}.to_jax()") for x, v in pairs if hasattr(v, "to_jax")}
        values = [value.to_jax() if hasattr(value, "to_jax") else value for value in values]
        if any(isinstance(value, jax.core.Tracer) for value in values):
            jax.debug.callback(self._keep, *values)
        else:
            self._keep(*values)

    def _keep(self, *values: Any) -> None:
        if len(self.values) < _MOST_SIGHTINGS:
            arrays = (as_array(value).copy() for value in values)
            self.values.append(dict(zip(self._atoms, arrays, strict=True)))


def candidates(patch: Patch, diagnosis: Diagnosis, call: Call) -> Iterator[Candidate]:
    """Where no line is at fault, only a form that assumes something can do better."""
    lines = [(x.file, x.line) for x in diagnosis.blame] or _lines_making_nan(patch, call)
    written = partial(_written, patch, diagnosis.framework)
    for entrywise in (True, False)[diagnosis.stable :]:
        for expression in _expressions(patch, lines[:_MOST_LINES], entrywise):
            seen, old = _Sightings(expression, patch, call), expression.formula
            if not seen.values:
                continue
            if not entrywise:
                yield from written(seen, _unscreened(old, seen, diagnosis), is_screened=False)
            if entrywise or (any(x[0] in PRODUCTS for x in parts(old)) and not diagnosis.stable):
                yield from written(seen, _screened(old, seen, diagnosis), is_screened=True)


def _lines_making_nan(patch: Patch, call: Call) -> list[tuple[str, int]]:
    """A comparison can swallow a NaN, so that ``check`` sees a constant. NumPy still reports it."""
    lines: list[tuple[str, int]] = []

    def note(kind: str, flag: int) -> None:
        caller, _ = extract_stack(limit=2)
        lines.append((caller.filename, caller.lineno or 0))

    with suppress(Exception), np.errstate(invalid="call", call=note):
        call(patch, {})
    return list(dict.fromkeys(lines))


def _written(
    patch: Patch, framework: str, seen: _Sightings, found: list[Assuming], is_screened: bool
) -> list[Candidate]:
    made, expression = [], seen.expression
    file, callees = expression.file, expression.callees.values()
    for formula, assumption in dict.fromkeys(found):
        speller = Speller(file, framework, seen.namespaces, callees)
        with suppress(SyntaxError):  # Some code cannot be moved, such as `y := x`.
            edits = edits_for(expression, formula, speller, assumption)
            edited = patch.edited(file, edits, speller.imports)
            is_reduced = has_axes(expression.formula) or has_axes(formula)
            made.append(Candidate(edited, assumption, is_screened, is_reduced))
    # Code that is handed its library should not be tied to one by an import.
    is_generic = "xp" in seen.namespaces or not all(map(ismodule, seen.namespaces.values()))
    return sorted(made, key=lambda x: is_generic * len(x.patch.imports))


def _unscreened(old: Formula, seen: _Sightings, diagnosis: Diagnosis) -> list[Assuming]:
    found = [(replaced(x, seen.arrays), text) for x, text in field_forms(old, seen.values[0])]
    if diagnosis.verdict in ("non-finite", "unchecked"):
        found += [*((x, "") for x in guards(old)), *clamps(old)]
    return found


def _screened(old: Formula, seen: _Sightings, diagnosis: Diagnosis) -> list[Assuming]:
    found = better_formulas(old, seen.values)
    if diagnosis.framework == "torch":  # Its softmax cannot run over all axes.
        found = [x for x in found if ("softmax", NO_OPTIONS) not in (y[::2] for y in parts(x[0]))]
    found = found[:_MOST_EACH]
    if diagnosis.framework == "jax" and not all(x.ndim for x in seen.values[0].values()):
        found += [(dividing_safely(x, old), text) for x, text in found]
    return found


def _expressions(patch: Patch, lines: list[tuple[str, int]], entrywise: bool) -> list[Expression]:
    found: dict[ast.AST, Expression] = {}
    for name, line in lines:
        if file := patch.file(name):
            for expression in expressions_at(file, line, entrywise=entrywise):
                found.setdefault(expression.node, expression)
    return list(found.values())
