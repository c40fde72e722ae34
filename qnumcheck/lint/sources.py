"""Python files as bytes: decoding them, and patching them without touching any other byte."""

import re
import tokenize
from collections.abc import Iterable
from functools import cached_property

from qnumcheck.core.errors import InputError
from qnumcheck.core.files import split_mark
from qnumcheck.lint.edits import Edit
from qnumcheck.lint.reading.scopes import Position

MAX_BYTES = 64_000_000

NEWLINE = re.compile(r"\r\n|\r|\n")
# Python starts the indentation anew after a form feed, and libcst loses count of it.
_LINE_START = re.compile(r"(?:\r\n|\r|\n)(?:[ \t\f]*\f)?")


def decode(content: bytes, name: str, encoding: str = "utf-8") -> str:
    """Decode a file by its byte order mark, or else as told."""
    mark, marked = split_mark(content)
    content, encoding = content[len(mark) :], marked or encoding
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{content[error.start]:02x} is not {encoding}; save the file as UTF-8"
        raise InputError(cause, name, line) from None
    except (LookupError, ValueError):
        raise InputError(f"cannot be decoded as {encoding}", name) from None


class Source:
    """A file's content, and its ``code``: the Python to analyse, with plain newlines."""

    def __init__(self, content: bytes, name: str) -> None:
        if len(content) > MAX_BYTES:
            raise InputError(f"is larger than {MAX_BYTES // 10**6} MB; exclude it", name)
        self.content = content
        self.name = name
        self._mark, marked = split_mark(content)
        self._encoding = marked or self._declared_encoding()
        self.text = decode(content, name, self._encoding)
        if "\0" in self.text:
            line = self.text.count("\n", 0, self.text.index("\0")) + 1
            raise InputError("has a NUL byte: it is binary, or UTF-16 without a mark", name, line)

    @cached_property
    def code(self) -> str:
        if "\r" in self.text or "\f" in self.text:
            return _LINE_START.sub("\n", "\n" + self.text)[1:]
        return self.text

    def locate(self, line: int) -> tuple[int | None, int]:
        """Return the cell and the line that a line of the code is shown as."""
        return None, line

    def error(self, cause: str, line: int | None, column: int | None = None) -> InputError:
        cell, line = self.locate(line) if line else (None, None)
        return InputError(cause, self.name + (f":cell {cell}" if cell else ""), line, column)

    def patched(self, edits: Iterable[Edit]) -> bytes:
        """Return the content with edits that do not overlap applied."""
        if self._encode(self.text) != self.content:
            return self.content  # The encoding has several forms for a character.
        pieces: list[str] = []
        done = 0
        for edit in sorted(edits):
            start, end = self._span(edit)
            pieces += self.text[done:start], self._spelt(edit.text)
            done = end
        return self._encode("".join(pieces) + self.text[done:])

    def _encode(self, text: str) -> bytes:
        return self._mark + text.encode(self._encoding)

    def _span(self, edit: Edit) -> tuple[int, int]:
        return self._offset(edit.start), self._offset(edit.end)

    def _offset(self, position: Position) -> int:
        line, column = position
        return self._starts[line - 1] + column if line <= len(self._starts) else len(self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return [found.end() - 1 for found in _LINE_START.finditer("\n" + self.text)]

    def _spelt(self, code: str) -> str:
        newline = NEWLINE.search(self.text)
        return code.replace("\n", newline[0]) if newline else code

    def _declared_encoding(self) -> str:
        # Only ASCII can declare one, and ``decode`` reports other bytes with their line.
        head = re.sub(rb"[\x80-\xff\0]", b"?", self.content[:1000])
        lines = iter(head.splitlines(keepends=True))
        try:
            return tokenize.detect_encoding(lambda: next(lines, b""))[0]
        except SyntaxError as error:
            raise InputError(error.msg, self.name, 1) from None
