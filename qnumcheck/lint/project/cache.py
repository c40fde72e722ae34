"""What is known about unchanged files, kept between runs in the user's cache folder."""

import hashlib
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import libcst

from qnumcheck.core.files import write_atomically
from qnumcheck.lint.rule import Rule
from qnumcheck.user_cache import cache_folder

_KEPT_SECONDS = 30 * 24 * 3600


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


class Cache:
    """For each file of one project, answers that hold as long as its content is the same.

    A cache that is missing, damaged, stale or read-only costs time and nothing else.
    """

    def __init__(self, root: Path, rules: Sequence[Rule], enabled: bool) -> None:
        self._file = cache_folder() / f"lint-{digest(os.fsencode(root))}" if enabled else None
        self._version = _version(frozenset(rule.check.__code__.co_filename for rule in rules))
        self._stored = b""
        self._entries: dict[str, dict[str, Any]] = {}
        if self._file:
            with suppress(OSError):
                seal, _, body = self._file.read_bytes().partition(b"\n")
                if seal == self._seal(body):
                    self._entries, self._stored = json.loads(body), body

    def entry(self, path: Path, content: bytes, package: str) -> dict[str, Any]:
        """Return the answers about a file. What is added to them is kept, as JSON."""
        identity = digest(content) + package
        if self._entries.get(str(path), {}).get("identity") != identity:
            self._entries[str(path)] = {"identity": identity}
        return self._entries[str(path)]

    def save(self, paths: Sequence[Path]) -> None:
        """Keep the entries of these files, and drop the caches that have long lain unchanged."""
        kept = {name: self._entries[name] for name in map(str, paths) if name in self._entries}
        body = json.dumps(kept, sort_keys=True).encode()
        if self._file is None or body == self._stored:
            return
        with suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file, self._seal(body) + b"\n" + body)
            self._stored = body
            for other in self._file.parent.glob("lint-" + "[0-9a-f]" * 32):
                if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                    other.unlink()

    def _seal(self, body: bytes) -> bytes:
        return digest(self._version + body).encode()


@cache
def _version(rule_files: frozenset[str]) -> bytes:
    """Identify the linter by its own files, so that any upgrade or edit starts afresh."""
    own = Path(__file__).parents[1]
    shared = (own.parent / "core").glob("*.py")  # Messages, fixes and formats come from there.
    files = sorted({*own.rglob("*.py"), *shared, *map(Path, rule_files), Path(libcst.__file__)})
    stamps = [
        (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()
    ]
    return repr((sys.version, stamps)).encode()
