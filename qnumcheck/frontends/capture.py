"""What a front end hands to the replay."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from qnumcheck.core.frames import Frame
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import ArrayType

#: For each step that a replay follows, such as a choice of phases: its results at each visit.
Choices = dict[Step, list[Sequence[Any]]]


@dataclass(frozen=True)
class Watched:
    """The results of a run, how often it ran each body, and any loop that had to be stopped."""

    results: list[Any]
    runs: dict[Program, int]
    choices: Choices
    endless: Step | None


@dataclass(frozen=True, eq=False)
class Capture(ABC):
    """A function as a program, and the way to have its own framework compute any part of that.

    ``names`` says where each output lies in the result, whose pytree is ``structure``. Values go
    in and come out as NumPy arrays, unless they are opaque.
    """

    program: Program
    operands: list[ArrayType]
    results: list[ArrayType]
    structure: Any
    names: list[str]
    #: The integers and truth values that steered Python, where only the way it went is known.
    decisions: "Capture | None" = field(default=None, kw_only=True)
    #: The lines whose derivative this program takes from a custom rule.
    trusted_rules: Sequence[Frame] = field(default=(), kw_only=True)

    @abstractmethod
    def run(self, arguments: Sequence[Any]) -> list[Any]:
        """Return what the user's own call gives."""

    @abstractmethod
    def compute(self, step: Step, operands: Sequence[Any]) -> list[Any]:
        """Compute one step as a whole."""

    def iterate(self, loop: Step, operands: Sequence[Any]) -> list[Any]:
        """Make one pass through the body of a loop, in a framework that has loops."""
        raise NotImplementedError

    def watch(self, part: Step | Program, operands: Sequence[Any], most: int) -> Watched:
        """Compute a step or a body as a whole, but stop a ``while`` loop after ``most`` passes."""
        raise NotImplementedError
