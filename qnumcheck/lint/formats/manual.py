"""The rules' pages, for ``qnumcheck explain`` and the manual alike."""

import textwrap
from collections.abc import Sequence
from inspect import cleandoc

from qnumcheck.lint.rule import Rule

_FIXES = {
    "safe": "`--fix` repairs it where that is known to keep the meaning.",
    "unsafe": "`--fix --unsafe-fixes` repairs some forms, and may change dtype, speed or an edge.",
    "none": "There is no automatic fix.",
}
_PREFACE = """\
# Lint rules

<!-- fmt:off -->

This page is the output of `qnumcheck explain ALL`. [The linter](lint.md) tells how to choose
rules and how they see through aliases, temporaries and helpers.

Each rule has a witness: an input on which the risky form is far from the exact value, and the
better form is not. The tests run every witness against mpmath at 60 digits.
"""


def page(rule: Rule) -> str:
    """Return a rule's page in Markdown."""
    witness = rule.witness
    status = "On by default." if rule.default else f"Opt-in: `--extend-select {rule.code}`."
    values = f"risky = {witness.risky}\nbetter = {witness.better}\nexact = {witness.exact}"
    paragraphs = [
        f"## {rule.hazard.rule}",
        textwrap.fill(rule.hazard.message, 100),
        cleandoc(rule.reason),
        textwrap.fill(f"{status} {_FIXES[rule.fix]}", 100),
        "Flagged:",
        _code(rule.bad),
        "Instead:",
        _code(rule.good),
        textwrap.fill(f"Witness. {witness.note}" if witness.note else "Witness:", 100),
        _code(f"{cleandoc(witness.setup)}\n{values}".strip()),
    ]
    return "\n\n".join(paragraphs) + "\n"


def table(rules: Sequence[Rule]) -> str:
    """Return the list of rules as a table that reads as Markdown and in a terminal."""
    rows = [("Code", "Name", "Default", "Fix")]
    rows += [(rule.code, rule.name, "on" if rule.default else "opt-in", rule.fix) for rule in rules]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [list(map(str.ljust, row, widths)) for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def manual(rules: Sequence[Rule]) -> str:
    return "\n".join([_PREFACE, table(rules), *map(page, rules)])


def _code(source: str) -> str:
    return f"```py\n{cleandoc(source)}\n```"
