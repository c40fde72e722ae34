"""What every reader and writer of files shares: decoding, newlines and atomic writes."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qnumcheck.core.errors import InputError, LimitError, UsageError

MAX_FILE_BYTES = 100_000_000


def decode(content: bytes, name: str, declared: str | None = None) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, or the encoding that a file declares, without the mark.

    A byte that is no character stays in the text as a surrogate escape, as in ``os.fsdecode``.
    """
    encoding = declared or json.detect_encoding(content)
    try:
        return content.decode(encoding, "surrogateescape")
    except (LookupError, ValueError):
        raise InputError(f"cannot be decoded as {encoding}", name) from None


def with_line_feeds(text: str) -> str:
    """End every line with a line feed alone."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str], name: str | None = None) -> str:
    """Return a file's text with line feeds. Messages call the file ``name``, or by its path."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected the path of a file, not {type(path).__name__}")
    name, content = name or os.fspath(path), bytearray()
    try:
        with Path(path).open("rb") as file:
            while len(content) <= MAX_FILE_BYTES and (block := file.read(1 << 16)):
                content += block
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be read: {cause}", name) from None
    if len(content) > MAX_FILE_BYTES:
        raise LimitError(f"{name}: past the limit of {MAX_FILE_BYTES:,} bytes")
    return with_line_feeds(decode(bytes(content), name))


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


def check_writable(name: str | os.PathLike[str]) -> None:
    """Refuse, before a long job, a file that ``write_text`` could not write. Nothing changes."""
    from tempfile import TemporaryFile

    path = Path(os.path.realpath(name))
    with writing(name):
        if os.fspath(name).endswith(("/", os.sep)) or path.is_dir():
            raise UsageError(f"cannot write {name or '.'}: it is a folder; name a file")
        if path.is_file():
            path.open("ab").close()
        if path.is_file() or not path.exists():
            TemporaryFile(dir=path.parent).close()


def write_text(name: str | os.PathLike[str], text: str) -> None:
    """Write a report atomically, in UTF-8. A failure is a ``UsageError``."""
    with writing(name):
        write_atomically(Path(name), text.encode())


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
