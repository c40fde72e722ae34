"""The one family of errors for bad input.

A check that does not pass is not an error: it is a result, or an ``AssertionError``.
"""


class Error(Exception):
    """Input that qnumcheck cannot work with. The command line prints it and exits with 2."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of pages of our own frames."""
        from qnumcheck.core.display import own_traceback

        return own_traceback(self)


class UsageError(Error, ValueError):
    """An argument, option or setting is wrong."""


class InputError(Error, ValueError):
    """A file or text cannot be read. Prints as ``source:line:column: cause``."""

    def __init__(
        self, cause: str, source: str, line: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(cause, source, line, column)
        self.cause = cause
        self.source = source
        self.line = line
        self.column = column

    def __str__(self) -> str:
        place = (str(part) for part in (self.source, self.line, self.column) if part is not None)
        return f"{':'.join(place)}: {self.cause}"


class LimitError(Error):
    """The input is past a stated limit of size or work."""


class UnsupportedError(Error):
    """The request makes sense, but this device, installation or model cannot serve it."""
