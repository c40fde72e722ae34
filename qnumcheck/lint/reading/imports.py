"""Following imports between the files of a project, and noting what was read on the way."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from qnumcheck.core.errors import InputError
from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.facts import X64, ProjectFacts
from qnumcheck.lint.reading.files import File, ModuleIndex
from qnumcheck.lint.reading.module import Module
from qnumcheck.lint.reading.operations import library_of, operation
from qnumcheck.lint.reading.outline import Outline, Piece
from qnumcheck.lint.reading.parsing import outline_of, tree_of
from qnumcheck.lint.reading.sources import Source
from qnumcheck.lint.terms import Term

_LONGEST_CHAIN = 20
_MOST_KEPT = 1000
# Noted where a cycle cut the reading short. Its result depends on where the cycle was entered.
_CYCLE = "import cycle"
_STAR = re.compile(r"import[\s\\]*\*")


class Importer:
    """Reads each imported module once for all the files that use it.

    What a file's findings rest on is noted as the name of each module that was looked for, and
    as ``file#3`` for the fourth function of a file.
    """

    def __init__(self, files: Iterable[File], answers: Mapping[str, int]) -> None:
        self.project = ProjectFacts(answers)
        self._index = ModuleIndex(files)
        self._outlines: dict[str, tuple[Source, Outline] | None] = {}
        self._modules: dict[str, tuple[Module | None, set[str]]] = {}
        self._trees: dict[Piece, cst.Module] = {}
        self._loading: list[str] = []
        self._notes: list[set[str]] = [set()]

    def learn(self, answers: Mapping[str, int]) -> None:
        """Go on with other facts. What was parsed is kept, and what was worked out is not."""
        self.project, self._modules = ProjectFacts(answers), {}

    def open(self, file: File) -> Module:
        """Start on a file to lint, with nothing noted yet. Raises ``InputError``."""
        if len(self._outlines) > _MOST_KEPT:
            self._outlines, self._modules, self._trees = {}, {}, {}
            gc.collect()
        self._modules = {k: kept for k, kept in self._modules.items() if _CYCLE not in kept[1]}
        self._notes, self.project.asked = [set()], {}
        outlined = self._outlines[file.key] = self._outlines.get(file.key) or _outlined(file)
        return Module(file, *outlined, self)

    def tree(self, piece: Piece, module: Module) -> cst.Module:
        """Parse a piece, and keep the tree if an import has needed it or is likely to."""
        tree = self._trees.get(piece) or tree_of(piece.text, module.source)
        if module.is_imported or piece is module.outline.skeleton:
            self._trees[piece] = tree
        return tree

    @property
    def reads(self) -> list[str]:
        """What has been noted for the open file."""
        return sorted(self._notes[0] - {_CYCLE})

    def note(self, reads: Iterable[str]) -> None:
        self._notes[-1].update(reads)

    @contextmanager
    def noting(self) -> Iterator[set[str]]:
        """Collect what a block reads, to be noted again whenever its result is used again."""
        self._notes.append(set())
        try:
            yield self._notes[-1]
        finally:
            self.note(self._notes.pop())

    def resolve(self, path: str, user: File, seen: set[str] | None = None) -> Term | None:
        """Return the value that a dotted path has in the project, through any re-exports."""
        seen = set() if seen is None else seen
        package, _, name = path.rpartition(".")
        if not package or library_of(path) or path in seen:
            return None
        seen.add(path)
        self._notes[-1].add(package)
        file = self._index.find(package, user)
        module = file and self._module(file, name)
        if not module:
            return None
        value = module.top.variables.get(name) or self.starred(module, name, seen)
        if value is None or value.op in ("function", "class"):
            return value
        if value.op == "global":
            return self.resolve(value.text, module.file, seen) or value
        if name in module.outline.shared_names:
            return None
        if value.op not in ("literal", "unknown"):
            self.project.ask(X64)  # The value's precision may be worked out already.
        return value

    def starred(self, module: Module, name: str, seen: set[str]) -> Term | None:
        """Return what a module's ``import *`` statements give for a name."""
        for package in () if name.startswith("_") else reversed(module.star_imports):
            if not library_of(package):
                if value := self.resolve(f"{package}.{name}", module.file, seen):
                    return value
            elif operation(name) or name in ("pi", "e", "tau", "linalg", "testing"):
                return module.imported(f"{package}.{name}")
        return None

    def _module(self, file: File, wanted: str) -> Module | None:
        """Return a module, unless it cannot be read or cannot have the wanted name."""
        if file.key not in self._outlines:
            self._outlines[file.key] = None
            with suppress(InputError):  # It is reported where it is linted itself.
                self._outlines[file.key] = _outlined(file)
        if not (outlined := self._outlines[file.key]):
            return None
        skeleton = outlined[1].skeleton.text
        if wanted not in skeleton and not _STAR.search(skeleton):
            return None
        if file.key not in self._modules:
            if file.key in self._loading or len(self._loading) > _LONGEST_CHAIN:
                self.note([_CYCLE])
                return None
            self._modules[file.key] = self._load(file, *outlined)
        module, reads = self._modules[file.key]
        self.note(reads)
        return module

    def _load(self, file: File, source: Source, outline: Outline) -> tuple[Module | None, set[str]]:
        self._loading.append(file.key)
        try:
            with self.noting() as reads:
                return Module(file, source, outline, self, is_imported=True), reads
        except InputError:
            return None, reads
        finally:
            self._loading.pop()


def _outlined(file: File) -> tuple[Source, Outline]:
    source = file.source()
    return source, outline_of(source)
