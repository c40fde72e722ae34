"""Sets of chains: long-tailed ones, and the germ powers of gate-set tomography."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from hypothesis import strategies as st

from qnumcheck.circuits import Repeat
from qnumcheck.circuits.limits import check_gates
from qnumcheck.circuits.repeat import expanded
from qnumcheck.core import arguments
from qnumcheck.core.errors import UsageError
from qnumcheck.strategies._angles import chosen
from qnumcheck.strategies.choices import Drawn, Seeded, count_up_to

Chains: TypeAlias = list[list[Any]]

_MOST_DRAWN = 4
_MEDIAN_LENGTH = 8


@dataclass(frozen=True)
class _Bounds:
    labels: tuple[str | int, ...]
    chains: int
    length: int

    def short(self, *, least: int) -> st.SearchStrategy[list[Any]]:
        most = min(_MOST_DRAWN, self.length)
        return st.lists(st.sampled_from(self.labels), min_size=least, max_size=most)


def chains(
    labels: Iterable[str | int],
    *,
    max_chains: int = 50,
    max_length: int = 1000,
    kinds: Iterable[str] | None = None,
    repeats: bool = False,
) -> st.SearchStrategy[Chains]:
    """Generate lists of chains, each a list of labels. The first chain is short and not empty.

    ``kinds`` chooses among ``pair``, ``ragged`` and ``germ``. With ``repeats``, a germ's power is
    written as a ``Repeat`` and not spelled out.
    """
    max_chains = arguments.count("max_chains", max_chains)
    bounds = _Bounds(_checked(labels), max_chains, arguments.count("max_length", max_length))
    wanted = chosen("kind of chains", kinds, _RECIPES)
    check_gates(bounds.chains * (1 if repeats and "ragged" not in wanted else bounds.length))
    return _sets(bounds, wanted, repeats)


def _checked(labels: Any) -> tuple[str | int, ...]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise UsageError(f"labels must be a list of strings or integers, not {labels!r:.60}")
    # A set's order differs from run to run, and the same seed must give the same chains.
    ordered = sorted(labels, key=repr) if isinstance(labels, set | frozenset) else labels
    plain = list(map(arguments.scalar, ordered))
    if not plain or any(type(each) is bool or not isinstance(each, str | int) for each in plain):
        raise UsageError(f"labels must be one or more strings or integers, not {plain!r:.60}")
    return tuple(dict.fromkeys(plain))


@st.composite
def _sets(draw: st.DrawFn, bounds: _Bounds, kinds: tuple[str, ...], repeats: bool) -> Chains:
    drawn = Drawn(draw)
    made = _RECIPES[drawn.pick(kinds)](drawn, bounds)
    return made if repeats else [list(expanded(chain)) for chain in made]


def _pair(drawn: Drawn, bounds: _Bounds) -> Chains:
    """Two different gates: the least that shows a wrong order, and what failures shrink to."""
    first = drawn.pick(bounds.labels)
    second = drawn.pick([label for label in bounds.labels if label != first] or [first])
    return [[first, second][: bounds.length]]


def _ragged(drawn: Drawn, bounds: _Bounds) -> Chains:
    """A few drawn chains, one long one, and more whose lengths have a Pareto tail."""
    made = [drawn.draw(bounds.short(least=1))]
    made += drawn.draw(st.lists(bounds.short(least=0), max_size=min(2, bounds.chains - 1)))
    count = count_up_to(drawn, bounds.chains - len(made) + 1) - 1
    longest, seeded = count_up_to(drawn, bounds.length), Seeded(drawn.fraction())
    for index in range(count):
        length = int(_MEDIAN_LENGTH / (1 - seeded.fraction())) - _MEDIAN_LENGTH
        if index and seeded.fraction() < 0.1:
            made.append(list(seeded.pick(made)))
        else:
            length = min(length, longest) if index else longest
            made.append([seeded.pick(bounds.labels) for _ in range(length)])
    return made


def _germ(drawn: Drawn, bounds: _Bounds) -> Chains:
    """prefix + germ^k + suffix. A repeated gate repeats its rounding error, which adds up."""
    germs = drawn.draw(st.lists(bounds.short(least=1), min_size=1, max_size=3))
    fiducials = [[], *drawn.draw(st.lists(bounds.short(least=1), max_size=3))]
    count = count_up_to(drawn, bounds.chains) - 1
    longest, seeded = count_up_to(drawn, bounds.length), Seeded(drawn.fraction())
    made = [list(germs[0])]
    for index in range(count):
        germ, prefix, suffix = seeded.pick(germs), seeded.pick(fiducials), seeded.pick(fiducials)
        if len(prefix + germ + suffix) > bounds.length:
            prefix = suffix = []
        most = max((longest - len(prefix) - len(suffix)) // len(germ), 1)
        times = 1 << seeded.pick(range(most.bit_length())) if index else most
        made.append([*prefix, Repeat(germ, times), *suffix])
    return made


_RECIPES: dict[str, Callable[[Drawn, _Bounds], Chains]] = {
    "pair": _pair,
    "ragged": _ragged,
    "germ": _germ,
}
