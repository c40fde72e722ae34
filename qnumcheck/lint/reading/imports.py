"""Following imports between the files of a project, and noting what was read on the way."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from qnumcheck.core.errors import InputError
from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.facts import X64, ProjectFacts
from qnumcheck.lint.reading.files import File, ModuleIndex
from qnumcheck.lint.reading.module import Module
from qnumcheck.lint.reading.operations import library_of, operation
from qnumcheck.lint.reading.outline import Outline, Piece
from qnumcheck.lint.reading.parsing import outline_of, tree_of
from qnumcheck.lint.reading.reads import Reads, name_read
from qnumcheck.lint.reading.sources import Source
from qnumcheck.lint.terms import Term

T = TypeVar("T")

_LONGEST_CHAIN = 20
_MOST_KEPT = 1000
_STAR = re.compile(r"import[\s\\]*\*")


class Importer:
    """Reads each imported module once for all the files that use it.

    ``packed`` holds the outlines that an earlier run has made.
    """

    def __init__(
        self, files: Iterable[File], answers: Mapping[str, int], packed: Mapping[str, bytes]
    ) -> None:
        self.project = ProjectFacts(answers)
        # Where reads are noted now: those of the open file, or of a result that will be kept.
        self.reads = Reads()
        self._index = ModuleIndex(files)
        self._packed = packed
        self._outlines: dict[str, tuple[Source, Outline] | None] = {}
        # Modules by their files, and values by their paths and the folders that ask for them.
        self._kept: dict[object, tuple[Any, Reads]] = {}
        self._trees: dict[Piece, cst.Module] = {}
        self._loading: list[str] = []

    def learn(self, answers: Mapping[str, int]) -> None:
        """Go on with other facts. What was parsed is kept, and what was worked out is not."""
        self.project, self._kept = ProjectFacts(answers), {}

    def open(self, file: File) -> Module:
        """Start on a file to lint, with nothing noted yet. Raises ``InputError``."""
        if len(self._outlines) > _MOST_KEPT:  # The collector is off while files are analysed.
            self._outlines, self._kept, self._trees = {}, {}, {}
            gc.collect()
        if self.reads.met_cycle:
            self._kept = {key: kept for key, kept in self._kept.items() if not kept[1].met_cycle}
        self.reads, self.project.asked = Reads(), {}
        outlined = self._outlines[file.key] = self._outlines.get(file.key) or self._outlined(file)
        return Module(file, *outlined, self)

    def tree(self, piece: Piece, module: Module) -> cst.Module:
        """Parse a piece, and keep the tree if an import has needed it or is likely to."""
        tree = self._trees.get(piece) or tree_of(piece.text, module.source)
        if module.is_imported or piece is module.outline.skeleton:
            self._trees[piece] = tree
        return tree

    def once(self, known: dict[Any, Any], key: object, work: Callable[[], T], meanwhile: T) -> T:
        """Keep a result with what it read. Work that leads back to itself gets ``meanwhile``."""
        if key not in known:
            known[key] = meanwhile, Reads()
            known[key] = self._noting(work)
        result: T = known[key][0]
        self.reads.link(known[key][1])
        return result

    def resolve(self, path: str, user: File) -> Term | None:
        """Return the value that a dotted path has in the project, through any re-exports."""
        key = path, user.folder
        kept = self._kept.get(key) or self._noting(lambda: self._resolve(path, user, set()))
        value: Term | None = kept[0]
        if not kept[1].met_cycle:
            self._kept[key] = kept
        self.reads.link(kept[1])
        if value and value.op not in ("function", "class", "global", "literal", "unknown"):
            self.project.ask(X64)  # The value's precision may be worked out already.
        return value

    def starred(self, module: Module, name: str, seen: set[str] | None = None) -> Term | None:
        """Return what a module's ``import *`` statements give for a name."""
        for package in reversed(module.star_imports):
            path = f"{package}.{name}"
            if library_of(package):
                if operation(name) or name in ("pi", "e", "tau", "linalg", "testing"):
                    return module.imported(path)
            elif self._is_exported(package, name, module.file) and (
                value := self._resolve(path, module.file, seen)
                if seen
                else self.resolve(path, module.file)
            ):
                return value
        return None

    def _is_exported(self, package: str, name: str, user: File) -> bool:
        self.reads.words.add(package)
        file = self._index.find(package, user)
        if not (outlined := file and self._searched(file, name)):
            return False
        exports = outlined[1].exports
        return not name.startswith("_") if exports is None else name in exports

    def _noting(self, work: Callable[[], T]) -> tuple[T, Reads]:
        outer, self.reads = self.reads, Reads()
        try:
            return work(), self.reads
        finally:
            outer.link(self.reads)
            self.reads = outer

    def _resolve(self, path: str, user: File, seen: set[str]) -> Term | None:
        package, _, name = path.rpartition(".")
        if not package or library_of(path) or path in seen:
            return None
        seen.add(path)
        self.reads.words.add(package)
        file = self._index.find(package, user)
        module = file and self._module(file, name)
        if not module:
            return None
        value = module.scope.variables.get(name) or self.starred(module, name, seen)
        if value is None or value.op in ("function", "class"):
            return value
        if value.op == "global":
            return self._resolve(value.text, module.file, seen) or value
        return None if name in module.outline.shared_names else value

    def _searched(self, file: File, wanted: str) -> tuple[Source, Outline] | None:
        """Return a file in which a name is looked for, unless it cannot be read."""
        self.reads.words.add(name_read(file.key, wanted))
        if file.key not in self._outlines:
            self._outlines[file.key] = None
            with suppress(InputError):  # It is reported where it is linted itself.
                self._outlines[file.key] = self._outlined(file)
        return self._outlines[file.key]

    def _module(self, file: File, wanted: str) -> Module | None:
        """Return a module, unless it cannot be read or cannot have the wanted name."""
        if not (outlined := self._searched(file, wanted)):
            return None
        skeleton = outlined[1].skeleton.text
        if wanted not in skeleton and not _STAR.search(skeleton):
            return None
        if file.key not in self._kept:
            if file.key in self._loading or len(self._loading) > _LONGEST_CHAIN:
                self.reads.met_cycle = True
                return None
            self._kept[file.key] = self._noting(lambda: self._load(file, *outlined))
        module: Module | None = self._kept[file.key][0]
        self.reads.link(self._kept[file.key][1])
        return module

    def _load(self, file: File, source: Source, outline: Outline) -> Module | None:
        self._loading.append(file.key)
        try:
            return Module(file, source, outline, self, is_imported=True)
        except InputError:
            return None
        finally:
            self._loading.pop()

    def _outlined(self, file: File) -> tuple[Source, Outline]:
        source, packed = file.source(), self._packed.get(file.key)
        return source, Outline.unpacked(packed) if packed else outline_of(source)
