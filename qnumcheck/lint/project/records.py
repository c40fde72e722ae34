"""The analysis of one file as plain data, which a worker returns and the cache keeps."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from qnumcheck.core.errors import InputError
from qnumcheck.lint.findings import Finding
from qnumcheck.lint.project.summary import FileSummary
from qnumcheck.lint.reading.sources import CellError, Edit
from qnumcheck.lint.rule import Rule


@dataclass
class Record:
    # The codes of the rules that were run.
    codes: str = ""
    findings: list[dict[str, Any]] = field(default_factory=list)
    summary: FileSummary = field(default_factory=lambda: ([], {}))
    # What it rests on: the ``checksums`` of its reads, and the project's answers.
    reads: bytes = b""
    asked: dict[str, int] = field(default_factory=dict)
    # Why it, or some of its cells, cannot be read: the cause, the cell or 0, line and column.
    errors: list[tuple[str, int, int | None, int | None]] = field(default_factory=list)

    def add(self, errors: Iterable[InputError], findings: Iterable[Finding] = ()) -> Self:
        self.errors += [(e.cause, getattr(e, "cell", 0), e.line, e.column) for e in errors]
        self.findings += [{**vars(f), "fix": list(map(tuple, f.fix))} for f in findings]
        return self

    def outcome(self, name: str) -> list[Finding | InputError]:
        """Return the result, for the name that the file is shown under now."""
        errors = (
            CellError(cause, name, cell, *place) if cell else InputError(cause, name, *place)
            for cause, cell, *place in self.errors
        )
        findings = (
            Finding(**{**row, "path": name, "fix": tuple(map(Edit._make, row["fix"]))})
            for row in self.findings
        )
        return [*errors, *findings]


def checksums(reads: Iterable[str]) -> array[int]:
    """Shorten reads to four bytes each. Two that collide cost an analysis and nothing else."""
    return array("I", [zlib.crc32(read.encode(errors="surrogatepass")) for read in reads])


def codes_of(rules: Sequence[Rule]) -> str:
    return " ".join([rule.code for rule in rules])
