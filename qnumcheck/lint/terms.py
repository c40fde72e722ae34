"""Terms: expressions with names resolved and spellings normalised. Rules see nothing else."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import libcst as cst

    from qnumcheck.lint.reading.scopes import Function, Scope

T = TypeVar("T")
Condition = tuple["Term", bool]

_COMMUTATIVE = frozenset({"add", "mul", "maximum", "minimum", "equal", "not_equal", "and", "or"})
_NAMED = frozenset({"literal", "global", "attribute", "call", "self"})
_UNIQUE = frozenset({"unknown", "parameter", "function", "carried", "other", "random", "each"})


@dataclass(frozen=True, slots=True)
class Circumstances:
    """Where a term is evaluated: the tests that hold there, and the ``with`` blocks around it."""

    scope: Scope
    conditions: tuple[Condition, ...] = ()
    contexts: tuple[Term, ...] = ()


@dataclass(eq=False, repr=False, slots=True)
class Term:
    """One operation and its operands.

    ``op`` is a key of ``operations.SIGNATURES``, or one of the forms that no library offers:

    ========== ==========================================================================
    literal    ``number``, or a string, ``None``, ``True`` or ``False`` as ``text``
    parameter  an argument, with any ``default`` and ``annotation`` as keywords; or ``self``
    unknown    any other value that cannot be traced
    global     something imported or built in, with its dotted path as ``text``
    function   a ``def`` or ``lambda``; ``class`` is a class, named by ``text``
    call       a call of anything else, named by ``text``
    attribute  ``args[0].text``
    index      ``args[0][args[1]]``, also an item in a loop or an unpacking
    stored     ``args[0]`` after ``args[2]`` was put at the index ``args[1]``
    sequence   a list, tuple or set; ``each`` is a comprehension, with its one element
    slice      a slice, with the keywords ``lower``, ``upper`` and ``step``
    dictionary a dictionary, with its entries as keywords
    either     one of ``args``, by the branch taken
    carried    a variable that a loop changes, with its first value
    assign     ``args[1]`` assigned to ``args[0]``, an attribute of something imported
    import     an import of the dotted path ``text``
    other      anything else that consumes ``args``, such as ``return``
    ========== ==========================================================================

    Reading a name gives a copy of the term that was assigned to it: ``node`` is then the name,
    and ``origin`` the term as it was computed.
    """

    op: str
    args: tuple[Term, ...]
    node: cst.CSTNode
    place: Circumstances
    keywords: Mapping[str, Term] = field(default_factory=dict)
    text: str = ""
    number: complex | None = None
    library: str = ""
    callee: Term | None = None
    function: Function | None = None
    names: tuple[str, ...] = ()
    uses: list[Term] = field(default_factory=list)
    source: Term | None = None
    helper_call: Term | None = None
    depth: int = 0
    facts: dict[object, Any] = field(default_factory=dict)

    __match_args__ = ("op", "args")

    @property
    def origin(self) -> Term:
        return self.source or self

    @property
    def scope(self) -> Scope:
        return self.place.scope

    @property
    def real(self) -> float | None:
        """The folded value, if it is a real number."""
        return None if self.number is None or isinstance(self.number, complex) else self.number

    @property
    def is_none(self) -> bool:
        return self.op == "literal" and self.text == "None"

    def option(self, *names: str) -> Term | None:
        """Return the first of these keyword arguments that is given and is not ``None``."""
        for name in names:
            if (term := self.keywords.get(name)) and not term.is_none:
                return term
        return None

    def seen_at(self, node: cst.CSTNode, place: Circumstances, name: str = "") -> Term:
        """Return this value as it is read somewhere else, perhaps under another name."""
        names = (name, *self.names[:3]) if name and name not in self.names else self.names
        return Term(
            self.op,
            self.args,
            node,
            place,
            self.keywords,
            self.text,
            self.number,
            self.library,
            self.callee,
            self.function,
            names,
            self.uses,
            self.source or self,
            self.helper_call,
            self.depth,
            {},
        )


def fact(question: Callable[[Term], T]) -> Callable[[Term], T]:
    """Keep the answer on the term: terms share operands, so plain recursion is exponential."""

    @wraps(question)
    def remembered(term: Term) -> T:
        if question not in term.facts:
            term.facts[question] = question(term)
        answer: T = term.facts[question]
        return answer

    return remembered


@fact
def _fingerprint(term: Term) -> int:
    if term.number is not None:
        return hash(repr(complex(term.number)))
    if term.op in _UNIQUE:
        return id(term.origin)
    operands = [_fingerprint(arg) for arg in term.args]
    options = frozenset((key, _fingerprint(value)) for key, value in term.keywords.items())
    callee = _fingerprint(term.callee) if term.op == "call" and term.callee else 0
    name = term.text if term.op in _NAMED else ""
    order = sorted(operands) if term.op in _COMMUTATIVE else operands
    return hash((term.op, name, callee, options, *order))


def same(first: Term, second: Term) -> bool:
    """Tell whether two terms compute the same value, casts and copies aside."""
    return _fingerprint(strip_casts(first)) == _fingerprint(strip_casts(second))


def strip(term: Term, ops: frozenset[str] | set[str] | tuple[str, ...]) -> Term:
    """Return what is inside any number of these operations, following their first operand."""
    while term.op in ops and term.args:
        term = term.args[0]
    return term


def strip_casts(term: Term) -> Term:
    """Look through casts and copies: ``float(x)`` and ``x.item()`` are ``x``."""
    return strip(term, ("cast", "copy"))


def parts(term: Term, enter: Callable[[Term], bool] = lambda _: True) -> Iterator[Term]:
    """Yield a term and what it is computed from, going below only those that ``enter`` accepts."""
    seen = set()
    pending = [term]
    while pending:
        part = pending.pop()
        if part.helper_call:
            pending.append(part.helper_call)
        if part.origin not in seen:
            seen.add(part.origin)
            yield part
            if enter(part):
                pending += (*part.keywords.values(), *reversed(part.args))


def consumers(term: Term, through: Callable[[Term], bool]) -> list[Term]:
    """Return what uses a value in the end, looking past the operations that ``through`` accepts."""
    found, seen, pending = [], set(), list(term.uses)
    while pending:
        use = pending.pop()
        if use not in seen:
            seen.add(use)
            if through(use) and use.uses:
                pending += use.uses
            else:
                found.append(use)
    return found
