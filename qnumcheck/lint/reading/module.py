"""One file as the analysis sees it. A function is parsed and read when it is first needed."""

import builtins
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

import libcst as cst

from qnumcheck.lint.reading.calls import spelling
from qnumcheck.lint.reading.operations import library_of, operation
from qnumcheck.lint.reading.outline import LONGEST_HELPER, Needs, Outline, statements_in
from qnumcheck.lint.reading.scopes import Function, Scope, Syntax
from qnumcheck.lint.reading.statements import Statements
from qnumcheck.lint.terms import Circumstances, Term

# Helpers are read in the place of their calls, as far as these limits allow.
_DEEPEST_HELPER = 2
_MOST_TERMS = 5000
_PLAIN_DECORATORS = frozenset(
    {"jit", "filter_jit", "compile", "staticmethod", "classmethod", "cache", "lru_cache", "njit"}
)
_DECLARATIONS = [
    re.compile(rf"{word}(?<!\w{word}) +([\w, ]+)(?:$|[;#])", re.M)
    for word in ("global", "nonlocal")
]
# What a fragment or a notebook means by a name that it never imports.
_CUSTOMARY = {"np": "numpy", "jnp": "jax.numpy", "qml": "pennylane"}


@dataclass(frozen=True)
class ProjectFacts:
    """What the whole project says about one of its files."""

    x64: bool = False
    matmul_default: bool = False
    # The libraries in which gates or states are multiplied. Filled only if a setting is low.
    quantum_products: tuple[str, ...] = ()
    # The highest derivative taken of each of the file's functions.
    orders: dict[str, int] = field(default_factory=dict)


class Module:
    """The scopes of a file, and the answers that need more than one of them."""

    def __init__(
        self,
        text: str,
        outline: Outline,
        package: str,
        project: ProjectFacts,
        helper_depth: int = _DEEPEST_HELPER,
    ) -> None:
        self.text = text
        self.outline = outline
        self.package = package
        self.project = project
        self.helper_depth = helper_depth
        self.clock = count(1)
        self.classes: dict[str, Scope] = {}
        self.star_imports: list[str] = []
        self._read: dict[Function, Scope] = {}
        self._decorators: dict[Function, list[str]] = {}
        self._unbound: dict[str, Term] = {}
        self._top_is_read = False
        self.top = Scope(self, Syntax(outline.skeleton))
        Statements(self.top).run(self.top.syntax.tree.body)
        self._top_is_read = True

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def shared_names(self) -> frozenset[str]:
        """The names that a function may rebind outside itself."""
        lists = (names for pattern in _DECLARATIONS for names in pattern.findall(self.text))
        return frozenset(re.findall(r"\w+", " ".join(lists)))

    def scopes(self, needs: Needs) -> Iterator[Scope]:
        """Yield the module's scope, and that of each function which passes the screen."""
        yield self.top
        pending = [f for f in self.top.functions if f.piece is None or f.piece.may_hold(needs)]
        while pending:
            scope = self.read(pending.pop())
            pending += scope.functions
            yield scope

    def named(self, name: str) -> list[Function]:
        """Return the functions that are defined under a qualified name."""
        outer = name.rpartition("/")[0]
        homes = [self.read(function) for function in self.named(outer)] if outer else [self.top]
        return [function for home in homes for function in home.functions if function.name == name]

    def read(self, function: Function) -> Scope:
        """Return a function's scope, with nothing known about its arguments."""
        if function not in self._read:
            scope = self._read[function] = self._enter(function)
            self._run(scope, function, {}, None)
        return self._read[function]

    def inline(self, call: Term, function: Function) -> Term | None:
        """Read a short helper with the arguments of one call, and return its result."""
        callers = list(_callers(call.scope))
        if (
            len(callers) > self.helper_depth
            or any(caller.function is function for caller in callers)
            or len(call.scope.host.terms) > _MOST_TERMS
            or (function.piece and not function.piece.may_be_helper)
            or {"*", "**"} & call.keywords.keys()
            or not all(name in _PLAIN_DECORATORS for name in self.decorator_names(function))
        ):
            return None
        node = function.node
        if isinstance(node, cst.FunctionDef) and statements_in(node) > LONGEST_HELPER:
            return None
        names = [p.name.value for p in (*node.params.posonly_params, *node.params.params)]
        if self._takes_self(function):
            names = names[1:]
        scope = self._enter(function, call.scope)
        given = {**dict(zip(names, call.args, strict=False)), **call.keywords}
        reader = self._run(scope, function, given, call.place)
        call.facts["inlined"] = True
        if not scope.returns:
            return None
        for argument in given.values():  # The helper's own operations are now their uses.
            if argument.uses and call in argument.uses[-64:]:
                argument.uses.remove(call)
        return scope.returns[0] if len(scope.returns) == 1 else reader.either(scope.returns, node)

    def decorator_names(self, function: Function) -> list[str]:
        """Return ``jit`` for each of ``@jit``, ``@jit(...)`` and ``@partial(jit, ...)``."""
        if function not in self._decorators:
            self._decorators[function] = []  # A decorator may mention what it decorates.
            for term in self._enter(function).decorators:
                applied = term.args[0] if term.text == "partial" and term.args else term
                self._decorators[function].append(spelling(applied.callee or applied))
        return self._decorators[function]

    def member(self, owner: Term, name: str, asker: Scope) -> Term | None:
        """Return a method, a class's constant, or an attribute that only ``__init__`` sets."""
        body = self.classes.get(owner.text) if owner.op in ("class", "self") else None
        if body is None or self._assignments[name] > 1:
            return None
        if not self._assignments[name]:
            return body.variables.get(name)
        start = body.variables.get("__init__")
        if not (start and start.function and self._top_is_read) or asker.host.name.endswith(
            "init__"
        ):
            return None
        return self.read(start.function).variables.get(f"self.{name}")

    def unbound(self, name: str, node: cst.Name) -> Term:
        """Return what a name means that no scope binds."""
        reader = Statements(self.top)
        if operation(name) or name in ("pi", "e", "tau", "linalg", "testing"):
            for package in reversed(self.star_imports):
                if library_of(package):
                    return reader.imported(f"{package}.{name}", node)
        if hasattr(builtins, name):
            return reader.imported(f"builtins.{name}", node)
        if name in _CUSTOMARY:
            return reader.imported(_CUSTOMARY[name], node)
        return self._unbound.setdefault(name, reader.unknown(node, name))

    def absolute(self, name: str, level: int) -> str:
        """Return the full name of a module that is imported with ``level`` leading dots."""
        above = self.package.split(".") if level else []
        return ".".join(filter(None, (*above[: max(0, len(above) - level + 1)], name)))

    @cached_property
    def _assignments(self) -> Counter[str]:
        """How often the file assigns an attribute of each name."""
        return Counter(re.findall(r"\.(\w+) *(?::[^=\n]{1,80})?[-+*/@]?=(?!=)", self.text))

    def _takes_self(self, function: Function) -> bool:
        return function.home.is_class and "staticmethod" not in self.decorator_names(function)

    def _enter(self, function: Function, caller: Scope | None = None) -> Scope:
        scope = Scope(self, function.syntax, function.name, function.home, function, caller)
        if isinstance(function.node, cst.FunctionDef) and caller is None:
            reader = Statements(scope)
            scope.decorators = tuple(reader.read(d.decorator) for d in function.node.decorators)
        return scope

    def _run(
        self, scope: Scope, function: Function, given: dict[str, Term], place: Circumstances | None
    ) -> Statements:
        reader = Statements(
            scope, place or Circumstances(scope, function.conditions, scope.decorators)
        )
        node, listed = function.node, function.node.params
        ordinary = (*listed.posonly_params, *listed.params)
        starred = [p for p in (listed.star_arg, listed.star_kwarg) if isinstance(p, cst.Param)]
        values = {}
        for parameter in (*ordinary, *listed.kwonly_params, *starred):
            name = parameter.name.value
            default = reader.read(parameter.default) if parameter.default else None
            value = given.get(name) or (default if scope.caller else None)
            values[name] = value or _parameter(reader, parameter, default)
        if ordinary and self._takes_self(function):
            first = ordinary[0]
            values[first.name.value] = Term(
                "self", (), first, reader.place, text=function.home.name
            )
        for name, value in values.items():
            scope.bind(name, value)
        if isinstance(node, cst.Lambda):
            reader.give(reader.read(node.body))
        else:
            reader.run(node.body.body)
        return reader


def _parameter(reader: Statements, parameter: cst.Param, default: Term | None) -> Term:
    hints = {"default": default} if default else {}
    annotation = parameter.annotation and parameter.annotation.annotation
    if isinstance(annotation, cst.Name | cst.Attribute):
        hints["annotation"] = reader.read(annotation)
    return Term("parameter", (), parameter, reader.place, hints, names=(parameter.name.value,))


def _callers(scope: Scope | None) -> Iterator[Scope]:
    while scope:
        yield scope
        scope = scope.caller
