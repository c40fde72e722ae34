"""The files of a project, and which of them an import means."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import eq

from qnumcheck.lint.reading.notebooks import read_source
from qnumcheck.lint.reading.sources import Source


@dataclass(frozen=True)
class File:
    """``key`` is its path from the folder above its project, and ``name`` as messages show it."""

    key: str
    name: str
    content: bytes
    package: str = ""

    def source(self) -> Source:
        return read_source(self.content, self.name)

    @cached_property
    def folder(self) -> str:
        return self.key.rpartition("/")[0]

    @cached_property
    def module_names(self) -> list[str]:
        """Each name that an import may give it, from any folder above its package."""
        *parents, name = self.key.split("/")
        if not name.endswith(".py"):
            return []
        own = [] if name == "__init__.py" else [name.removesuffix(".py")]
        words = [*filter(None, self.package.split(".")), *own]
        folders = [*parents, *own][: -len(words)]
        return [".".join(folders[start:] + words) for start in range(len(folders) + 1)]


class ModuleIndex:
    """Finds a project's modules by their dotted names."""

    def __init__(self, files: Iterable[File]) -> None:
        self._files = defaultdict(list)
        for file in files:
            for name in file.module_names:
                self._files[name].append(file)

    def find(self, name: str, user: File) -> File | None:
        """Return the module of this name that lies nearest to a file, unless two are as near."""
        files = self._files.get(name, [])
        if name in sys.stdlib_module_names:  # Only a script's neighbour hides such a module.
            beside = f"{user.folder}/{name}.py"
            files = [file for file in files if file.key == beside and not user.package]
        if len(files) < 2:
            return files[0] if files else None
        first, second, *_ = sorted(files, key=lambda file: _distance(file, user))
        return first if _distance(first, user) < _distance(second, user) else None


def _distance(file: File, user: File) -> tuple[int, int]:
    """A package lies half a step nearer than a module beside it, which it hides."""
    folders = file.folder.split("/")
    shared = sum(takewhile(bool, map(eq, folders, user.folder.split("/"))))
    return -shared, 2 * len(folders) - 3 * file.key.endswith("/__init__.py")
