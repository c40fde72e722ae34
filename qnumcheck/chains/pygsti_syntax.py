"""One gate sequence in pyGSTi's notation, such as ``GxGy(GxGi)^16Gy@(0)``."""

import re
import sys
from typing import TypeAlias

from qnumcheck.chains.interning import MAX_LENGTH, Label, check_length
from qnumcheck.circuits import Repeat
from qnumcheck.circuits.limits import MAX_NESTING
from qnumcheck.circuits.repeat import size_of
from qnumcheck.core.errors import InputError, LimitError

Items: TypeAlias = list[Label | Repeat[Label]]

# A gate, instrument, measurement or preparation; its arguments, its qubits and its duration.
# Only the first letter of a name is a capital, which is how one label ends and the next begins.
_LABEL = re.compile(
    r"(?:(?:[GIM]|rho)[a-z0-9_]*+|\{[a-z0-9_()]++\})"
    r"(?:;[a-z0-9_Q./-]++)*+"
    r"(?::[QTLADa-z0-9_][a-z0-9_]*+)*+"
    r"(?:![0-9.]++)?+"
)
# The marks * ~ and | join labels, and do not change their product.
_TOKEN = re.compile(
    rf"""[\s*~|]*+(?:
        (?P<open>\()
        | (?: (?P<labels>(?:{_LABEL.pattern})++)
            | (?P<layer>\[(?:\s*+{_LABEL.pattern})*+\s*+\])
            | (?P<empty>\{{\}})
            | (?P<close>\))
          ) (?:\^(?P<power>[0-9]++))?+
        | (?P<qubits>@(?:\([\w\s,*]*+\)|[\w,*]++)(?:@\w++)?+)
    )""",
    re.VERBOSE,
)
_COMPLAINTS = {
    "^": "^ must follow a label or a bracket, and be followed by a whole number, as in (GxGy)^16",
    "[": "a layer holds only labels, and ends with ], as in [Gx:0Gy:1]",
    "]": "this ] closes nothing",
    "{": "{ must be closed, as in {} for the empty sequence",
    "@": "@ must be followed by the qubits, as in @(0,1)",
    ":": ": must be followed by a qubit, as in Gxpi2:0",
    ",": "a comma must be followed by counts, as in Gx,48,52",
}


def parse(text: str, source: str, line: int) -> tuple[Items, int]:
    """Read the sequence that a line begins with. Return it, and the place where it ends."""
    open_groups: list[tuple[Items, int]] = []
    items: Items = []
    end = 0
    while token := _TOKEN.match(text, end):
        end = token.end()
        if token["qubits"]:
            break
        if token["open"]:
            if len(open_groups) == MAX_NESTING:
                raise LimitError(
                    f"{source}:{line}: brackets nest past the limit of {MAX_NESTING} levels"
                )
            open_groups.append((items, end))
            items = []
            continue
        body: Items = []
        if token["close"]:
            if not open_groups:
                raise InputError("this ) closes nothing", source, line, token.start("close") + 1)
            body, items = items, open_groups.pop()[0]
        elif token["labels"]:
            items += map(sys.intern, _LABEL.findall(token["labels"]))
            body = [items.pop()]
        elif token["layer"]:
            labels = _LABEL.findall(token["layer"])
            body = labels if len(labels) == 1 else [f"[{''.join(sorted(labels, key=_qubits))}]"]
        times = _times(token["power"] or "1")
        items += body if times == 1 else [Repeat(body, times)]

    rest = text[end:].lstrip()
    column = len(text) - len(rest) + 1
    if rest and (not end or column == end + 1 or rest[0] in _COMPLAINTS):
        expected = "a label starts with G and goes on in small letters, as in Gx or Gxpi2:0"
        cause = f"unexpected {rest[:12]!r}: {_COMPLAINTS.get(rest[0], expected)}"
        raise InputError(cause, source, line, column)
    if open_groups:
        raise InputError("this ( is not closed", source, line, open_groups[-1][1])
    check_length(size_of(items), f"{source}:{line}")
    return items, end


def _qubits(label: str) -> list[tuple[int, str]]:
    """Order the gates of a layer by their qubits, with Q2 before Q10."""
    return [(len(qubit), qubit) for qubit in label.partition("!")[0].split(":")[1:]]


def _times(digits: str) -> int:
    """Read a power, cut short where it is already past the limit of length."""
    return int(digits.lstrip("0")[: len(str(MAX_LENGTH)) + 1] or "0")
