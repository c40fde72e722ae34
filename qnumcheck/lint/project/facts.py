"""Facts that need the whole project: its switches, and how far derivatives reach in it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from qnumcheck.core.errors import Error, InputError
from qnumcheck.core.files import read_text
from qnumcheck.lint.analysis.derivatives import Edge, edges_from
from qnumcheck.lint.analysis.switches import MATMUL, X64, switches_in_text
from qnumcheck.lint.project import file_summary
from qnumcheck.lint.project.workers import spread
from qnumcheck.lint.reading.module import Module, ProjectFacts
from qnumcheck.lint.reading.notebooks import read_source
from qnumcheck.lint.reading.parsing import guarded, screen
from qnumcheck.lint.reading.sources import Source

# Files in a project's top folder that set the environment of its programs.
_ENVIRONMENT_FILES = (
    *(".env", ".envrc", "Dockerfile", "Makefile", "environment.yml", "pixi.toml"),
    *("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "*.sh"),
)
_HIGHEST_ORDER = 2
# An alias of a module's own member would otherwise lead on to ever longer names.
_LONGEST_NAME = 12


@dataclass(frozen=True)
class File:
    """A file of a project, and the answers about it that are cached."""

    path: Path
    name: str
    content: bytes
    package: str
    known: dict[str, Any]

    def source(self) -> Source:
        return read_source(self.content, self.name)


class Project:
    """A file that cannot be read tells its project nothing; it is reported where it is linted."""

    def __init__(self, root: Path, files: Mapping[Path, File]) -> None:
        self._root = root
        self._files = files
        self._modules: dict[Path, Module] = {}
        for file in files.values():
            if "summary" not in file.known and not file_summary.may_have_facts(file.content):
                file.known["summary"] = file_summary.nothing()
        self._ask("summary", _summary)

    def facts(self, path: Path) -> ProjectFacts:
        lowers = self._files[path].known["summary"]["lowers_precision"]
        return ProjectFacts(
            x64=X64 in self._switches,
            matmul_default=MATMUL in self._switches,
            quantum_products=self._quantum_products if lowers else (),
            orders=dict(sorted(self._orders.get(path, {}).items())),
        )

    def _ask(self, key: str, question: Callable[[File], object]) -> None:
        """Put a question to each file whose answer is not yet known."""
        pending = [file for file in self._files.values() if key not in file.known]
        size = sum(len(file.content) for file in pending)
        for file, answer in zip(pending, spread(question, pending, size), strict=True):
            file.known[key] = answer

    @cached_property
    def _switches(self) -> set[str]:
        found = {
            name for file in self._files.values() for name in file.known["summary"]["switches"]
        }
        for pattern in _ENVIRONMENT_FILES:
            for path in self._root.glob(pattern):
                with suppress(OSError, Error):
                    found |= switches_in_text(read_text(path) if path.is_file() else "")
        return found

    @cached_property
    def _quantum_products(self) -> tuple[str, ...]:
        x64 = X64 in self._switches
        key = f"products, x64 {x64}"
        self._ask(key, partial(_products, x64=x64))
        return tuple(sorted({name for file in self._files.values() for name in file.known[key]}))

    @cached_property
    def _orders(self) -> dict[Path, dict[str, int]]:
        """Follow calls outward from each transform, keeping the highest order at each function."""
        orders: dict[Path, dict[str, int]] = defaultdict(dict)
        pending = [
            (file, target, derivatives)
            for file in self._files.values()
            for target, derivatives in file.known["summary"]["roots"]
        ]
        while pending:
            user, target, order = pending.pop()
            order = min(order, _HIGHEST_ORDER)
            for file, name in self._resolve(user, target):
                if order > orders[file.path].get(name, 0):
                    orders[file.path][name] = order
                    pending += [(file, to, order + more) for to, more in self._edges(file, name)]
        self._modules.clear()
        return orders

    def _resolve(self, user: File, target: str) -> Iterator[tuple[File, str]]:
        """Yield the file and the name in it that a target means, if the project has it."""
        words = target.split(".")
        if len(words) > _LONGEST_NAME:
            return
        if target.startswith(":"):
            yield user, target[1:]
            return
        for cut in range(len(words) - 1, 0, -1):
            if files := self._importable.get(".".join(words[:cut])):
                nearest = max(files, key=lambda f: len(os.path.commonpath([f.path, user.path])))
                yield nearest, ".".join(words[cut:])
                return

    @cached_property
    def _importable(self) -> dict[str, list[File]]:
        """Each file by every name that an import may give it, from any folder above its package."""
        found = defaultdict(list)
        for path, file in self._files.items():
            if path.suffix == ".py":
                own = () if path.stem == "__init__" else (path.stem,)
                name = ".".join(filter(None, (file.package, *own)))
                found[name].append(file)
                for folder in path.parents[len(name.split(".")) - len(own) :]:
                    if folder.is_relative_to(self._root):
                        name = f"{folder.name}.{name}"
                        found[name].append(file)
        return found

    def _edges(self, file: File, name: str) -> list[Edge]:
        known: dict[str, list[Edge]] = file.known.setdefault("edges", {})
        if name not in known:
            known[name] = []
            with suppress(InputError):
                source = file.source()
                known[name] = guarded(source, lambda: sorted(edges_from(self._module(file), name)))
        return known[name]

    def _module(self, file: File) -> Module:
        if file.path not in self._modules:
            source = file.source()
            outline = screen(source, [()])  # A need of no words is always met.
            assert outline
            self._modules[file.path] = Module(
                source.code, outline, file.package, ProjectFacts(), file_summary.HELPER_DEPTH
            )
        return self._modules[file.path]


def _summary(file: File) -> file_summary.FileSummary:
    try:
        return file_summary.summarise(file.source(), file.package)
    except InputError:
        return file_summary.nothing()


def _products(file: File, x64: bool) -> list[str]:
    try:
        return file_summary.quantum_products(file.source(), file.package, x64)
    except InputError:
        return []
