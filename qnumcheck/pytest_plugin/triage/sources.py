"""Imports files as a patch would leave them, without writing any."""

import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec
from os.path import realpath
from pathlib import Path
from types import ModuleType

from qnumcheck.core.loading import UncachedLoader

#: A file's real path, and its content before and after a patch.
PatchedSource = tuple[str, bytes, bytes]


class PatchedImports:
    """A finder for ``sys.meta_path``."""

    def __init__(self, sources: Iterable[PatchedSource]) -> None:
        self._contents = {path: (before, after) for path, before, after in sources}
        self._names = {
            x for path in map(Path, self._contents) for x in (path.stem, path.parent.name)
        }

    def line_before(self, file: str, line: int) -> int:
        """Return a line's old number. A patch of products adds lines only among the imports."""
        before, after = self._contents.get(realpath(file), (b"", b""))
        return line - len(after.splitlines()) + len(before.splitlines())

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.rpartition(".")[2] not in self._names:
            return None
        others = (x for x in sys.meta_path if x is not self)
        spec = next(filter(None, (x.find_spec(name, path) for x in others)), None)
        if not (spec and spec.origin and (found := self._contents.get(realpath(spec.origin)))):
            return None
        spec.loader = _PatchedLoader(name, spec.origin, found[1])
        return spec


class _PatchedLoader(UncachedLoader):
    def __init__(self, name: str, path: str, content: bytes) -> None:
        super().__init__(name, path)
        self._content = content

    def get_data(self, path: str) -> bytes:
        return self._content if path == self.path else super().get_data(path)
