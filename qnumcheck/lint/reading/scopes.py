"""Scopes: what each name stands for at the current point of a function, class or module."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.outline import Piece
from qnumcheck.lint.reading.reads import body_read
from qnumcheck.lint.reading.sources import Position
from qnumcheck.lint.terms import Condition, Term

if TYPE_CHECKING:
    from libcst.metadata import CodeRange

    from qnumcheck.lint.reading.module import Module


class ImportedPosition(Position):
    """A position in another file than the one that is linted, where no fix may be made."""


class Syntax:
    """The libcst tree of a piece. Positions are costly, and wait until there is a finding."""

    def __init__(self, piece: Piece, module: Module) -> None:
        self.piece = piece
        self.tree = module.importer.tree(piece, module)
        self._is_imported = module.is_imported

    @cached_property
    def _ranges(self) -> Mapping[cst.CSTNode, CodeRange]:
        from libcst.metadata import MetadataWrapper, PositionProvider

        return MetadataWrapper(self.tree, unsafe_skip_copy=True).resolve(PositionProvider)

    def span(self, node: cst.CSTNode) -> tuple[Position, Position]:
        """Return where a node starts and ends in the file, without its own parentheses."""
        start, end, lines = self._ranges[node].start, self._ranges[node].end, self.piece.lines
        last = lines[min(end.line, len(lines)) - 1]
        low, high = (lines[start.line - 1], start.column), (last, end.column)
        return (ImportedPosition(low), ImportedPosition(high)) if self._is_imported else (low, high)


@dataclass(eq=False)
class Function:
    """A ``def`` or ``lambda``, named as ``Class.method`` or ``outer/inner``."""

    name: str
    stub: cst.FunctionDef | cst.Lambda
    home: Scope
    defined_at: int
    conditions: tuple[Condition, ...]
    # What ``Module`` has read of it.
    known: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """Its name in the whole project."""
        return f"{self.home.module.file.key}:{self.name}"

    @cached_property
    def piece(self) -> Piece | None:
        """The piece that holds the definition, if only a stub has been parsed."""
        module = self.home.module
        is_stub = type(self.stub) is cst.FunctionDef and self.home.syntax is module.scope.syntax
        if not (is_stub and module.outline.functions):
            return None
        suite: Any = self.stub.body
        return module.outline.functions[int(suite.body[0].value.value)]

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.piece, self.home.module) if self.piece else self.home.syntax

    @property
    def node(self) -> cst.FunctionDef | cst.Lambda:
        module = self.home.module
        if module.is_imported and self.piece:
            module.importer.reads.words.add(body_read(module.file.key, self.name))
        return self._node

    @cached_property
    def _node(self) -> cst.FunctionDef | cst.Lambda:
        if self.piece is None:
            return self.stub
        definition: cst.CSTNode = self.syntax.tree.body[0]
        if type(definition) is cst.If:
            definition = definition.body.body[0]
        return cst.ensure_type(definition, cst.FunctionDef)


@dataclass(eq=False)
class Scope:
    """The variables of one body, and the terms computed in it, in order.

    A helper that is read in the place of a call has a ``caller``. It and a class body add their
    terms to the ``host``: the function or module whose run evaluates them.
    """

    module: Module
    syntax: Syntax
    name: str = ""
    parent: Scope | None = None
    function: Function | None = None
    caller: Scope | None = None
    call: Term | None = None
    variables: dict[str, Term] = field(default_factory=dict)
    terms: list[Term] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    decorators: tuple[Term, ...] = ()
    returns: list[Term] = field(default_factory=list)
    facts: dict[Any, Any] = field(default_factory=dict)
    # A class's bases, and the annotations of its fields, as they are written.
    bases: Sequence[cst.BaseExpression] = ()
    annotations: dict[str, cst.BaseExpression] = field(default_factory=dict)
    _rebound_at: dict[str, int] = field(default_factory=dict)
    _undo: list[dict[str, Term | None]] = field(default_factory=list)
    is_class: bool = field(init=False)
    host: Scope = field(init=False)

    def __post_init__(self) -> None:
        self.is_class = self.parent is not None and self.function is None
        outer = self.parent if self.is_class else self.caller
        self.host = outer.host if outer else self
        self.host.module.entered.append(self)

    def qualified(self, name: str) -> str:
        """Return the full name of a function or class that is defined here."""
        return f"{self.name}{'.' if self.is_class else '/'}{name}" if self.name else name

    def callers(self) -> Iterator[Scope]:
        """Yield this scope, and each in which it is being read in the place of a call."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.caller

    def text_of(self, node: cst.CSTNode) -> str:
        """Return the source of a node of this scope, without its own parentheses."""
        (first, start), (last, end) = self.syntax.span(node)
        lines = self.module.lines[first - 1 : last]
        if first == last:
            return lines[0][start:end]
        return "\n".join([lines[0][start:], *lines[1:-1], lines[-1][:end]])

    def terms_before(self, term: Term) -> list[Term]:
        """Return what has surely run before a term: the module's imports, and its own scope."""
        own = self.host.terms[: self.host.terms.index(term)]
        top = self.host.module.top
        return own if self.host is top else [t for t in top.terms if t.op == "import"] + own

    def bind(self, name: str, value: Term) -> None:
        if name in self.variables:
            self._rebound_at[name] = next(self.module.clock)
        if self._undo:
            self._undo[-1].setdefault(name, self.variables.get(name))
        self.variables[name] = value

    def lookup(self, name: str) -> Term | None:
        """Return the one value that a name can have here, or ``None`` if it is bound nowhere."""
        scope: Scope | None = self
        function = None
        while scope:
            if scope.parent is None or (scope is self and scope.is_class):
                self.module.note(name)
            if name in scope.variables and (scope is self or not scope.is_class):
                value = scope.variables[name]
                # A function may run at any time after its definition.
                changes = function and (
                    name in self.module.outline.shared_names
                    or scope._rebound_at.get(name, 0) > function.defined_at
                )
                if changes and value.op not in ("global", "function", "class"):
                    return Term("unknown", (), value.node, value.place)
                return value
            function = scope.function or function
            scope = scope.parent
        return None

    @contextmanager
    def branch(self) -> Iterator[dict[str, Term]]:
        """Undo the block's assignments at its end, and leave them in the yielded dictionary."""
        outcome: dict[str, Term] = {}
        self._undo.append({})
        yield outcome
        for name, before in self._undo.pop().items():
            outcome[name] = self.variables.pop(name)
            if before:
                self.variables[name] = before
