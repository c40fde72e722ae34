"""What is known about a project's files, kept between runs in the user's cache folder."""

import hashlib
import inspect
import marshal
import os
import sys
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from qnumcheck.core.files import write_atomically
from qnumcheck.lint.project.changes import changed_reads
from qnumcheck.lint.project.records import Record, checksums, codes_of
from qnumcheck.lint.reading.files import File
from qnumcheck.lint.reading.outline import Outline
from qnumcheck.lint.reading.parsing import on_deep_stack, outline_of
from qnumcheck.lint.rule import Rule
from qnumcheck.user_cache import cache_folder

_KEPT_SECONDS = 30 * 24 * 3600


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def packed_outline(file: File) -> bytes:
    """Return nothing where that fails. The file's analysis will then say why."""
    with suppress(Exception):
        return on_deep_stack(lambda: outline_of(file.source()).packed())
    return b""


class Cache:
    """The records of one project's files, and the project's facts as they were last known.

    A cache that is missing, damaged, stale or read-only costs time and nothing else.
    """

    def __init__(self, root: Path | None, rules: Sequence[Rule], enabled: bool = True) -> None:
        self.root = root
        self.records: dict[str, Record] = {}
        self.answers: dict[str, int] = {}
        self.outlines: dict[str, bytes] = {}
        # For each file, what identifies its content, and then its names as a module.
        self._files: dict[str, list[str]] = {}
        name = root and enabled and f"lint-{_digest(os.fsencode(root))}"
        self._path = cache_folder() / name if name else None
        self._rules = rules
        self._stored: object = None
        if self._path:
            with suppress(OSError):
                seal, _, body = self._path.read_bytes().partition(b"\n")
                if seal == self._seal(body):
                    self._files, self.answers, self.outlines, records = marshal.loads(body)
                    self.records = {key: Record(**record) for key, record in records.items()}
                    self._stored = self._state()

    def refresh(self, files: Sequence[File]) -> None:
        """Forget the files that have changed, and those that read something which has."""
        now = {file.key: file for file in files}
        before = self._files
        self._files = {f.key: [_digest(f.content) + f.package, *f.module_names] for f in files}
        changed: set[str] = set()
        for key in before.keys() | now.keys():
            old, new = before.get(key, []), self._files.get(key, [])
            if old != new:
                self.records.pop(key, None)
                outline = self.outlines.pop(key, None)
                is_edited = key in now and old[1:] == new[1:]
                reads = self._changes(now[key], outline) if outline and is_edited else None
                # Whoever read any of the file has looked for the module too.
                changed.update([key], old[1:] + new[1:] if reads is None else reads)
        if sums := set(checksums(changed)):
            for key, record in list(self.records.items()):
                if not sums.isdisjoint(array("I", record.reads)):
                    del self.records[key]

    def holds(self, key: str, rules: Sequence[Rule]) -> bool:
        """Tell whether a file's record still stands. With no rules, only its summary is wanted."""
        record = self.records.get(key)
        return (
            record is not None
            and (not rules or record.codes == codes_of(rules))
            and all(self.answers.get(asked, 0) == answer for asked, answer in record.asked.items())
        )

    def save(self) -> None:
        """Keep the records, and drop the caches that have long lain unchanged."""
        if self._path is None or self._state() == self._stored:
            return
        body = marshal.dumps(self._state())
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._path, self._seal(body) + b"\n" + body)
            self._stored = self._state()
            for other in self._path.parent.glob("lint-" + "[0-9a-f]" * 32):
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    other.unlink()

    def _state(self) -> tuple[dict[str, Any], ...]:
        records = {key: vars(record) for key, record in self.records.items()}
        return self._files, dict(self.answers), dict(self.outlines), records

    def _changes(self, file: File, before: bytes) -> set[str] | None:
        after = self.outlines[file.key] = packed_outline(file)
        if not after:
            return None
        old, new = Outline.unpacked(before), Outline.unpacked(after)
        return on_deep_stack(lambda: changed_reads(file.key, old, new))

    def _seal(self, body: bytes) -> bytes:
        checks = (inspect.unwrap(rule.check) for rule in self._rules)
        version = _version(frozenset(check.__code__.co_filename for check in checks))
        return _digest(version + body).encode()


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
