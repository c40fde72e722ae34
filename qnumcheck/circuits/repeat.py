"""A run of operations done many times, and the walks that see through it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

from qnumcheck.circuits.limits import check_nesting
from qnumcheck.core import arguments
from qnumcheck.core.errors import UsageError

Item = TypeVar("Item")
Other = TypeVar("Other")


@dataclass(frozen=True, init=False)
class Repeat(Generic[Item]):
    """``operations``, in order, ``times`` times over: gates in a circuit, labels in a chain."""

    operations: "tuple[Item | Repeat[Item], ...]"
    times: int
    size: int = field(compare=False)
    """The number of items once every repeat is expanded."""
    depth: int = field(compare=False)
    """The number of levels of repeats, this one included."""

    def __init__(self, operations: "Iterable[Item | Repeat[Item]]", times: int) -> None:
        if isinstance(operations, str) or not isinstance(operations, Iterable):
            raise UsageError(f"Repeat takes a list of operations, not {operations!r}")
        times = arguments.count("times", times, least=0)
        body = tuple(operations)
        depth = 1 + max((item.depth for item in body if isinstance(item, Repeat)), default=0)
        check_nesting(depth)
        object.__setattr__(self, "operations", body)
        object.__setattr__(self, "times", times)
        object.__setattr__(self, "size", times * size_of(body))
        object.__setattr__(self, "depth", depth)

    def __repr__(self) -> str:
        return f"Repeat({list(self.operations)!r}, {self.times})"


def size_of(operations: Iterable[object]) -> int:
    """Count the items once every repeat is expanded."""
    return sum(item.size if isinstance(item, Repeat) else 1 for item in operations)


def expanded(operations: Iterable[Item | Repeat[Item]]) -> Iterator[Item]:
    """Yield the items in the order in which they act."""
    for item in operations:
        if not isinstance(item, Repeat):
            yield item
        elif item.size:
            body: Sequence[Item | Repeat[Item]] = item.operations
            for _ in range(item.times):
                yield from expanded(body)


def written(
    operations: Iterable[Item | Repeat[Item]], times: int = 1
) -> Iterator[tuple[Item, int]]:
    """Yield each item as it is written, with the number of times that it acts there."""
    for item in operations:
        if isinstance(item, Repeat):
            body: Sequence[Item | Repeat[Item]] = item.operations
            yield from written(body, times * item.times)
        else:
            yield item, times


def is_written_longer(operations: Iterable[object], most: int) -> bool:
    """Tell whether more than ``most`` items are written, without reading past those."""
    return next(islice(written(operations), most, None), None) is not None


def tally(operations: Sequence[Item | Repeat[Item]]) -> Counter[Item]:
    """Count how often each distinct item acts. A repeat that stands in many places is read once."""
    bodies: dict[int, Counter[Item]] = {}

    def count(items: Sequence[Item | Repeat[Item]]) -> Counter[Item]:
        counts: Counter[Item] = Counter(item for item in items if not isinstance(item, Repeat))
        for repeat in (item for item in items if isinstance(item, Repeat)):
            if id(repeat) not in bodies:
                bodies[id(repeat)] = count(repeat.operations)
            for item, times in bodies[id(repeat)].items():
                counts[item] += times * repeat.times
        return counts

    return count(operations)


def rewritten(
    operations: Sequence[Item | Repeat[Item]],
    rewrite: Callable[[Item], Iterable[Other]],
    *,
    reverse: bool = False,
) -> list[Other | Repeat[Other]]:
    """Replace each item by what ``rewrite`` gives for it, keeping the repeats."""
    repeats: dict[int, Repeat[Other]] = {}

    def visit(items: Sequence[Item | Repeat[Item]]) -> list[Other | Repeat[Other]]:
        result: list[Other | Repeat[Other]] = []
        for item in reversed(items) if reverse else items:
            if not isinstance(item, Repeat):
                result.extend(rewrite(item))
                continue
            if id(item) not in repeats:
                repeats[id(item)] = Repeat(visit(item.operations), item.times)
            result.append(repeats[id(item)])
        return result

    return visit(operations)
