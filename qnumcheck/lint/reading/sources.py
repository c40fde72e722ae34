"""Python files as bytes: decoding them, and patching them without touching any other byte."""

import re
import tokenize
from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import NamedTuple

from qnumcheck.core.errors import InputError
from qnumcheck.core.files import decode, with_line_feeds

MAX_BYTES = 64_000_000

NEWLINE = re.compile(r"\r\n|\r|\n")
# Python starts the indentation anew after a form feed, and libcst loses count of it.
_PAGE_BREAK = r"[ \t\f]*\f"
_LINE_START = re.compile(f"(?:{NEWLINE.pattern})(?:{_PAGE_BREAK})?")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_UNICODE = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")

Position = tuple[int, int]


class Edit(NamedTuple):
    """New text for a span. Lines count from 1, and columns from 0."""

    start: Position
    end: Position
    text: str


Fix = tuple[Edit, ...]


class CellError(InputError):
    """One cell of a notebook cannot be read, and the others can."""

    def __init__(
        self, cause: str, path: str, cell: int, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(cause, f"{path}:cell {cell}", line, column)
        self.args = cause, path, cell, line, column
        self.path, self.cell = path, cell


class Source:
    """A file's content, and its ``code``: the Python to analyse, with plain newlines."""

    def __init__(self, content: bytes, name: str) -> None:
        if len(content) > MAX_BYTES:
            raise InputError(f"is larger than {MAX_BYTES // 10**6} MB; exclude it", name)
        self.content = content
        self.name = name
        self.broken_cells: list[CellError] = []
        self._declared = self._declared_encoding()
        self.text = decode(content, name, self._declared)
        is_plain = self.text.isascii() and "\0" not in self.text
        if not is_plain and (found := _NOT_TEXT.search(self.text)):
            byte, encoding = ord(found[0]) & 0xFF, self._declared or "utf-8"
            cause = f"byte 0x{byte:02x} is not {encoding}; save the file as UTF-8"
            line = self.text.count("\n", 0, found.start()) + 1
            raise InputError(cause if byte else "has a NUL byte, so it is not text", name, line)

    @cached_property
    def code(self) -> str:
        code = with_line_feeds(self.text)
        return re.sub(f"(?m)^{_PAGE_BREAK}", "", code) if "\f" in code else code

    def locate(self, line: int) -> tuple[int | None, int]:
        """Return the cell and the line that a line of the code is shown as."""
        return None, line

    def in_json(self, start: Position, end: Position) -> tuple[int, ...]:
        """Return the lines and columns, from 1, at which a notebook's file holds some code."""
        return ()

    def error(self, cause: str, line: int | None, column: int | None = None) -> InputError:
        cell, line = self.locate(line) if line else (None, None)
        if cell:
            return CellError(cause, self.name, cell, line, column)
        return InputError(cause, self.name, line, column)

    def patched(self, edits: Iterable[Edit]) -> bytes:
        """Return the content with edits that do not overlap applied."""
        pieces: list[str] = []
        done = 0
        for edit in sorted(edits):
            start, end = self._span(edit)
            pieces += self.text[done:start], self._spelt(edit.text)
            done = end
        # Save it in the way that gives the unedited text its own bytes back.
        declared = [("", self._declared)] if self._declared else []
        for mark, encoding in declared or product(("", "\ufeff"), _UNICODE):
            if (mark + self.text).encode(encoding) == self.content:
                return "".join([mark, *pieces, self.text[done:]]).encode(encoding)
        return self.content  # The encoding has several forms for a character.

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

    def _declared_encoding(self) -> str | None:
        """Return the encoding that a comment declares, unless it is Python's default."""
        # Only ASCII can declare one, and other bytes are reported later, with their line.
        head = re.sub(rb"[\x80-\xff\0]", b"?", self.content[:1000])
        lines = iter(head.splitlines(keepends=True))
        try:
            encoding = tokenize.detect_encoding(lambda: next(lines, b""))[0]
        except SyntaxError as error:
            raise InputError(error.msg, self.name, 1) from None
        return None if encoding == "utf-8" else encoding
