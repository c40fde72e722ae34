"""libcst statements: which assignment reaches each name, and which tests hold on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.expressions import Expressions, dotted, operator_name
from qnumcheck.lint.reading.operations import ELEMENTARY_SPELLINGS, EXACT_LIBRARIES
from qnumcheck.lint.reading.outline import BLOCKS
from qnumcheck.lint.reading.scopes import Scope
from qnumcheck.lint.terms import Circumstances, Term

# What one path through a branching statement assigned, and what was known at its end.
Path = tuple[dict[str, Term], Circumstances]


class Statements(Expressions):
    """Reads the body of one scope. Each ``run`` tells whether control can go on after it."""

    def run(self, body: Sequence[cst.CSTNode]) -> bool:
        goes_on = True
        for statement in body:
            goes_on &= self._statement(statement)
        return goes_on

    def _statement(self, node: cst.CSTNode) -> bool:
        # By the name of the class: testing against libcst's abstract classes in turn is slow.
        kind = type(node).__name__
        reader = _READERS.get(kind)
        return (reader is None or reader(self, node) is not False) and kind not in _EXITS

    def _line(self, node: cst.SimpleStatementLine) -> bool:
        return self.run(node.body)

    def _expression(self, node: cst.Expr) -> None:
        # At the top of an imported module it defines nothing, and may lead far afield.
        if self.scope.host.function or not self.scope.module.is_imported:
            self.read(node.value)

    def _assign(self, node: cst.Assign) -> None:
        value = self.read(node.value)
        for target in node.targets:
            self.assign(target.target, value)

    def _update(self, node: cst.AugAssign) -> None:
        operands = self.read(node.target), self.read(node.value)
        self.assign(node.target, self.make(operator_name(node.operator), operands, node))

    def _return(self, node: cst.Return) -> None:
        if node.value:
            self.give(self.read(node.value))

    def _function(self, node: cst.FunctionDef) -> None:
        self.scope.bind(node.name.value, self.define(node, node.name.value))

    def _assert(self, node: cst.Assert) -> None:
        self.assume(self.read(node.test), True)
        if node.msg:
            self.read(node.msg)

    def _declare(self, node: cst.AnnAssign) -> None:
        annotation = node.annotation.annotation
        if self.scope.is_class and isinstance(node.target, cst.Name):
            self.scope.annotations[node.target.value] = annotation
        if node.value:
            self.assign(node.target, self.annotated(self.read(node.value), annotation))

    def give(self, result: Term) -> None:
        """Return a value. From a helper read in place, it goes on to the caller's operations."""
        node = self.scope.function and self.scope.function.node
        if isinstance(node, cst.FunctionDef) and node.returns:
            result = self.annotated(result, node.returns.annotation)
        self.scope.returns.append(result)
        if self.scope.caller is None:
            self.make("other", (result,), result.node)

    def _path(self, body: Sequence[cst.CSTNode], paths: list[Path]) -> None:
        """Read one alternative, and add it to the paths if it reaches its end."""
        with self.assuming():
            with self.scope.branch() as assigned:
                goes_on = self.run(body)
            if goes_on:
                paths.append((assigned, self.place))

    def _join(self, paths: list[Path], node: cst.CSTNode) -> bool:
        if len(paths) == 1:
            self.place = paths[0][1]
        for name in dict.fromkeys(name for assigned, _ in paths for name in assigned):
            values = [
                value.seen_at(value.node, place)
                for assigned, place in paths
                if (value := assigned.get(name) or self.scope.variables.get(name))
            ]
            self.scope.bind(name, self.either(values, node))
        return bool(paths)

    def _if(self, node: cst.If) -> bool:
        paths: list[Path] = []
        clause: cst.If | cst.Else | None = node
        with self.assuming():
            while isinstance(clause, cst.If):
                test = self.read(clause.test)
                with self.assuming(test, True):
                    self._path(clause.body.body, paths)
                self.assume(test, False)
                clause = clause.orelse
            self._path(clause.body.body if clause else (), paths)
        return self._join(paths, node)

    def _loop(self, node: cst.For | cst.While) -> None:
        item = self.element(self.read(node.iter)) if isinstance(node, cst.For) else None
        for name in dict.fromkeys(_assigned_in(node.body)):
            if first := self.scope.variables.get(name):
                self.scope.bind(name, self.make("carried", (first,), node))
        with self.assuming(), self.scope.branch() as assigned:
            if isinstance(node, cst.While):
                self.assume(self.read(node.test), True)
            elif item:
                self.assign(node.target, item)
            self.run(node.body.body)
        for name, last in assigned.items():
            # The value of the last turn stands for all, unless the loop may not have set it.
            first = self.scope.variables.get(name)
            known = first is None or last.op == "stored" or last.number is None
            self.scope.bind(name, last if known else self.unknown(node, name))
        if node.orelse:
            paths: list[Path] = [({}, self.place)]
            self._path(node.orelse.body.body, paths)
            self._join(paths, node)

    def _with(self, node: cst.With) -> bool:
        outside = self.place.contexts
        for item in node.items:
            context = self.read(item.item)
            self.place = replace(self.place, contexts=(*self.place.contexts, context))
            if item.asname:
                self.assign(item.asname.name, self.unknown(item))
        goes_on = self.run(node.body.body)
        self.place = replace(self.place, contexts=outside)
        return goes_on

    def _try(self, node: cst.Try | cst.TryStar) -> bool:
        paths: list[Path] = []
        self._path([*node.body.body, *(node.orelse.body.body if node.orelse else ())], paths)
        for handler in node.handlers:
            self._path(handler.body.body, paths)
        goes_on = self._join(paths, node)
        return self.run(node.finalbody.body.body if node.finalbody else ()) and goes_on

    def _match(self, node: cst.Match) -> bool:
        self.make("other", (self.read(node.subject),), node)
        paths: list[Path] = [({}, self.place)]
        for case in node.cases:
            for name in _captured_by(case.pattern):
                self.scope.bind(name, self.unknown(case, name))
            with self.assuming(self.read(case.guard) if case.guard else None):
                self._path(case.body.body, paths)
        return self._join(paths, node)

    def _class(self, node: cst.ClassDef) -> None:
        outer, name = self.scope, node.name.value
        body = Scope(outer.module, outer.syntax, outer.qualified(name), parent=outer)
        body.bases = [base.value for base in node.bases]
        Statements(body, self.place).run(node.body.body)
        outer.functions += body.functions
        outer.module.classes[body.name] = body
        outer.bind(name, Term("class", (), node, self.place, text=body.name))

    def _import(self, node: cst.Import | cst.ImportFrom) -> None:
        package = ""
        if isinstance(node, cst.ImportFrom):
            named = dotted(node.module) if node.module else ""
            package = self.scope.module.absolute(named, len(node.relative))
        if isinstance(node.names, cst.ImportStar):
            self._import_all("numpy" if package == "pylab" else package, node)
            self.make("import", (), node, text=package)
            return
        for alias in node.names:
            path = f"{package}.{dotted(alias.name)}".lstrip(".")
            self.make("import", (), node, text=path)
            if alias.asname:
                name = dotted(alias.asname.name)
            elif isinstance(node, cst.ImportFrom):
                name = dotted(alias.name)
            else:
                name = path = path.partition(".")[0]
            self.scope.bind(name, self.imported(path, alias))

    def _import_all(self, package: str, node: cst.CSTNode) -> None:
        """Other names wait until they are used, but an exact ``cos`` hides an earlier one."""
        self.scope.module.star_imports.append(package)
        is_exact = package in EXACT_LIBRARIES
        for name in ELEMENTARY_SPELLINGS if is_exact or package in ("numpy", "math") else ():
            hidden = self.scope.variables.get(name)
            if is_exact or (hidden and hidden.text.startswith(EXACT_LIBRARIES)):
                self.scope.bind(name, self.imported(f"{package}.{name}", node))


_EXITS = ("Return", "Raise", "Break", "Continue")
# A reader gives ``False`` if control cannot go on after its statement.
_READERS: dict[str, Callable[[Statements, Any], bool | None]] = {
    "SimpleStatementLine": Statements._line,
    "Expr": Statements._expression,
    "Assign": Statements._assign,
    "AugAssign": Statements._update,
    "AnnAssign": Statements._declare,
    "Return": Statements._return,
    "Assert": Statements._assert,
    "If": Statements._if,
    "With": Statements._with,
    "Match": Statements._match,
    "FunctionDef": Statements._function,
    "ClassDef": Statements._class,
    **dict.fromkeys(("For", "While"), Statements._loop),
    **dict.fromkeys(("Try", "TryStar"), Statements._try),
    **dict.fromkeys(("Import", "ImportFrom"), Statements._import),
}


def _assigned_in(node: cst.CSTNode) -> Iterator[str]:
    """Yield the names that the statements below a node assign."""
    kind = type(node).__name__
    if kind in ("Name", "Attribute"):
        yield dotted(node)
    elif kind in ("Element", "StarredElement"):
        yield from _assigned_in(node.value)  # type: ignore[attr-defined]
    elif kind not in ("FunctionDef", "ClassDef"):
        for name in ("targets", "target", "elements", *BLOCKS):
            if block := getattr(node, name, None):
                for child in block if isinstance(block, list | tuple) else [block]:
                    yield from _assigned_in(child)


def _captured_by(pattern: cst.CSTNode) -> Iterator[str]:
    if isinstance(pattern, cst.MatchAs | cst.MatchStar) and pattern.name:
        yield pattern.name.value
    for child in pattern.children:
        yield from _captured_by(child)
