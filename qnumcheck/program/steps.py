"""A program: steps that read and write numbered slots, with no dead code.

A step's name and ``params`` are those of a JAX primitive, whatever framework it came from. A step
with ``bodies`` calls the first of them on its operands (those at ``params["passed"]``, if that is
there), unless it is one of these:

``cond``
    runs the body that its first operand selects, on the others.
``scan``
    takes ``params["fixed"]`` constants, ``params["carried"]`` carried values, and then arrays of
    ``params["length"]`` rows, which it may go through in ``params["reverse"]``.
``while``
    takes ``params["tested"]`` constants for its first body, the condition, then those of its second
    up to ``params["fixed"]``, and then the carried values.
``reduce``
    folds ``params["dimensions"]`` with its body.

A record adds ``take`` and ``add_at``, and steps with a ``params["reason"]`` against a replay.
There, an ``add`` has ``params["in_product"]`` if it is one more term of a product, as a bias is.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qnumcheck.core.frames import Frame, innermost
from qnumcheck.core.wording import printable
from qnumcheck.program.types import ArrayType


@dataclass(eq=False)
class Step:
    """An operation at one place in the program. A function called twice gives two sets of steps."""

    name: str
    params: Mapping[str, Any]
    operands: list[ArrayType]
    results: list[ArrayType]
    #: The lines outside the framework that led here, with their columns, innermost first.
    frames: tuple[Frame, ...]
    inputs: list[int]
    #: ``None`` stands for a result that nothing uses.
    outputs: list[int | None]
    #: The slots that no later step reads.
    frees: list[int] = field(default_factory=list)
    #: The function that this step calls, if that is the framework's own, such as ``expm``.
    function: str | None = None
    #: Whether its body only says what it means, and is not what the framework runs.
    has_stand_in: bool = False
    #: Whether it steers an adaptive solver or tells its outcome. The framework's result is kept.
    steers_solver: bool = False
    #: Whether the framework was differentiating when it made this step.
    is_derivative: bool = False
    caller: "Step | None" = field(default=None, repr=False)
    bodies: list["Program"] = field(default_factory=list, repr=False)
    #: The path of the torch module that was running.
    module: str = ""

    @property
    def place(self) -> str:
        """`` at file:line`` for the user's line, or nothing."""
        frame = innermost(self.frames)
        return f" at {printable(str(frame))}" if frame else ""

    def passed(self, body: "Program") -> Sequence[int]:
        """Return the place among the operands of what each input of a body starts from."""
        places = range(len(self.inputs))
        if self.name == "while":
            tested, fixed = self.params["tested"], self.params["fixed"]
            is_test = body is self.bodies[0]
            return [*places[:tested], *places[fixed:]] if is_test else places[tested:]
        passed: Sequence[int] = self.params.get("passed", places)
        return places[1:] if self.name == "cond" else passed

    def callers(self) -> Iterator["Step"]:
        if self.caller is not None:
            yield self.caller
            yield from self.caller.callers()

    @property
    def is_internal(self) -> bool:
        """Whether this step is part of one of the framework's own functions."""
        return any(caller.function for caller in self.callers())

    def walk(self) -> Iterator["Step"]:
        """Yield this step and every step inside it."""
        yield self
        for body in self.bodies:
            yield from body.walk()


@dataclass(eq=False)
class Program:
    """``constants`` fills some of the slots beforehand."""

    slots: int
    constants: dict[int, Any]
    inputs: list[int | None]
    steps: list[Step]
    outputs: list[int | None]

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield from step.walk()

    def readers(self) -> dict[int, Step]:
        """Return the first step that reads each slot, looking inside the user's calls and loops."""
        found: dict[int, Step] = {}
        for step in self.steps:
            for body in step.bodies if step.function is None and step.name != "reduce" else ():
                inner = body.readers()
                for place, slot in zip(step.passed(body), body.inputs, strict=True):
                    if slot in inner:
                        found.setdefault(step.inputs[place], inner[slot])
            for slot in step.inputs:
                found.setdefault(slot, step)
        return found

    def read_constants(self) -> Iterator[tuple[Any, Step]]:
        """Yield every constant, those of the bodies too, with the first step that reads it."""
        if self.constants:
            readers = self.readers()
            yield from (
                (self.constants[s], step) for s, step in readers.items() if s in self.constants
            )
        for step in self.steps:
            for body in step.bodies:
                yield from body.read_constants()
