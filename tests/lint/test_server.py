"""``qnumcheck server`` as a process of its own, with pygls's client at the other end."""

import asyncio
import re
import sys
from collections import defaultdict

import pytest

from qnumcheck.cli import main

lsp = pytest.importorskip("lsprotocol.types")
LanguageClient = pytest.importorskip("pygls.lsp.client").LanguageClient

EVERYWHERE = lsp.Range(lsp.Position(0, 0), lsp.Position(99, 0))


class Editor:
    def __init__(self):
        self.client = LanguageClient("editor", "1")
        self.news = defaultdict(asyncio.Queue)
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self.news[params.uri].put_nowait(params.diagnostics)
        )
        self.wishes = asyncio.Queue()
        self.client.feature(lsp.CLIENT_REGISTER_CAPABILITY)(
            lambda params: self.wishes.put_nowait(params.registrations)
        )

    async def shown(self, uri):
        """Wait for a document's next diagnostics, as ``(code or message, line, start, end)``."""
        return [
            (
                d.code or d.message,
                d.range.start.line,
                d.range.start.character,
                d.range.end.character,
            )
            for d in await self.news[uri].get()
        ]

    def open(self, uri, text):
        item = lsp.TextDocumentItem(uri, "python", 1, text)
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))

    def type(self, uri, line, column, text):
        place = lsp.Position(line, column)
        change = lsp.TextDocumentContentChangePartial(lsp.Range(place, place), text)
        document = lsp.VersionedTextDocumentIdentifier(2, uri)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))

    def close(self, uri):
        document = lsp.TextDocumentIdentifier(uri)
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(document))

    async def actions(self, uri, where=EVERYWHERE, only=None):
        context = lsp.CodeActionContext([], only)
        asked = lsp.CodeActionParams(lsp.TextDocumentIdentifier(uri), where, context)
        return await self.client.text_document_code_action_async(asked)


def applied(action, uri, text):
    """Apply an action as the protocol says, counting in UTF-16."""
    [edit] = action.edit.changes[uri]
    lines = [line.encode("utf-16-le") for line in re.split(r"(?<=\n)", text)]
    start, end = (
        sum(map(len, lines[: place.line])) + 2 * place.character
        for place in (edit.range.start, edit.range.end)
    )
    whole = b"".join(lines)
    return whole[:start].decode("utf-16-le") + edit.new_text + whole[end:].decode("utf-16-le")


async def edit_a_file(editor, project):
    file = project.write("my model.py", "")
    uri = file.as_uri()
    text = (
        "# coding: latin-1\r\nimport numpy as np # \f\r\nn = int(t / dt)\r\ns = '😀', 1 - np.cos(x)"
    )
    editor.open(uri, text)
    assert await editor.shown(uri) == [("QNC701", 2, 4, 15), ("QNC605", 3, 10, 23)]

    unsafe, safe = await editor.actions(uri)
    assert (unsafe.is_preferred, "unsafe" in unsafe.title, safe.is_preferred) == (False, True, True)
    fixed = text.replace("1 - np.cos(x)", "2 * np.sin(x / 2) ** 2")
    assert applied(safe, uri, text) == fixed
    cursor = lsp.Position(3, 12)
    assert await editor.actions(uri, lsp.Range(cursor, cursor)) in ([safe], (safe,))
    [everything] = await editor.actions(uri, only=["source.fixAll"])
    assert applied(everything, uri, text) == fixed

    editor.type(uri, 2, 15, "  # noqa")
    assert await editor.shown(uri) == [("QNC605", 3, 10, 23)]
    project.write("pyproject.toml", "[tool.qnumcheck]\nselct = []")
    editor.type(uri, 0, 0, "")
    [(message, *_)] = await editor.shown(uri)
    assert "Did you mean 'select'?" in message
    assert not await editor.actions(uri)
    project.write("pyproject.toml", "")
    editor.type(uri, 2, 0, "def (")
    [(message, line, *_)] = await editor.shown(uri)
    assert (message[:24], line) == ("Not linted: syntax error", 2)
    editor.close(uri)
    assert await editor.shown(uri) == []
    assert file.read_text() == ""


async def edit_a_notebook(editor, project):
    texts = {"cell:1": "from numpy import exp, expm1", "cell:2": "(", "cell:3": "!ls\nexp(x) - 1\n"}
    cells = [lsp.NotebookCell(lsp.NotebookCellKind.Code, uri) for uri in texts]
    notebook = lsp.NotebookDocument((project.folder / "a.ipynb").as_uri(), "jupyter", 1, cells)
    items = [lsp.TextDocumentItem(uri, "python", 1, text) for uri, text in texts.items()]
    editor.client.notebook_document_did_open(lsp.DidOpenNotebookDocumentParams(notebook, items))
    assert [len(await editor.shown(uri)) for uri in texts] == [0, 1, 1]
    [action] = await editor.actions("cell:3")
    assert applied(action, "cell:3", texts["cell:3"]) == "!ls\nexpm1(x)\n"


async def edit_a_file_never_saved(editor, project):
    editor.open("untitled:Untitled-1", project.RISKY)
    assert await editor.shown("untitled:Untitled-1") == [("QNC605", 1, 4, 17)]


async def edit_two_files(editor, project):
    """A switch in one file counts for the other before either is saved."""
    start, model = ((project.folder / name).as_uri() for name in ("start.py", "model.py"))
    editor.open(model, "import jax.numpy as jnp\nx = jnp.zeros(2, 'float64')")
    assert [code for code, *_ in await editor.shown(model)] == ["QNC101"]
    editor.open(start, "import jax\njax.config.update('jax_enable_x64', True)")
    assert await editor.shown(model) == []


async def change_a_file_on_the_disk(editor, project):
    [wish] = await editor.wishes.get()
    assert wish.method == lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES
    uri = (project.folder / "steps.py").as_uri()
    editor.open(uri, "from units import TICK\nn = int(x / TICK)")
    assert await editor.shown(uri) == []
    event = lsp.FileEvent(project.write("units.py", "TICK = 0.1").as_uri(), lsp.FileChangeType(1))
    editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([event]))
    assert await editor.shown(uri) == [("QNC701", 1, 4, 17)]


def test_an_editor_gets_diagnostics_and_fixes(project):
    async def run():
        editor = Editor()
        client = editor.client
        await client.start_io(sys.executable, "-m", "qnumcheck", "server")
        try:
            watches = lsp.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True)
            offers = lsp.WorkspaceClientCapabilities(did_change_watched_files=watches)
            start = lsp.InitializeParams(
                lsp.ClientCapabilities(offers), root_uri=project.folder.as_uri()
            )
            assert (await client.initialize_async(start)).server_info.name == "qnumcheck"
            client.initialized(lsp.InitializedParams())
            for work in (edit_a_file, edit_a_file_never_saved, edit_a_notebook, edit_two_files):
                await work(editor, project)
            await change_a_file_on_the_disk(editor, project)
        finally:
            await client.shutdown_async(None)
            client.exit(None)
            await client.stop()

    asyncio.run(asyncio.wait_for(run(), 120))


def test_a_bug_in_the_linter_is_shown_and_not_taken_for_a_clean_file(project, monkeypatch):
    from pygls.workspace import Workspace

    from qnumcheck.lint.server.protocol import LintServer

    server, shown = LintServer([]), []
    server.protocol._workspace = Workspace(project.folder.as_uri())
    uri = (project.folder / "a.py").as_uri()
    server.workspace.put_text_document(lsp.TextDocumentItem(uri, "python", 1, "x = 1"))
    monkeypatch.setattr("qnumcheck.lint.project.analyst.check", lambda *_: {}[0])
    monkeypatch.setattr(server, "text_document_publish_diagnostics", shown.append)
    server._publish()
    [diagnostic] = shown[0].diagnostics
    assert diagnostic.message.startswith("Not linted: a bug in qnumcheck")


def test_without_pygls_the_command_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "pygls", None)
    assert main(["server"]) == 2
    assert "qnumcheck[server]" in capsys.readouterr().err
