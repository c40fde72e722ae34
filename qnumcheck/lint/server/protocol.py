"""The Language Server Protocol: findings as diagnostics, and fixes as code actions."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from qnumcheck import __version__
from qnumcheck.core.errors import Error, InputError
from qnumcheck.lint.findings import Crash, Finding
from qnumcheck.lint.fixes.applying import fix
from qnumcheck.lint.project.discovery import display_path
from qnumcheck.lint.reading.sources import CellError
from qnumcheck.lint.rule import Rule
from qnumcheck.lint.runner import Linter
from qnumcheck.lint.server.buffers import Buffer, open_buffers, position

_NAME = "qnumcheck"
_QUICK_FIX = "quickfix"
_FIX_ALL = f"source.fixAll.{_NAME}"
# Typing must pause for this long before anything is linted.
_PAUSE_SECONDS = 0.15
_EVENTS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE,
    types.NOTEBOOK_DOCUMENT_DID_SAVE,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
)
_Placed = tuple[TextDocument, types.Diagnostic]


class LintServer(LanguageServer):
    """Lints all that is open after each change, since one file's findings rest on the others."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        cells = types.NotebookDocumentFilterWithCells(cells=[types.NotebookCellLanguage("python")])
        notebooks = types.NotebookDocumentSyncOptions([cells], save=True)
        super().__init__(_NAME, __version__, notebook_document_sync=notebooks)
        self._rules = rules
        self._shown: set[str] = set()
        self._waiting: asyncio.TimerHandle | None = None
        # pygls marks each handler, which a bound method does not allow.
        for event in _EVENTS:
            self.feature(event)(lambda _: self._lint_soon())
        self.feature(types.INITIALIZED)(lambda _: self._watch_files())
        options = types.CodeActionOptions(code_action_kinds=[_QUICK_FIX, _FIX_ALL])
        self.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)(lambda asked: self._actions(asked))

    def _watch_files(self) -> None:
        """Ask to hear of files that change on the disk, as in a checkout."""
        offered = self.client_capabilities.workspace
        if getattr(offered and offered.did_change_watched_files, "dynamic_registration", False):
            files = {"watchers": [{"globPattern": "**/*.{py,pyw,ipynb,toml,json}"}]}
            wish = types.Registration(_NAME, types.WORKSPACE_DID_CHANGE_WATCHED_FILES, files)
            self.client_register_capability(types.RegistrationParams([wish]))

    def _lint_soon(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        self._waiting = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish)

    def _publish(self) -> None:
        buffers = list(open_buffers(self.workspace))
        versions = {each.uri: each.version for buffer in buffers for each in buffer.documents}
        found: dict[str, list[types.Diagnostic]] = {uri: [] for uri in (*self._shown, *versions)}
        for document, diagnostic in self._diagnostics(buffers):
            found[document.uri].append(diagnostic)
        self._shown = set(versions)
        for uri, diagnostics in found.items():
            news = types.PublishDiagnosticsParams(uri, diagnostics, versions.get(uri))
            self.text_document_publish_diagnostics(news)

    def _linter(self, *buffers: Buffer) -> Linter:
        """Return a new linter, so that the settings and the baseline are read as they are now."""
        contents = {each.path: each.content for each in open_buffers(self.workspace)}
        paths = [buffer.path for buffer in buffers]
        return Linter(paths, self._rules, contents=contents, force_exclude=True)

    def _diagnostics(self, buffers: Sequence[Buffer]) -> Iterator[_Placed]:
        try:
            report = self._linter(*buffers).run()
        except Exception as error:
            if len(buffers) != 1:  # One project's bad settings must not hide another's findings.
                yield from (found for buffer in buffers for found in self._diagnostics([buffer]))
                return
            # No diagnostics would read as a clean file.
            cause = str(error) if isinstance(error, Error) else f"a bug in {_NAME}: {error!r}"
            yield _unread(buffers[0], InputError(cause, ""))
            return
        for buffer in buffers:
            name = display_path(buffer.path)
            yield from (_unread(buffer, why) for path, why in report.failures() if path == name)
            for finding in report.findings:
                if finding.path == name:
                    yield buffer.document(finding.cell), _diagnostic(buffer, finding)

    def _actions(self, asked: types.CodeActionParams) -> list[types.CodeAction]:
        uri = self.workspace.get_text_document(asked.text_document.uri).uri
        for buffer in open_buffers(self.workspace):
            if any(document.uri == uri for document in buffer.documents):
                with suppress(Error):  # It is shown as a diagnostic.
                    return list(self._fixes(buffer, uri, asked))
        return []

    def _fixes(
        self, buffer: Buffer, uri: str, asked: types.CodeActionParams
    ) -> Iterator[types.CodeAction]:
        def is_asked(kind: str) -> bool:
            return any(
                f"{kind}.".startswith(f"{each}.") for each in asked.context.only or [_QUICK_FIX]
            )

        if is_asked(_FIX_ALL):
            for change in fix(self._linter(buffer), unsafe=False)[0]:
                title = f"{_NAME}: apply all safe fixes"
                yield types.CodeAction(title, _FIX_ALL, edit=buffer.edit_to(change.after))
        for finding in self._linter(buffer).run().findings if is_asked(_QUICK_FIX) else ():
            shown = _diagnostic(buffer, finding)
            is_near = shown.range.start <= asked.range.end and asked.range.start <= shown.range.end
            if finding.fix and is_near and buffer.document(finding.cell).uri == uri:
                for change in fix(self._linter(buffer), unsafe=True, only=finding)[0]:
                    yield types.CodeAction(
                        f"{_NAME}: fix {finding.rule}" + " (unsafe)" * (not finding.fix_is_safe),
                        _QUICK_FIX,
                        diagnostics=[shown],
                        is_preferred=finding.fix_is_safe,
                        edit=buffer.edit_to(change.after),
                    )


def _diagnostic(buffer: Buffer, finding: Finding) -> types.Diagnostic:
    document = buffer.document(finding.cell)
    start = position(document, finding.line, finding.column)
    span = types.Range(start, position(document, finding.end_line, finding.end_column))
    severity = types.DiagnosticSeverity.Warning
    return types.Diagnostic(span, finding.message, severity, finding.code, source=_NAME)


def _unread(buffer: Buffer, error: InputError | Crash) -> _Placed:
    if isinstance(error, Crash):
        error = InputError(f"a bug in {_NAME}: {error.traceback}", error.path)
    document = buffer.document(error.cell if isinstance(error, CellError) else None)
    place = position(document, error.line or 1, error.column or 1)
    message, severity = f"Not linted: {error.cause}", types.DiagnosticSeverity.Error
    return document, types.Diagnostic(types.Range(place, place), message, severity, source=_NAME)
