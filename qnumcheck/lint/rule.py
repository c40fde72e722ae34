"""What a rule is: a pattern, its reason, its examples and its witness."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from qnumcheck.core.errors import UsageError
from qnumcheck.core.hazards import Hazard
from qnumcheck.core.wording import did_you_mean
from qnumcheck.lint.reading.sources import Fix
from qnumcheck.lint.terms import Term


@dataclass(frozen=True)
class Hit:
    """A match: the term to point at, and a repair if one can be written there.

    ``covers`` names the other operations of the pattern, for the rules that this one beats.
    ``is_safe`` is false where the fix of a rule whose fixes are safe may differ after all.
    """

    term: Term
    fix: Fix | None = None
    covers: Sequence[Term] = ()
    is_safe: bool = True


@dataclass(frozen=True)
class Witness:
    """An input on which the risky form loses accuracy and the better form does not.

    Each field is source code. ``risky``, ``better`` and ``exact`` are expressions, evaluated
    after ``setup`` with ``math``, ``np``, ``jax``, ``jnp``, ``scipy`` and mpmath's ``mp`` imported.
    """

    risky: str
    better: str
    exact: str
    setup: str = ""
    note: str = ""


@dataclass(frozen=True)
class Rule:
    """How one hazard shows in source code. Its code, name and words are the hazard's.

    ``check`` is shown each term whose operation is in ``on``.
    """

    hazard: Hazard
    reason: str
    check: Callable[[Term], Iterator[Hit]]
    on: Sequence[str]
    bad: str
    good: str
    witness: Witness
    fix: Literal["safe", "unsafe", "none"] = "none"
    default: bool = True
    # The codes of rules that stay quiet about an expression which this rule has flagged.
    beats: Sequence[str] = ()

    @cached_property
    def code(self) -> str:
        assert self.hazard.code, f"the hazard {self.name} has no lint code"
        return self.hazard.code

    @property
    def name(self) -> str:
        return self.hazard.name


def matching(selector: str, rules: Sequence[Rule]) -> list[Rule]:
    """Return the rules that a code, the start of a code, a name or ``ALL`` stands for."""
    wanted = selector.strip()
    found = [
        rule
        for rule in rules
        if wanted.upper() == "ALL"
        or wanted.lower() == rule.name
        or (wanted.upper().startswith("QNC") and rule.code.startswith(wanted.upper()))
    ]
    if not found:
        known = [name for rule in rules for name in (rule.code, rule.name)]
        hint = did_you_mean(wanted.upper() if wanted[-1:].isdigit() else wanted, known)
        raise UsageError(f"there is no rule {wanted!r}.{hint} `qnumcheck explain` lists them.")
    return found
