"""Chains as users write them, checked and turned into numbers. Repeats are not expanded."""

from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qnumcheck.circuits import Repeat
from qnumcheck.core.arguments import scalar
from qnumcheck.core.errors import LimitError, UsageError

Label: TypeAlias = str | int
Chain: TypeAlias = Sequence[Label | Repeat[Label]]

# Even complex128 promises only three digits at this length.
MAX_LENGTH = 10**12
MAX_WRITTEN = 100_000_000
MAX_CHAINS = 10_000_000
_SHORT = 4


@dataclass(frozen=True)
class WordGroup:
    """A word made of other words, ``times`` times over."""

    parts: list[int]
    times: int
    depth: int


class InternedChains:
    """The chains as numbered words. A word is a run of labels, or a group of earlier words."""

    def __init__(self, chains: Iterable[Any]) -> None:
        self.codes: dict[Label, int] = {}
        """Labels are numbered from 1, in the order in which they appear."""
        self.runs: dict[int, NDArray[Any]] = {}
        self.groups: dict[int, WordGroup] = {}
        self.sizes: list[int] = []
        self.chains: list[int] = []
        # A repeat is kept beside its word, so that its id is not given to another.
        self._repeats: dict[int, tuple[int, Repeat[Any]]] = {}
        self._written = 0
        for chain in as_lists(chains):
            word = self._word(chain, 1)
            check_length(self.sizes[word], self._place)
            self.chains.append(word)

    @property
    def _place(self) -> str:
        return f"chain {len(self.chains)}"

    def _word(self, items: Sequence[Any], times: int) -> int:
        self._written += len(items)
        _check_written(self._written)
        if not _holds_repeats(items):
            parts = [self._run(items)]
        else:
            parts = []
            for are_repeats, alike in groupby(items, lambda item: isinstance(item, Repeat)):
                run = list(alike)
                parts += map(self._repeat, run) if are_repeats else [self._run(run)]
        if len(parts) == times == 1:
            return parts[0]
        depth = max((self.groups[part].depth for part in parts if part in self.groups), default=0)
        self.groups[len(self.sizes)] = WordGroup(parts, times, depth + 1)
        return self._numbered(times * sum(self.sizes[part] for part in parts))

    def _repeat(self, repeat: Repeat[Any]) -> int:
        if id(repeat) not in self._repeats:
            check_length(repeat.size, self._place)
            word = self._word(repeat.operations, repeat.times) if repeat.size else self._run(())
            self._repeats[id(repeat)] = word, repeat
        return self._repeats[id(repeat)][0]

    def _run(self, labels: Sequence[Any]) -> int:
        try:
            codes = self._look_up(labels)
        except (KeyError, TypeError) as error:
            if isinstance(error, TypeError):  # JAX's scalars cannot be hashed.
                labels = list(map(scalar, labels))
            self._learn(labels)
            codes = self._look_up(labels)
        self.runs[len(self.sizes)] = codes
        return self._numbered(len(labels))

    def _look_up(self, labels: Sequence[Any]) -> NDArray[Any]:
        # Millions of labels pass through here. itemgetter and bytes each take them in one C loop.
        if len(labels) < 2:
            return np.array([self.codes[label] for label in labels], np.int32)
        codes = itemgetter(*labels)(self.codes)
        if len(self.codes) < 256:
            return np.frombuffer(bytearray(codes), np.uint8)
        return np.array(codes, np.int32)

    def _learn(self, labels: Sequence[Any]) -> None:
        for kind in set(map(type, labels)):
            if kind is bool or not issubclass(kind, str | int | np.integer):
                label = next(label for label in labels if type(label) is kind)
                raise UsageError(
                    f"{self._place} holds {label!r:.60}, but a label is a string or an integer"
                )
        for label in dict.fromkeys(labels):
            self.codes.setdefault(scalar(label), len(self.codes) + 1)

    def _numbered(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1


def as_lists(chains: Iterable[Any]) -> list[Chain]:
    """Return the chains as lists or tuples, whether they came as arrays, generators or repeats."""
    if not _is_ordered(chains):
        raise UsageError(f"expected a list of chains, not {type(chains).__name__}")
    result: list[Chain] = []
    written = 0
    for index, chain in enumerate(chains):
        if index == MAX_CHAINS:
            raise LimitError(f"the chains are past the limit of {MAX_CHAINS:,} chains")
        if not isinstance(chain, list | tuple):
            chain = _as_list(chain, index, written)
        written += len(chain)
        _check_written(written)
        result.append(chain)
    return result


def check_length(length: int, place: str) -> None:
    if length > MAX_LENGTH:
        raise LimitError(f"{place}: past the limit of length, 10^12 gates ({MAX_LENGTH:,})")


def _as_list(chain: Any, index: int, written: int) -> list[Any]:
    if isinstance(chain, Repeat):
        return [chain]
    if not _is_ordered(chain):
        raise UsageError(
            f"chain {index} is {chain!r:.60}, not a list of labels. Chains look like "
            "[['Gx', 'Gy'], ['Gx']]"
        )
    if isinstance(chain, range):
        chain = chain[: MAX_WRITTEN + 1]  # len() overflows on a vast one.
    if isinstance(chain, Sized):
        _check_written(written + len(chain))
    if not hasattr(chain, "tolist"):
        return list(islice(chain, MAX_WRITTEN - written + 1))
    try:
        return list(chain.tolist())
    except TypeError:
        raise UsageError(f"chain {index} is traced by JAX: make the plan outside jit") from None


def _is_ordered(items: object) -> bool:
    is_collection = isinstance(items, Iterable) and getattr(items, "ndim", 1) != 0
    return is_collection and not isinstance(items, str | bytes | Mapping | Set)


def _holds_repeats(items: Sequence[Any]) -> bool:
    """Joining strings and summing integers tell this several times sooner than isinstance."""
    if len(items) > _SHORT and type(items[0]) in (str, int):
        with suppress(TypeError, ValueError, OverflowError):
            _ = "".join(items) if isinstance(items[0], str) else sum(items)
            return False
    return any(isinstance(item, Repeat) for item in items)


def _check_written(labels: int) -> None:
    if labels > MAX_WRITTEN:
        raise LimitError(
            f"the chains are past the limit of {MAX_WRITTEN:,} labels written out in all; "
            "write what repeats as qn.Repeat(labels, times)"
        )
