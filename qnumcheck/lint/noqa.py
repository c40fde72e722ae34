"""Comments that silence findings: ``# noqa`` on a line, ``# qnumcheck: noqa`` for a file."""

import re
from collections.abc import Iterable

from qnumcheck.lint.rule import Rule

_CODES = r"noqa\b(?P<codes>\s*:[\w\s,-]*)?"
_ON_LINE = re.compile(rf"#\s*{_CODES}", re.I)
_FOR_FILE = re.compile(rf"^#\s*qnumcheck\s*:\s*{_CODES}".replace(r"\s", r" "), re.I | re.M)


def silences_line(comments: Iterable[str], rule: Rule) -> bool:
    return any(_names(found, rule) for comment in comments for found in _ON_LINE.finditer(comment))


def silences_file(code: str, rule: Rule) -> bool:
    return any(_names(found, rule) for found in _FOR_FILE.finditer(code))


def _names(directive: re.Match[str], rule: Rule) -> bool:
    if directive["codes"] is None:
        return True
    listed = re.findall(r"[\w-]+", directive["codes"].lower())
    return rule.code.lower() in listed or rule.name in listed
