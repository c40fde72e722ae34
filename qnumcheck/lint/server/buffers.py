"""What an editor has open, as the linter reads it, and the way back to the editor's positions."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument, Workspace

from qnumcheck.lint.project.discovery import absolute
from qnumcheck.lint.reading.sources import NEWLINE

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# pygls also ends a line at a form feed or U+2028, and would then misplace the editor's changes.
TextDocument.lines = property(lambda self: _LINE.findall(self.source))  # type: ignore[assignment,method-assign]


@dataclass(frozen=True)
class Buffer:
    """A Python file as its one document, or a notebook as a document for each cell of code."""

    path: Path
    documents: Sequence[TextDocument]
    is_notebook: bool = False

    @property
    def content(self) -> bytes:
        if self.is_notebook:
            cells = [{"cell_type": "code", "source": cell.source} for cell in self.documents]
            return json.dumps({"cells": cells}).encode()
        # The editor has decoded the file, so the mark must overrule a ``# coding:`` line.
        return self.documents[0].source.encode("utf-8-sig", "surrogatepass")

    def document(self, cell: int | None) -> TextDocument:
        return self.documents[(cell or 1) - 1]

    def edit_to(self, content: bytes) -> types.WorkspaceEdit:
        """Return the edits that give this buffer another content."""
        if self.is_notebook:
            texts = [cell["source"] for cell in json.loads(content)["cells"]]
        else:
            texts = [content.decode("utf-8-sig")]
        pairs = zip(self.documents, texts, strict=True)
        changes = {old.uri: [_edit(old, new)] for old, new in pairs if old.source != new}
        return types.WorkspaceEdit(changes=changes)


def open_buffers(workspace: Workspace) -> Iterator[Buffer]:
    """Yield the open Python files and notebooks."""
    cells = set()
    for notebook in workspace.notebook_documents.values():
        documents = [workspace.get_text_document(cell.document) for cell in notebook.cells]
        cells.update(documents)
        if python := [document for document in documents if document.language_id == "python"]:
            yield Buffer(_path(workspace, notebook.uri, ".ipynb"), python, is_notebook=True)
    for document in workspace.text_documents.values():
        is_python = document.language_id == "python" or document.uri.endswith(".py")
        if is_python and document not in cells:
            yield Buffer(_path(workspace, document.uri, ".py"), [document])


def position(document: TextDocument, line: int, column: int) -> types.Position:
    """Return a line and a column of characters, both from 1, in the units of the editor."""
    text = "".join(document.lines[line - 1 : line])[: column - 1]
    return types.Position(line - 1, document.position_codec.client_num_units(text))


def _path(workspace: Workspace, uri: str, suffix: str) -> Path:
    """Return the file of a document. One that was never saved stands in the workspace's folder."""
    saved = to_fs_path(uri) if uri.startswith("file:") else None
    path = absolute(saved or Path(workspace.root_path or ".", re.sub(r"\W", "_", uri) + suffix))
    is_misnamed = (path.suffix.lower() == ".ipynb") != (suffix == ".ipynb")
    return path.with_name(path.name + suffix) if is_misnamed else path


def _edit(document: TextDocument, new: str) -> types.TextEdit:
    """Replace only the lines from the first that differs to the last."""
    before, after = list(document.lines), _LINE.findall(new)
    head = _shared(before, after)
    tail = _shared(before[head:][::-1], after[head:][::-1])
    *whole, rest = NEWLINE.split("".join(before[: len(before) - tail]))
    end = position(document, len(whole) + 1, len(rest) + 1)
    replaced = types.Range(types.Position(head, 0), end)
    return types.TextEdit(replaced, "".join(after[head : len(after) - tail]))


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the lines that both start with."""
    return sum(takewhile(bool, map(eq, first, second)))
