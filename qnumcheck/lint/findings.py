"""What the linter returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from qnumcheck.core.errors import InputError
from qnumcheck.core.wording import counted, printable
from qnumcheck.lint.reading.sources import CellError, Fix


@dataclass(frozen=True)
class Finding:
    """One warning. Lines and columns count from 1; in a notebook, lines count within the cell."""

    code: str
    rule: str
    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    message: str
    cell: int | None
    # The source line, cut to what fits around the finding, and the part to underline.
    excerpt: tuple[str, str, str]
    # What identifies the finding wherever its line moves.
    expression: str
    function: str
    fix: Fix = ()
    fix_is_safe: bool = False
    # For a notebook: the line, column, end line and end column in the text of its file.
    in_json: Sequence[int] = ()

    @property
    def place(self) -> str:
        cell = "" if self.cell is None else f"cell {self.cell}:"
        return f"{self.path}:{cell}{self.line}:{self.column}"

    @property
    def span_in_file(self) -> Sequence[int]:
        return self.in_json or (self.line, self.column, self.end_line, self.end_column)

    def __str__(self) -> str:
        before, marked, after = (escape_ci(part.replace("\t", "    ")) for part in self.excerpt)
        gutter = f"{self.line:>5}"
        return (
            f"{escape_ci(self.place)}: {self.code} [{self.rule}] {self.message}\n"
            f"{gutter} | {escape_ci(before + marked + after)}\n"
            f"{' ' * len(gutter)} | {' ' * cell_len(before)}{'^' * max(1, cell_len(marked))}"
        )


@dataclass(frozen=True)
class Crash:
    """A failure of the linter itself on some file."""

    path: str
    traceback: str

    def __str__(self) -> str:
        heading = (
            f"{self.path}: internal error. This is a bug in qnumcheck and no fault of the file,"
            " which was not linted. Please report it, with this:"
        )
        return "\n".join(map(escape_ci, [heading, *self.traceback.splitlines()]))


@dataclass(frozen=True)
class Report:
    """The findings in some files, and one error for each file or cell that could not be read."""

    findings: tuple[Finding, ...]
    unreadable: tuple[InputError, ...]
    files: int
    in_baseline: int = 0
    crashes: tuple[Crash, ...] = ()

    @property
    def ok(self) -> bool:
        return not (self.findings or self.unreadable or self.crashes)

    def __bool__(self) -> bool:
        return self.ok

    def failures(self) -> list[tuple[str, InputError | Crash]]:
        """Return what kept a folder, a file or a cell from being linted, each with its path."""
        failures: list[InputError | Crash] = [*self.unreadable, *self.crashes]
        return [(e.path if isinstance(e, CellError | Crash) else e.source, e) for e in failures]

    @property
    def summary(self) -> str:
        found = counted(len(self.findings), "finding") if self.findings else "No findings"
        cells = sum(isinstance(error, CellError) for error in self.unreadable)
        unread = len(self.unreadable) - cells
        parts = [f"{found} in {counted(self.files - unread - len(self.crashes), 'file')}"]
        safe = sum(finding.fix_is_safe for finding in self.findings)
        unsafe = sum(bool(finding.fix) for finding in self.findings) - safe
        notes = (
            (unread, "could not be read"),
            (cells, f"{'cell' if cells == 1 else 'cells'} could not be read"),
            (len(self.crashes), "not linted, for a bug in qnumcheck"),
            (self.in_baseline, "in the baseline"),
            (safe, "fixable with --fix"),
            (unsafe, "fixable with --fix --unsafe-fixes"),
        )
        parts += [f"{count} {note}" for count, note in notes if count]
        return "; ".join(parts) + "."

    def __str__(self) -> str:
        errors = [*(escape_ci(str(error)) for error in self.unreadable), *map(str, self.crashes)]
        return "\n".join([*(f"{finding}\n" for finding in self.findings), *errors, self.summary])


def escape_ci(text: str) -> str:
    """Escape what a terminal or a CI runner would take for a command."""
    text = printable(text).replace("##[", "##\\[")
    return text.replace("::", "\\::", 1) if text.lstrip().startswith("::") else text
