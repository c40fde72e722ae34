"""Changes to the user's files, held in memory. The linter's editor makes and writes them."""

import ast
import linecache
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from qnumcheck.core.errors import InputError, UsageError
from qnumcheck.core.frames import cell_of, is_user_file
from qnumcheck.core.wording import printable
from qnumcheck.lint.fixes import applying
from qnumcheck.lint.reading.sources import Edit, Position, Source


class SourceFile:
    """One version of a Python file, parsed."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content
        self._source = Source(content, name)
        self.lines = self._source.code.split("\n")
        self.tree = ast.parse(self._source.code, name)

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def ancestors(self, node: ast.AST) -> list[ast.AST]:
        """Return a node and those around it, the innermost first."""
        return [node, *(self.ancestors(self.parents[node]) if node in self.parents else ())]

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted path of each name that the file imports."""
        found = {}
        for node in self.tree.body:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found[alias.asname or alias.name] = module + alias.name
        return found

    def imported(self, written: str) -> str:
        """Return the dotted path of a name such as ``jnp.cos``."""
        head, dot, rest = written.partition(".")
        return self.imports.get(head, head) + dot + rest

    def span(self, node: ast.expr | ast.stmt | ast.keyword) -> tuple[Position, Position]:
        def position(line: int, offset: int) -> Position:
            return line, len(self.lines[line - 1].encode()[:offset].decode())

        return position(node.lineno, node.col_offset), position(
            node.end_lineno or 0, node.end_col_offset or 0
        )

    def between(self, start: Position, end: Position) -> str:
        lines = self.lines[start[0] - 1 : end[0]]
        lines[-1] = lines[-1][: end[1]]
        return "\n".join(lines)[start[1] :]

    def text(self, node: ast.expr | ast.stmt) -> str:
        return self.between(*self.span(node))

    def edited(self, edits: Iterable[Edit]) -> "SourceFile":
        return SourceFile(self.name, self._source.patched(edits))

    def importing(self, statements: Iterable[str]) -> "SourceFile":
        """Add imports to a line for the same module, or after those that the file begins with."""
        edits, left = [], sorted(statements)
        for node in self.tree.body:
            if isinstance(node, ast.ImportFrom) and node.lineno == node.end_lineno:
                start = f"from {node.module} import "
                if self.text(node).startswith(start) and not self.text(node).endswith("*"):
                    more = [x.removeprefix(start) for x in left if x.startswith(start)]
                    left = [x for x in left if not x.startswith(start)]
                    names = ", ".join(sorted([*map(ast.unparse, node.names), *more]))
                    edits += [Edit(*self.span(node), start + names)] * bool(more)
        line = 0
        for node in self.tree.body:
            is_docstring = node is self.tree.body[0] and ast.get_docstring(self.tree) is not None
            if is_docstring or isinstance(node, ast.Import | ast.ImportFrom):
                line = node.end_lineno or 0
            else:
                line = line or first_line(node) - 1
                break
        text = "".join(f"{statement}\n" for statement in left)
        return self.edited([*edits, Edit((line + 1, 0), (line + 1, 0), text)])


def first_line(statement: ast.stmt) -> int:
    return min(x.lineno for x in (statement, *getattr(statement, "decorator_list", ())))


_parsed = lru_cache(maxsize=16)(SourceFile)


@dataclass(frozen=True)
class Patch:
    """Files as they were read and as they are now. New imports wait, so that lines keep count."""

    originals: Mapping[str, SourceFile] = field(default_factory=dict)
    files: Mapping[str, SourceFile] = field(default_factory=dict)
    imports: frozenset[tuple[str, str]] = frozenset()

    def file(self, name: str) -> SourceFile | None:
        """Return a file's present version, if it is the user's and can be read."""
        if name in self.files:
            return self.files[name]
        if not (is_user_file(name) and is_user_file(os.path.realpath(name))):
            return None
        try:
            if cell_of(name):
                return _parsed(name, "".join(linecache.getlines(name)).encode())
            return _parsed(name, Path(name).read_bytes())
        except (OSError, ValueError, SyntaxError):
            return None

    def edited(self, file: SourceFile, edits: Iterable[Edit], imports: Iterable[str]) -> "Patch":
        return replace(
            self,
            originals={file.name: file, **self.originals},
            files={**self.files, file.name: file.edited(edits)},
            imports=self.imports | {(file.name, statement) for statement in imports},
        )

    def imports_of(self, name: str) -> list[str]:
        return [statement for file, statement in self.imports if file == name]

    @cached_property
    def changes(self) -> list[applying.Change]:
        return [
            applying.Change(
                Path(os.path.realpath(name)),
                self.originals[name].content,
                file.importing(self.imports_of(name)).content,
                1,
            )
            for name, file in sorted(self.files.items())
        ]

    @property
    def diff(self) -> str:
        """A unified diff for ``git apply``."""
        lines: list[str] = []
        for file, change in zip(sorted(self.files), self.changes, strict=True):
            name = printable(cell_of(file) or _relative(change.path))
            end = "\t" * (" " in name)
            lines += applying.diff(change, (f"a/{name}{end}", f"b/{name}{end}"))
        return "".join(lines)

    @property
    def is_for_git(self) -> bool:
        """Whether the diff quotes each file's own bytes. It is UTF-8, with controls escaped."""
        own = {line for change in self.changes for line in change.before.split(b"\n")}
        lines = (x for x in self.diff.split("\n") if not x.startswith("--- a/"))
        return all(x[1:].encode() in own for x in lines if x.startswith((" ", "-")))

    def write(self) -> None:
        """Write every file, or none if any has changed since it was read."""
        if cell := next(filter(None, map(cell_of, self.files)), None):
            raise UsageError(f"{cell} is no file: make the change of the diff there by hand")
        for change in self.changes:
            if not change.path.is_file() or change.path.read_bytes() != change.before:
                raise InputError("has changed since it was read; repair it anew", str(change.path))
            if not os.access(change.path, os.W_OK):
                raise InputError("cannot be written: it is read-only", str(change.path))
        for change in self.changes:
            if error := applying.write(change):
                raise error


def _relative(path: Path) -> str:
    """Name a file from the working folder, or else from its repository or its own folder."""
    roots = (Path.cwd(), *(x for x in path.parents if (x / ".git").exists()), path.parent)
    return path.relative_to(next(filter(path.is_relative_to, roots))).as_posix()
