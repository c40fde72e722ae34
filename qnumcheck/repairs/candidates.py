"""The patches that may mend a blamed line, the likeliest and smallest first."""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from inspect import ismodule
from typing import Any

import jax

from qnumcheck.accuracy import Diagnosis
from qnumcheck.exact.engine import Array
from qnumcheck.lint.reading.sources import Edit
from qnumcheck.repairs.formulas.forms import dividing_safely, field_forms, guards
from qnumcheck.repairs.formulas.screening import better_formulas
from qnumcheck.repairs.formulas.terms import (
    NO_OPTIONS,
    REDUCTIONS,
    Assuming,
    Formula,
    atoms,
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
        self._atoms, self._expression = atoms(expression.formula), expression
        file, node = expression.file, expression.node
        node = node.value if isinstance(node, ast.AugAssign) else node
        watched = (expression.namespaces, expression.variables, (text for _, text in self._atoms))
        lists = ", ".join(f"[{', '.join(texts)}]" for texts in watched)
        text = f"({_WATCHER}({lists}) or ({file.text(node)}))"
        with suppress(Exception):  # Then nothing was seen, and nothing is proposed.
            call(patch.edited(file, [Edit(*file.span(node), text)], ()), {_WATCHER: self._watch})

    def _watch(self, namespaces: list[Any], variables: list[Any], values: list[Any]) -> None:
        self.namespaces = dict(zip(self._expression.namespaces, namespaces, strict=True))
        for variable, value in zip(self._expression.variables.values(), variables, strict=True):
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
    for entrywise in (True, False)[diagnosis.stable :]:
        for expression in _blamed(patch, diagnosis, entrywise):
            seen, old = _Sightings(expression, patch, call), expression.formula
            if not seen.values:
                continue
            found = _formulas(old, seen, diagnosis, entrywise)
            made, callees = [], expression.callees.values()
            for formula, assumption in found:
                speller = Speller(expression.file, diagnosis.framework, seen.namespaces, callees)
                with suppress(SyntaxError):  # Some code cannot be moved, such as `y := x`.
                    edits = edits_for(expression, formula, speller, assumption)
                    edited = patch.edited(expression.file, edits, speller.imports)
                    has_axes = any(x[0] in REDUCTIONS for x in (*parts(old), *parts(formula)))
                    made.append(Candidate(edited, assumption, entrywise, has_axes))
            # Code that is handed its library should not be tied to one by an import.
            is_generic = "xp" in seen.namespaces or not all(map(ismodule, seen.namespaces.values()))
            yield from sorted(made, key=lambda x: is_generic * len(x.patch.imports))


def _formulas(
    old: Formula, seen: _Sightings, diagnosis: Diagnosis, entrywise: bool
) -> list[Assuming]:
    if not entrywise:
        found = [(replaced(x, seen.arrays), text) for x, text in field_forms(old, seen.values[0])]
        return found + [(x, "") for x in guards(old) if diagnosis.verdict == "non-finite"]
    found = better_formulas(old, seen.values)
    if diagnosis.framework == "torch":  # Its softmax cannot run over all axes.
        found = [x for x in found if ("softmax", NO_OPTIONS) not in (y[::2] for y in parts(x[0]))]
    found = found[:_MOST_EACH]
    if diagnosis.framework == "jax" and not all(x.ndim for x in seen.values[0].values()):
        found += [(dividing_safely(x, old), text) for x, text in found]
    return list(dict.fromkeys(found))


def _blamed(patch: Patch, diagnosis: Diagnosis, entrywise: bool) -> list[Expression]:
    found: dict[ast.AST, Expression] = {}
    for blame in diagnosis.blame[:_MOST_LINES]:
        if file := patch.file(blame.file):
            for expression in expressions_at(file, blame.line, entrywise=entrywise):
                found.setdefault(expression.node, expression)
    return list(found.values())
