"""Text files, however they were saved."""

import os
from pathlib import Path

from qnumcheck.core.errors import InputError, LimitError, UsageError
from qnumcheck.core.files import split_mark

MAX_FILE_BYTES = 100_000_000


def read_text(path: str | os.PathLike[str]) -> str:
    """Read UTF-8, UTF-16 or UTF-32; failing those, an 8-bit code page as Latin-1."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"expected the path of a file, not {type(path).__name__}")
    try:
        with Path(path).open("rb") as file:
            data = bytearray()
            while len(data) <= MAX_FILE_BYTES and (block := file.read(1 << 16)):
                data += block
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"cannot be read: {cause}", os.fspath(path)) from None
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(f"{os.fspath(path)}: past the limit of {MAX_FILE_BYTES:,} bytes")
    mark, encoding = split_mark(bytes(data[:4]))
    del data[: len(mark)]
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding in ("", "utf-8"):
            return data.decode("latin-1")
        raise InputError(f"broken {encoding}: {error.reason}", os.fspath(path)) from None


def with_plain_lines(text: str) -> str:
    """Drop a byte-order mark and a DOS end-of-file mark, and end every line with a line feed."""
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
