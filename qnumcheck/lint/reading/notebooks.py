"""Jupyter notebooks: the code cells read as one module, and fixes made inside the JSON text."""

import json
import re
from bisect import bisect_right
from functools import cached_property
from typing import Any

from qnumcheck.core.errors import InputError
from qnumcheck.lint.reading.magics import parses, without_magics
from qnumcheck.lint.reading.parsing import on_deep_stack, outline_of
from qnumcheck.lint.reading.sources import NEWLINE, CellError, Edit, Position, Source

_INDENTED = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]+[^\s#]")
_STRING = re.compile(r'"((?:[^"\\]+|\\.)*+)"')
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.S)


class Notebook(Source):
    """Cells count from 1 and include those of text, as in Jupyter's own outline."""

    def __init__(self, content: bytes, name: str) -> None:
        super().__init__(content, name)
        self._cells = _code_cells(self.text, name)
        self._places: list[tuple[int, int]] = []
        lines: list[str] = []
        for number, cell in self._cells.items():
            python = without_magics(NEWLINE.split("".join(cell)))
            # IPython runs a cell that is indented as a whole.
            head = ["if 1:"] if _INDENTED.match("\n".join(python)) else []
            try:
                _require_python("\n".join(head + python), name)
            except InputError as error:
                line = error.line and max(1, error.line - len(head))
                self.broken_cells.append(CellError(error.cause, name, number, line, error.column))
                continue
            self._places += [(number, line) for line in range(1 - len(head), len(python) + 1)]
            lines += head + python
        self.code = "\n".join(lines)

    def locate(self, line: int) -> tuple[int | None, int]:
        return self._places[min(line, len(self._places)) - 1]

    def in_json(self, start: Position, end: Position) -> tuple[int, ...]:
        place: list[int] = []
        for offset in self._span(Edit(start, end, "")):
            line = bisect_right(self._starts, offset)
            place += line, offset - self._starts[line - 1] + 1
        return tuple(place)

    def _declared_encoding(self) -> None:
        return None

    def _span(self, edit: Edit) -> tuple[int, int]:
        number, first = self._places[edit.start[0] - 1]
        text = "".join(self._cells[number])
        starts = [0, *(found.end() for found in NEWLINE.finditer(text)), len(text)]
        last = min(first + edit.end[0] - edit.start[0], len(starts))
        start, end = starts[first - 1] + edit.start[1], starts[last - 1] + edit.end[1]
        characters = [
            character.span()
            for string in _STRING.finditer(self.text, *self._source_spans[number])
            for character in _CHARACTER.finditer(self.text, *string.span(1))
        ]
        low = characters[start][0] if start < len(characters) else characters[-1][1]
        return low, characters[end - 1][1] if end > start else low

    def _spelt(self, code: str) -> str:
        return json.dumps(code, ensure_ascii=self.text.isascii())[1:-1]

    @cached_property
    def _source_spans(self) -> dict[int, tuple[int, int]]:
        """Where the source of each code cell stands in the JSON text."""
        spans = {}
        cells = list(enumerate(json.loads(self.text)["cells"], 1))[::-1]
        for key in re.finditer(r'(?<!\\)"source"\s*:\s*', self.text):
            value, end = json.JSONDecoder().raw_decode(self.text, key.end())
            while cells and "source" not in cells[-1][1]:
                cells.pop()
            if cells and value == cells[-1][1]["source"]:
                spans[cells.pop()[0]] = key.end(), end
        return spans


def read_source(content: bytes, name: str) -> Source:
    """Return a notebook or a Python file, by the ending of its name."""
    return (Notebook if name.lower().endswith(".ipynb") else Source)(content, name)


def _code_cells(text: str, name: str) -> dict[int, str | list[str]]:
    try:
        notebook = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not a notebook: {error.msg}", name, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise InputError("not a notebook: its JSON cannot be read", name) from None
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    if not isinstance(cells, list):
        raise InputError("not a notebook of format 4: it has no list of cells", name)
    found = {}
    for number, cell in enumerate(cells, 1):
        if not isinstance(cell, dict) or "cell_type" not in cell:
            raise InputError(f"not a notebook: cell {number} has no cell_type", name)
        source = cell.get("source")
        if cell["cell_type"] == "code":
            if not isinstance(source, str | list) or not all(type(s) is str for s in source):
                raise InputError(f"not a notebook: the source of cell {number} is not text", name)
            found[number] = source
    return found if _language(notebook).lower().startswith("python") else {}


def _language(notebook: dict[str, Any]) -> str:
    for section, key in (("kernelspec", "language"), ("language_info", "name")):
        try:
            return str(notebook["metadata"][section][key])
        except (KeyError, TypeError):
            continue
    return "python"


def _require_python(code: str, name: str) -> None:
    """Raise an ``InputError`` unless the code of one cell parses."""
    if not parses(code):
        # The syntax may only be newer than the running Python.
        cell = Source(code.encode("utf-8-sig", "surrogatepass"), name)
        on_deep_stack(lambda: outline_of(cell))
