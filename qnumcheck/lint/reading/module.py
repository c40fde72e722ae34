"""One file as the analysis sees it. A function is parsed and read when it is first needed."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING

from qnumcheck.core.errors import InputError
from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.calls import spelling
from qnumcheck.lint.reading.facts import X64
from qnumcheck.lint.reading.members import class_of
from qnumcheck.lint.reading.outline import LONGEST_HELPER, Outline, statements_in
from qnumcheck.lint.reading.reads import Reads, name_read
from qnumcheck.lint.reading.scopes import Function, Scope, Syntax
from qnumcheck.lint.reading.statements import Statements
from qnumcheck.lint.terms import Circumstances, Term

if TYPE_CHECKING:
    from qnumcheck.lint.reading.files import File
    from qnumcheck.lint.reading.imports import Importer
    from qnumcheck.lint.reading.sources import Source

# Helpers are read in the place of their calls, as far as these limits allow.
_DEEPEST_HELPER = 2
_MOST_TERMS = 5000
_PLAIN_DECORATOR = re.compile(r"(\w+_|n)?jit(_\w+)?|compile|(static|class)method|(lru_)?cache")
# What a fragment or a notebook means by a name that it never imports.
_CUSTOMARY = {"np": "numpy", "jnp": "jax.numpy", "qml": "pennylane"}


class Module:
    """The scopes of a file. Its methods also take the functions and classes of other modules."""

    def __init__(
        self,
        file: File,
        source: Source,
        outline: Outline,
        importer: Importer,
        is_imported: bool = False,
    ) -> None:
        self.file = file
        self.source = source
        self.outline = outline
        self.importer = importer
        self.project = importer.project
        self.is_imported = is_imported
        self.clock = count(1)
        self.classes: dict[str, Scope] = {}
        self.star_imports: list[str] = []
        self._unbound: dict[str, Term] = {}
        self.is_read = False
        # Each scope whose terms this module's run evaluates.
        self.entered: list[Scope] = []
        self.scope = Scope(self, Syntax(outline.skeleton, self))
        self._reader = Statements(self.scope)
        Statements(self.scope).run(self.scope.syntax.tree.body)
        self.is_read = True

    @property
    def top(self) -> Scope:
        """The module's scope, to be looked through at will: that counts as reading all the file."""
        if self.is_imported:
            self.importer.reads.words.add(self.file.key)
        return self.scope

    @property
    def text(self) -> str:
        return self.top.module.source.code

    @cached_property
    def lines(self) -> list[str]:
        return self.source.code.split("\n")

    def note(self, name: str) -> None:
        """Note that a name was looked for in the top level or in a class."""
        if self.is_imported:
            self.importer.reads.words.add(name_read(self.file.key, name))

    def close(self) -> None:
        """Cut the cycles among the terms, since the collector frees them many times slower."""
        for scope in self.entered:
            for term in scope.terms:
                del term.args, term.keywords, term.place, term.callee, term.facts, term.uses
            for function in scope.functions:
                vars(function).clear()
            vars(scope).clear()
        vars(self).clear()

    def scopes(self) -> Iterator[Scope]:
        """Yield the module's scope, and that of each function."""
        yield self.top
        pending = list(self.top.functions)
        while pending:
            scope = self.read(pending.pop())
            pending += scope.functions
            yield scope

    def can_read(self, function: Function) -> bool:
        """Tell whether libcst can parse a function. Its own file reports one that it cannot."""
        try:
            return bool(function.node)
        except InputError:
            return False

    def read(self, function: Function) -> Scope:
        """Return a function's scope, with nothing known about its arguments."""

        def run() -> Scope:
            scope = _enter(function)
            function.known["scope"] = scope, Reads()  # For a function that leads back to itself.
            if self.can_read(function):
                self._run(scope, function, {})
            return scope

        if function.home.module.is_imported:
            self.project.ask(X64)  # The precision of its terms may be worked out already.
        return self.importer.once(function.known, "scope", run, function.home)

    def inline(self, call: Term, function: Function, receiver: Term | None) -> Term | None:
        """Read a short helper with the arguments of one call, and return its result."""
        callers = list(call.scope.callers())
        if (
            len(callers) > _DEEPEST_HELPER
            or any(caller.function is function for caller in callers)
            or len(call.scope.host.terms) > _MOST_TERMS
            or (function.piece and not function.piece.may_be_helper)
            or {"*", "**"} & call.keywords.keys()
            or not self.can_read(function)
            or not self.is_plain(function)
        ):
            return None
        node = function.node
        if not function.piece and statements_in(node) > LONGEST_HELPER:
            return None
        names = [p.name.value for p in (*node.params.posonly_params, *node.params.params)]
        given = dict(call.keywords)
        is_static = receiver and receiver.op == "class"
        is_bound = not is_static or "classmethod" in self.decorator_names(function)
        if names and is_bound and self._takes_self(function):
            first = names.pop(0)
            given |= {first: receiver} if receiver and class_of(receiver) else {}
        given.update(zip(names, call.args, strict=False))
        scope = _enter(function, call.scope)
        scope.call = call
        reader = self._run(scope, function, given, call.place)
        call.facts["inlined"] = True
        if not scope.returns:
            return None
        for argument in given.values():  # The helper's own operations are now their uses.
            if argument.uses and call in argument.uses[-64:]:
                argument.uses.remove(call)
        return scope.returns[0] if len(scope.returns) == 1 else reader.either(scope.returns, node)

    def is_plain(self, function: Function) -> bool:
        """Tell whether no decorator changes what a function returns."""
        return all(_PLAIN_DECORATOR.fullmatch(name) for name in self.decorator_names(function))

    def decorator_names(self, function: Function) -> list[str]:
        """Return ``jit`` for each of ``@jit``, ``@jit(...)`` and ``@partial(jit, ...)``."""
        if function.piece and not function.piece.is_decorated:
            return []

        def names() -> list[str]:
            entered = None if function.home.module.is_imported else function.known.get("scope")
            scope = entered[0] if entered and entered[0].function is function else _enter(function)
            terms = scope.decorators
            applied = (t.args[0] if t.text == "partial" and t.args else t for t in terms)
            return [spelling(term.callee or term) for term in applied]

        return self.importer.once(function.known, "decorators", names, [])

    def bases(self, body: Scope) -> list[Term]:
        """Return what a class inherits from. Reading that waits, as it may follow imports."""

        def read() -> list[Term]:
            reader = Statements(body.parent or body)
            return [hint for base in body.bases for hint in reader.hints(base).values()]

        return self.importer.once(body.facts, "bases", read, [])

    def declared(self, body: Scope, name: str) -> dict[str, Term]:
        """Return what the annotation of a class's field says."""
        node = body.annotations[name]
        return self.importer.once(body.facts, node, lambda: Statements(body).hints(node), {})

    def unbound(self, name: str, node: cst.Name) -> Term:
        """Return what a name means that no scope binds."""
        if starred := self.star_imports and self.importer.starred(self, name):
            return starred
        if hasattr(builtins, name):
            return self.imported(f"builtins.{name}", node)
        if name in _CUSTOMARY:
            return self.imported(_CUSTOMARY[name], node)
        return self._unbound.setdefault(name, self._reader.unknown(node, name))

    def imported(self, path: str, node: cst.CSTNode | None = None) -> Term:
        return self._reader.imported(path, node or self.scope.syntax.tree)

    def absolute(self, name: str, level: int) -> str:
        """Return the full name of a module that is imported with ``level`` leading dots."""
        if not level:
            return name
        above = self.file.key.split("/")[:-1]
        if len(package := self.file.package.split(".")) >= level and self.file.package:
            above = package
        return ".".join(filter(None, (*above[: max(0, len(above) - level + 1)], name)))

    def _takes_self(self, function: Function) -> bool:
        return function.home.is_class and "staticmethod" not in self.decorator_names(function)

    def _run(
        self,
        scope: Scope,
        function: Function,
        given: dict[str, Term],
        place: Circumstances | None = None,
    ) -> Statements:
        reader = Statements(
            scope, place or Circumstances(scope, function.conditions, scope.decorators)
        )
        node, listed = function.node, function.node.params
        ordinary = (*listed.posonly_params, *listed.params)
        starred = [p for p in (listed.star_arg, listed.star_kwarg) if type(p) is cst.Param]
        values = {}
        for parameter in (*ordinary, *listed.kwonly_params, *starred):
            name = parameter.name.value
            default = reader.read(parameter.default) if parameter.default else None
            value = given.get(name) or (default if scope.caller else None)
            values[name] = value or _parameter(reader, parameter, default)
        if ordinary and self._takes_self(function) and ordinary[0].name.value not in given:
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


def _enter(function: Function, caller: Scope | None = None) -> Scope:
    home = function.home
    if not home.module.can_read(function) and home.module.is_imported:
        return Scope(home.module, home.syntax, function.name, home, function, caller)
    scope = Scope(home.module, function.syntax, function.name, home, function, caller)
    if caller is None and isinstance(function.node, cst.FunctionDef) and function.node.decorators:
        reader = Statements(scope)
        scope.decorators = tuple(reader.read(d.decorator) for d in function.node.decorators)
    return scope


def _parameter(reader: Statements, parameter: cst.Param, default: Term | None) -> Term:
    hints = {"default": default} if default else {}
    if parameter.annotation and not parameter.star:
        hints |= reader.hints(parameter.annotation.annotation)
    return Term("parameter", (), parameter, reader.place, hints, names=(parameter.name.value,))
