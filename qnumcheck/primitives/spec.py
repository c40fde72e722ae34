"""All that is known of one primitive."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from qnumcheck.program.steps import Step
from qnumcheck.program.types import is_opaque

ExactRule = Callable[..., Any]


def as_list(results: Any) -> Sequence[Any]:
    """Return a rule's one array or several as a sequence."""
    return results if isinstance(results, list | tuple) else [results]


class Trait(Flag):
    """How a primitive treats the errors of its operands, and how it makes its own."""

    NONE = 0
    #: Acts on each entry alone.
    ELEMENTWISE = auto()
    #: Passes on absolute errors. Other elementwise primitives pass on relative ones.
    ABSOLUTE = auto()
    #: Its result is made of the same terms as its operands are.
    KEEPS_TERMS = auto()
    #: Adds or subtracts two numbers.
    SUM = auto()
    #: Adds many terms into each entry.
    LONG_SUM = auto()
    #: Its domain has an edge, where it is steep, and past which it gives NaN.
    EDGED = auto()
    #: Is infinite or undefined at some points.
    POLES = auto()
    #: Is not continuous.
    JUMPS = auto()
    #: Errs in proportion to the largest entry of a matrix.
    FACTORISATION = auto()
    #: Gives eigenvalues or singular values.
    SPECTRUM = auto()
    #: Makes floats out of nothing, out of bits or at random, so there is nothing more exact.
    NATIVE = auto()
    #: Runs code that the program does not hold.
    FOREIGN = auto()
    #: Does no arithmetic, though it is no plain move.
    REPACKS = auto()


@dataclass(frozen=True)
class Work:
    """The steps that a replay runs, the entries that they compute, and their multiply-adds.

    ``widest`` is the most entries that one of them computes on.
    """

    steps: int = 0
    operations: int = 0
    products: int = 0
    widest: int = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.steps + other.steps,
            self.operations + other.operations,
            self.products + other.products,
            max(self.widest, other.widest),
        )

    def __mul__(self, times: int) -> "Work":
        return Work(self.steps * times, self.operations * times, self.products * times, self.widest)


def _once_for_each_entry(step: Step, entries: int) -> Work:
    widest = max([entries, *(x.size for x in step.operands if not is_opaque(x))])
    return Work(1, widest, widest=widest)


@dataclass(frozen=True)
class Primitive:
    """An exact rule takes an engine, the step and its operands, and returns one array or a list.

    ``exact`` is the rule where floats take part, and ``on_integers`` a quick one where none does.
    A ``move`` computes nothing: it takes no engine, and serves arrays of any dtype. Its operands at
    ``steering`` say where the entries of the others go. ``work`` takes the step and the size of its
    largest result. ``free_results`` are a matter of choice, as the phase of an eigenvector is.
    """

    exact: ExactRule | None = None
    traits: Trait = Trait.NONE
    on_integers: ExactRule | None = None
    move: ExactRule | None = None
    steering: Container[int] = ()
    work: Callable[[Step, int], Work] = _once_for_each_entry
    free_results: slice | None = None
    #: Its kind, if a device may compute it differently and no target says how.
    unmodelled: str | None = None
