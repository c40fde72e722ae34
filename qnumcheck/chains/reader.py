"""``load``: sequences and their counts, from a text file in pyGSTi's format."""

import math
import os
import re
from array import array
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import product

import numpy as np
from numpy.typing import NDArray

from qnumcheck.chains.interning import MAX_CHAINS
from qnumcheck.chains.pygsti_syntax import Items, parse
from qnumcheck.chains.spreadsheets import in_plain_layout
from qnumcheck.circuits.text import normalise_text
from qnumcheck.core.errors import InputError, LimitError
from qnumcheck.core.files import read_text
from qnumcheck.core.wording import printable

# Sequences × outcomes: 800 MB. A small file can ask for more, by naming an outcome on each line.
MAX_COUNTS = 100_000_000

_DIRECTIVE = re.compile(
    r"\s*+##\s*+(columns|outcomes|stdoutcomequbits|lookup|\w)\s*+=([^#]*+)", re.IGNORECASE
)
_NUMBER = re.compile(r"\+?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_TOTAL = "count total"
_OPPOSITES = {"0": "1", "1": "0", "plus": "minus", "minus": "plus"}
_NO_TIMES = "time-stamped data cannot be read; write counts for each sequence"
_MOST_QUBITS = 20
_REMARK = re.compile(r"\s*+(#++)\s*+(\w++)\s*+([:=]?)(.*)")
_COLUMN_NAMES = re.compile(r"(?:\s*+\w++ (?:count|frequency)\s*+(?:[,;]|\Z)){2}")
_TIME_STAMPED = ("times:", "outcomes:", "repetitions:")


@dataclass(frozen=True, eq=False)
class Dataset:
    """A chain for each line of a file, and a row of counts with a column for each outcome."""

    chains: list[Items] = field(repr=False)
    counts: NDArray[np.float64] = field(repr=False)
    outcomes: tuple[str, ...]


class _BadCounts(Exception):
    """A fault in the header or the counts, before its line is known."""


def load(path: str | os.PathLike[str]) -> Dataset:
    """Read a data set, or a plain list of sequences."""
    text = normalise_text(read_text(path))
    source = printable(os.fspath(path))
    if text.count("\n") > MAX_CHAINS:
        raise LimitError(f"{source}: past the limit of {MAX_CHAINS:,} lines")
    chains, table, mistyped = [], _Table(), dict[str, int]()
    for number, line in enumerate(in_plain_layout(text.split("\n")), 1):
        content = line.partition("#")[0].rstrip()
        try:
            if directive := _DIRECTIVE.match(line):
                table.declare(directive[1].lower(), directive[2])
            elif not content and (meant := _mistyped_directive(line)):
                mistyped.setdefault(meant, number)
            elif content.lstrip().startswith(_TIME_STAMPED):
                raise _BadCounts(_NO_TIMES)
            elif content:
                chain, end = parse(content, source, number)
                table.add(content[end:].split())
                chains.append(chain)
        except _BadCounts as fault:
            raise InputError(str(fault), source, number) from None
        if len(chains) * len(table.outcomes) > MAX_COUNTS:
            raise LimitError(f"{source}:{number}: past the limit of {MAX_COUNTS:,} counts")
    for meant, number in mistyped.items():
        if not table.is_named:
            raise InputError(
                f"this looks like a header, but one is written ## {meant} = …", source, number
            )
    if not chains:
        raise InputError("the file holds no sequence", source)
    return Dataset(chains, table.counts(), tuple(table.outcomes))


def _mistyped_directive(line: str) -> str | None:
    """Name the header that a comment is nearly."""
    if not (remark := _REMARK.match(line)):
        return None
    marks, word, sign, rest = remark.groups()
    if _COLUMN_NAMES.match(rest) or _COLUMN_NAMES.match(f"{word} {rest}"):
        return "Columns"
    if sign == "=" or (sign and len(marks) > 1):
        known = ("Columns", "Outcomes", "StdOutcomeQubits")
        return next(
            (
                name
                for name in known
                if get_close_matches(word[:40].lower(), [name.lower()], 1, 0.8)
            ),
            None,
        )
    return None


class _Table:
    """The counts so far. They stand in columns, or are written as ``outcome:count``."""

    def __init__(self) -> None:
        self.outcomes: dict[str, int] = {}
        #: Whether a header has named the outcomes.
        self.is_named = False
        self._columns: list[str] | None = None
        self._width: int | None = None
        self._rows = 0
        self._cells = array("q"), array("q")
        self._values = array("d")

    def declare(self, directive: str, text: str) -> None:
        if directive == "lookup":
            raise _BadCounts("a lookup table cannot be read; write each sequence out")
        if len(directive) == 1:  # An outcome's abbreviation, by which shots are listed in order.
            raise _BadCounts(_NO_TIMES)
        self.is_named = True
        names = [" ".join(name.split()) for name in re.split("[,;]", text) if name.strip()]
        if directive == "stdoutcomequbits":
            if text.strip() not in map(str, range(1, _MOST_QUBITS + 1)):
                raise _BadCounts(f"StdOutcomeQubits must be a number from 1 to {_MOST_QUBITS}")
            names = list(map("".join, product("01", repeat=int(text))))
        if directive != "columns":
            if self._columns is None:
                self._note(names)
            return
        if names == self._columns:
            return
        if self._rows or self._columns is not None:
            raise _BadCounts("the columns must be named once, before the first sequence")
        outcomes = [_outcome(name) for name in names]
        if len(set(outcomes)) < len(names):
            raise _BadCounts("an outcome has more than one column")
        if _TOTAL not in names and any(name.endswith(" frequency") for name in names):
            raise _BadCounts(f"frequencies give no counts without a column {_TOTAL!r}")
        self._columns, self._width, self.outcomes = names, len(names), {}
        self._note([outcome for outcome in outcomes if outcome != _TOTAL])

    def add(self, fields: list[str]) -> None:
        if fields == ["BAD"]:
            row = {}
        elif fields and all(":" in text for text in fields):
            pairs = (text.rpartition(":") for text in fields)
            row = {outcome: _count(count) for outcome, _, count in pairs}
            if len(row) < len(fields):
                raise _BadCounts("an outcome is counted twice")
        elif not fields and self._width is None:
            row = {}
        else:
            row = self._by_column([_count(text) for text in fields])
        self._note(list(row))
        for outcome, count in row.items():
            self._cells[0].append(self._rows)
            self._cells[1].append(self.outcomes[outcome])
            self._values.append(count)
        self._rows += 1

    def counts(self) -> NDArray[np.float64]:
        counts = np.zeros((self._rows, len(self.outcomes)))
        counts[np.asarray(self._cells[0]), np.asarray(self._cells[1])] = self._values
        return counts

    def _by_column(self, values: list[float]) -> dict[str, float]:
        if self._width is None:
            if not self.outcomes:
                if self._rows:
                    raise _BadCounts("this sequence has counts, but the one before it has none")
                self._note([str(index) for index in range(len(values))])
            self._width = len(self.outcomes)
        if len(values) != self._width:
            raise _BadCounts(f"expected {self._width} columns of counts, found {len(values)}")
        if self._columns is None or _TOTAL not in self._columns:
            return dict(zip(self.outcomes, values, strict=False))
        return _with_remainder(dict(zip(self._columns, values, strict=True)))

    def _note(self, outcomes: list[str]) -> None:
        for outcome in outcomes:
            self.outcomes.setdefault(outcome, len(self.outcomes))


def _with_remainder(values: dict[str, float]) -> dict[str, float]:
    """Turn the older columns, counts or frequencies beside a total, into a count for each."""
    total = values.pop(_TOTAL)
    row = {
        _outcome(column): value * total if column.endswith(" frequency") else value
        for column, value in values.items()
    }
    rest = total - sum(row.values())
    # Frequencies are written with few digits, and need not add up to exactly 1.
    slack = 1e-4 * total * any(column.endswith(" frequency") for column in values)
    if not rest >= -slack:
        raise _BadCounts(f"the counts add up to more than their total, {total:g}")
    if len(row) > 1 and rest <= slack:
        return row
    name = _OPPOSITES.get(next(iter(row)), "other") if len(row) == 1 else "other"
    return {**row, name: row.get(name, 0.0) + max(rest, 0.0)}


def _outcome(column: str) -> str:
    return column.removesuffix(" count").removesuffix(" frequency")


def _count(text: str) -> float:
    if text == "--":
        return 0.0
    if not _NUMBER.fullmatch(text) or not math.isfinite(count := float(text)):
        raise _BadCounts(f"{text[:40]!r} is not a count: expected a number from 0 up, or --")
    return count
