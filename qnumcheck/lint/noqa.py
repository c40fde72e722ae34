"""Comments that silence findings: ``# noqa`` on a line, ``# qnumcheck: noqa`` for a file."""

import io
import re
import tokenize
from contextlib import suppress
from functools import cached_property
from itertools import takewhile

from qnumcheck.core.hazards import HAZARDS
from qnumcheck.lint.rule import Rule

# The list of codes and names ends at the first other word: what follows is a remark.
_ITEM = r"[a-z][a-z\d]*(?:-[a-z\d]+)+|[a-z]+\d+(?=[a-z]+\d|\b)"
_DIRECTIVE = rf"noqa(?:\s*:(?P<listed>(?:[\s,]*(?:{_ITEM}))*)|(?=[\s#]|$))"
_ON_LINE = re.compile(rf"#\s*{_DIRECTIVE}", re.I)
_FOR_FILE = re.compile(rf"#\s*(?P<tool>qnumcheck|ruff|flake8)\s*:\s*{_DIRECTIVE}", re.I)


class Directives:
    """The ``noqa`` comments of some code, which is read only once it has a finding."""

    def __init__(self, code: str) -> None:
        self._code = code

    def silence(self, rule: Rule, first: int, last: int) -> bool:
        """Tell whether a rule is off for an expression that stands on these lines."""
        if not self._found:
            return False
        lines = (0, *range(first, last + 1))
        return any(_names(found, rule) for line in lines for found in self._found.get(line, ()))

    @cached_property
    def _found(self) -> dict[int, list[re.Match[str]]]:
        """The directives of each line, with those of the whole file as line 0."""
        found: dict[int, list[re.Match[str]]] = {}
        if "noqa" not in self._code.lower():
            return found
        # A line that ends in a backslash or inside a string takes the next comment that it can.
        start = 1
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self._code).readline):
                line, column = token.start
                if token.type in (tokenize.NL, tokenize.NEWLINE):
                    start = line + 1
                elif token.type == tokenize.COMMENT:
                    on_line = list(_ON_LINE.finditer(token.string))
                    found |= dict.fromkeys(range(start, line + 1), on_line)
                    whole = not token.line[:column].strip() and _FOR_FILE.search(token.string)
                    # Turning off all of another tool says nothing about this one.
                    if whole and (whole["listed"] or whole["tool"].lower() == "qnumcheck"):
                        found.setdefault(0, []).append(whole)
        return found


def _names(directive: re.Match[str], rule: Rule) -> bool:
    if directive["listed"] is None:
        return True
    words = re.findall(_ITEM, directive["listed"].lower())
    listed = list(takewhile(lambda word: "-" not in word or word in HAZARDS, words))
    return rule.code.lower() in listed or rule.name in listed
