"""The tests that hold where an operation runs, and what they say of its values."""

from collections.abc import Iterator, Sequence

from qnumcheck.lint.terms import Condition, Term, parts, same, strip

# How many operations after a value a mask is looked for.
_MOST_STEPS_AHEAD = 6
# The tests whose parts all share their outcome, if that is true and if it is false.
_SPLITS = {True: ("and", "all", "cast", "each"), False: ("or", "any", "cast", "each")}
SELECTORS = ("where", "nonzero", "flatnonzero", "argwhere")


def conditions(term: Term) -> list[Condition]:
    """Return the tests that hold for an operation, or for those of its results that are kept."""
    known = list(term.place.conditions)
    if mask := term.option("where"):
        known.append((mask, True))
    for _ in range(_MOST_STEPS_AHEAD):
        if len(term.uses) != 1:
            break
        use = term.uses[0]
        if mask := use.option("where"):
            known.append((mask, True))
        if use.op == "where" and use.args[0].origin is not term.origin:
            known.append((use.args[0], use.args[1].origin is term.origin))
        elif use.op == "index" and use.args[0].origin is term.origin:
            known.append((use.args[1], True))
        term = use
    return known


def facts(known: Sequence[Condition]) -> Iterator[Condition]:
    """Break tests down into those that must each hold or each fail."""
    pending = list(known)
    for _ in range(200):
        if not pending:
            return
        test, truth = pending.pop()
        if test.op == "not":
            pending.append((test.args[0], not truth))
        elif (test.op == "call" and test.text in SELECTORS) or test.op in _SPLITS[truth]:
            pending += ((arg, truth) for arg in test.args)
        elif test.op == "index" and test.args[0].text in SELECTORS:
            pending.append((test.args[0], truth))
        else:
            yield test, truth


def orders(known: Sequence[Condition]) -> Iterator[tuple[Term, Term, bool]]:
    """Yield ``low, high, strictly`` for each comparison that holds."""
    for test, truth in facts(known):
        if test.op in ("less", "less_equal"):
            low, high = test.args if truth else reversed(test.args)
            yield low, high, (test.op == "less") == truth


def is_ordered(larger: Term, smaller: Term, at: Term) -> bool:
    """Tell whether an enclosing test has put two values in this order."""
    return any(
        same(strip(low, ("abs",)), smaller) and same(strip(high, ("abs",)), larger)
        for low, high, _ in orders(conditions(at))
    )


def is_tested_whole(value: Term, at: Term) -> bool:
    """Tell whether an enclosing test has found a value equal to its own whole part."""
    return any(
        (truth and test.text == "is_integer" and test.callee and same(test.callee.args[0], value))
        or (test.op == ("equal" if truth else "not_equal") and _is_and_its_whole(test, value))
        for test, truth in facts(conditions(at))
    )


def _is_and_its_whole(test: Term, value: Term) -> bool:
    return all(same(strip(side, ("round", "floor", "cast")), value) for side in test.args)


def tested_around(term: Term) -> Iterator[Term]:
    """Yield all that the tests around an operation are computed from."""
    return (part for test, _ in term.place.conditions for part in parts(test))
