"""What every reader and writer of files shares: byte order marks, the cache, atomic writes."""

import codecs
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qnumcheck.core.errors import UsageError

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def split_mark(content: bytes) -> tuple[bytes, str]:
    """Return the byte order mark that content starts with and its encoding, or two empties."""
    return next(((m, name) for m, name in _MARKS.items() if content.startswith(m)), (b"", ""))


def cache_folder() -> Path:
    if chosen := os.environ.get("QNUMCHECK_CACHE_DIR"):
        return Path(chosen)
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(base or Path.home() / ".cache") / "qnumcheck"


def cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def writing(name: object) -> Iterator[None]:
    """Turn a failure to write the file that the user calls ``name`` into a ``UsageError``."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {name}: {error.strerror or error}") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Replace the content of ``path``, keeping its mode and any symbolic link to it.

    A crash or a full disk leaves the old content, never half of the new.
    Raises ``OSError`` as an ordinary write would, also for a file that is read-only.
    """
    target = Path(os.path.realpath(path))
    exists = target.exists()
    if exists and not target.is_file():
        target.write_bytes(content)  # A device or a pipe cannot be swapped for another file.
        return
    if exists:
        target.open("ab").close()  # Renaming would succeed where writing is not allowed.
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            if exists:
                shutil.copymode(target, draft)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
