"""What is known about a project's files, kept between runs in the user's cache folder."""

import hashlib
import inspect
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path
from typing import Any, Self

from qnumcheck.core.errors import InputError
from qnumcheck.core.files import write_atomically
from qnumcheck.lint.findings import Finding
from qnumcheck.lint.reading.files import File
from qnumcheck.lint.reading.outline import Outline
from qnumcheck.lint.reading.parsing import on_deep_stack, outline_of
from qnumcheck.lint.reading.sources import Edit
from qnumcheck.lint.rule import Rule
from qnumcheck.user_cache import cache_folder

_KEPT_SECONDS = 30 * 24 * 3600


def digest(content: bytes, size: int = 16) -> str:
    return hashlib.blake2b(content, digest_size=size).hexdigest()


def digests(outline: Outline) -> list[str]:
    return [digest(part.encode(errors="surrogatepass"), 8) for part in outline.parts()]


@dataclass
class Record:
    """One analysis of a file, as plain data."""

    codes: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)
    summary: tuple[list[str], dict[str, dict[str, int]]] = field(default_factory=lambda: ([], {}))
    # The digests of what other files can read of it.
    parts: list[str] = field(default_factory=list)
    # What it rests on: the modules and functions that it read, and the project's answers.
    reads: list[str] = field(default_factory=list)
    asked: dict[str, int] = field(default_factory=dict)
    # Why it cannot be read: the cause, the cell if any, the line and the column.
    error: tuple[str, str, int | None, int | None] | None = None

    @classmethod
    def of_error(cls, error: InputError, name: str) -> Self:
        return cls(error=(error.cause, error.source.removeprefix(name), error.line, error.column))

    def outcome(self, name: str) -> list[Finding] | InputError:
        """Return the result, for the name that the file is shown under now."""
        if self.error:
            cause, cell, line, column = self.error
            return InputError(cause, name + cell, line, column)
        return [_restored(stored, name) for stored in self.findings]


class Cache:
    """The records of one project's files, and the project's facts as they were last known.

    A cache that is missing, damaged, stale or read-only costs time and nothing else.
    """

    def __init__(self, root: Path | None, rules: Sequence[Rule], enabled: bool = True) -> None:
        self.root = root
        self.records: dict[str, Record] = {}
        self.answers: dict[str, int] = {}
        # For each file, what identifies its content, and then its names as a module.
        self._files: dict[str, list[str]] = {}
        name = root and enabled and f"lint-{digest(os.fsencode(root))}"
        self._path = cache_folder() / name if name else None
        self._rules = rules
        self._stored = b""
        if self._path:
            with suppress(OSError):
                seal, _, body = self._path.read_bytes().partition(b"\n")
                if seal == self._seal(body):
                    self._files, self.answers, records = json.loads(body)
                    self.records = {key: Record(**record) for key, record in records.items()}
                    self._stored = body

    def refresh(self, files: Sequence[File]) -> None:
        """Forget the files that have changed, and those that read something which has."""
        now = {file.key: file for file in files}
        before = self._files
        self._files = {f.key: [digest(f.content) + f.package, *f.module_names] for f in files}
        changed: set[str] = set()
        for key in before.keys() | now.keys():
            old, new = before.get(key, []), self._files.get(key, [])
            if old != new:
                record = self.records.pop(key, None)
                parts = record.parts if record and old[1:] == new[1:] else []
                changed.update(_differences(parts, now.get(key), old[1:] + new[1:]))
        for key, record in list(self.records.items()):
            if not changed.isdisjoint(record.reads):
                del self.records[key]

    def holds(self, key: str, rules: Sequence[Rule]) -> bool:
        """Tell whether a file's record still stands. With no rules, only its summary is wanted."""
        record = self.records.get(key)
        return (
            record is not None
            and (not rules or bool(record.error) or record.codes == [rule.code for rule in rules])
            and all(self.answers.get(asked, 0) == answer for asked, answer in record.asked.items())
        )

    def save(self) -> None:
        """Keep the records, and drop the caches that have long lain unchanged."""
        if self._path is None:
            return
        body = json.dumps([self._files, self.answers, self.records], default=vars).encode()
        if body == self._stored:
            return
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, self._seal(body) + b"\n" + body)
            self._stored = body
            for other in self._path.parent.glob("lint-" + "[0-9a-f]" * 32):
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    other.unlink()

    def _seal(self, body: bytes) -> bytes:
        checks = (inspect.unwrap(rule.check) for rule in self._rules)
        version = _version(frozenset(check.__code__.co_filename for check in checks))
        return digest(version + body).encode()


def _differences(old: list[str], file: File | None, names: list[str]) -> Iterator[str]:
    """Yield what has changed in a file, in the words of ``Record.reads``."""
    new: list[str] = []
    if old and file:
        with suppress(InputError):
            new = on_deep_stack(lambda: digests(outline_of(file.source())))
    if not (file and new and new[0] == old[0]):
        yield from names  # Whoever read one of its functions has looked for the module too.
        return
    pairs = enumerate(zip_longest(old[1:], new[1:]))
    yield from (f"{file.key}#{index}" for index, (was, now) in pairs if was != now)


def _restored(stored: dict[str, Any], path: str) -> Finding:
    """Undo what JSON does to tuples."""
    fix = tuple(Edit(tuple(start), tuple(end), text) for start, end, text in stored["fix"])
    tuples = {name: tuple(stored[name]) for name in ("excerpt", "in_json")}
    return Finding(**{**stored, **tuples, "path": path, "fix": fix})


@cache
def _version(rule_files: frozenset[str]) -> bytes:
    """Identify the linter by its own files, so that any upgrade or edit starts afresh."""
    own = Path(__file__).parents[1]
    shared = (own.parent / "core").glob("*.py")  # Messages, fixes and formats come from there.
    parser = getattr(find_spec("libcst"), "origin", "")
    files = sorted({*own.rglob("*.py"), *shared, *map(Path, (*rule_files, parser))})
    stamps = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()
    ]
    return repr((sys.version, stamps)).encode()
