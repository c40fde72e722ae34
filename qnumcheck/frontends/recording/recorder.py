"""The record of one run: its operations, its constants, and the values that Python read."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import CodeType, FrameType
from typing import Any

import numpy as np

from qnumcheck.core.errors import LimitError
from qnumcheck.core.formats import FLOAT32, format_of
from qnumcheck.core.frames import Frame, frame_at
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.pytrees import instances
from qnumcheck.frontends.recording import integers
from qnumcheck.program.types import ArrayType, is_float

OPERATIONS = 200_000
#: A record keeps a copy of every result.
BYTES = 1 << 31

#: An operation's meaning in ``jax.numpy``. It must be the same object at each call.
Twin = Callable[..., Any]


@dataclass(eq=False)
class Value:
    """An array as the framework had it. It must never be written to.

    One that is ``computed`` is a result of an operation, and may be another in a replay.
    """

    array: Array
    computed: bool = False
    #: The double that a constant was rounded from.
    written: Array | None = None

    @cached_property
    def type(self) -> ArrayType:
        return ArrayType(self.array.shape, self.array.dtype)


@dataclass(eq=False)
class Place:
    """A call stack, innermost first, as code and offsets; and the path of a torch module."""

    stack: Sequence[tuple[CodeType, int]] = ()
    module: str = ""
    _frames: tuple[Frame, ...] = ()

    def frames(self, known: dict[tuple[int, int], Frame]) -> tuple[Frame, ...]:
        """``known`` spares hashing the same code again."""
        self._frames = self._frames or tuple(
            known.get(key := (id(code), offset)) or known.setdefault(key, frame_at(code, offset))
            for code, offset in self.stack
        )
        return self._frames

    @property
    def key(self) -> tuple[Frame, ...]:
        """The same in every run. An offset is not: it moves once Python has specialised a call."""
        return self.frames({})

    def ends_as(self, other: "Place") -> bool:
        """Tell whether the innermost frames are at the same spot of the source."""
        return self.stack[:1] == other.stack[:1] or self.key[:1] == other.key[:1]


@dataclass(eq=False)
class Operation:
    """With a ``twin``, ``arguments`` holds its positional and keyword ones, and so the operands.

    Without one, it is a single step: the primitive of that ``name``, if there is such.
    """

    name: str
    place: Place
    operands: list[Value]
    results: list[Value]
    twin: Twin | None = None
    arguments: Any = None
    #: For an operation on integers alone: the framework's way to do it on others.
    redo: Callable[..., Sequence[Array]] | None = None


@dataclass(frozen=True, eq=False)
class Mark:
    """A constant that came in, or a decision that went out. ``leak`` is where a float last left."""

    place: Place
    value: Value
    leak: Place | None
    is_decision: bool = False


class Recorder:
    """Frames in files that start with one of ``hidden`` are left out of every place.

    It is made by the function that then starts the run, whose own callers are left out too. Arrays
    that it is given are kept, so they must be copies that nothing writes to.
    """

    def __init__(self, hidden: tuple[str, ...], most: int = OPERATIONS) -> None:
        self.inputs: list[Value] = []
        self.operations: list[Operation] = []
        self.marks: list[Mark] = []
        #: The first line of each function that has a derivative rule of its own, or is one.
        self.trusted_rules: dict[Frame, None] = {}
        #: Where a float was last read out of the record.
        self.leak: Place | None = None
        #: Stands for the call stack while it is set, as in a backward pass.
        self.fixed_place: Place | None = None
        self.module = ""
        #: In a run that looks for escapes, a float that Python reads may shrink by this share.
        self.share = 0.0
        self._hidden, self._most, self._bytes = hidden, most, 0
        self._base: FrameType | None = sys._getframe(1)

    def close(self) -> None:
        self._base = None

    def place(self) -> Place:
        if self.fixed_place:
            return self.fixed_place
        stack, base, hidden = [], self._base, self._hidden
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not base:
            code = frame.f_code
            if not code.co_filename.startswith(hidden):
                stack.append((code, frame.f_lasti))
            frame = frame.f_back
        return Place(stack, self.module)

    def argument(self, array: Array) -> Value:
        """Take in the next of the call's floating-point arrays."""
        self.inputs.append(Value(array))
        return self.inputs[-1]

    def constant(self, array: Array, written: Array | None = None) -> Value:
        """Take in an array that no recorded operation made.

        One that is drawn at random is a plain ``Value(array)``, which is not watched for escapes.
        """
        value = Value(array, written=written)
        self.marks.append(Mark(self.place(), value, self.leak))
        return value

    def apply(
        self,
        name: str,
        twin: Twin | None,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        results: Sequence[Array],
    ) -> list[Value]:
        """Record that ``twin(*args, **kwargs)`` is what the framework's ``results`` stand for.

        Each ``Value`` there, also within lists and tuples, reaches the twin as an array, with
        floats as doubles whatever their dtype. So does each Python float or complex, which becomes
        a constant. All else is a setting, and must be hashable, a list or a slice.

        A twin holds no loop or ``cond``. If there is none, or it raises, or gives ``None`` or
        another shape for a result, a replay that needs that says that the operation has no rule.
        """
        operation = Operation(name, self.place(), [], _computed(results), twin)
        described = partial(self._described, operation, [args, *kwargs.values()])
        operation.arguments = (
            described(tuple(args)),
            tuple((key, described(x)) for key, x in kwargs.items()),
        )
        return self._add(operation)

    def take(self, places: Value | Array, sources: Sequence[Value], result: Array) -> Value:
        """Record a move: ``result`` has the entries at ``places`` of the flattened ``sources``.

        They all have its dtype. Any indexing, joining or padding can be recorded so, with no twin,
        by doing the same to arrays of positions.
        """
        operands = [places if isinstance(places, Value) else Value(places), *sources]
        if not is_float(result) and not any(x.computed for x in operands):
            return self.constant(result)
        return self._add(Operation("take", self.place(), operands, _computed([result])))[0]

    def add_at(self, total: Value, places: Value | Array, terms: Value, result: Array) -> Value:
        """Record that each of some terms is added to the flattened ``total``, at its place."""
        operands = [total, places if isinstance(places, Value) else Value(places), terms]
        return self._add(Operation("add_at", self.place(), operands, _computed([result])))[0]

    def on_true_integers(
        self,
        name: str,
        twin: Twin | None,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        results: Sequence[Array],
        redo: Callable[..., Sequence[Array]],
    ) -> list[Value]:
        """Record an operation on integers as ``apply`` does, if a wrap-around could matter to it.

        Otherwise, or where the twin fails, it is one for ``on_integers``.
        """
        given = [*args, *kwargs.values()]
        operands = list(values_in(given))
        numbers = [*(x.array for x in operands), *(x for x in given if isinstance(x, int))]
        is_computed = any(x.computed for x in operands)
        twin = twin and integers.twin_for(name, twin, numbers, results[0], is_computed=is_computed)
        if twin is None:
            return self.on_integers(name, redo, operands, results)
        values = self.apply(name, twin, args, kwargs, results)
        self.operations[-1].redo = redo
        return values

    def on_integers(
        self,
        name: str,
        redo: Callable[..., Sequence[Array]],
        operands: Sequence[Value],
        results: Sequence[Array],
    ) -> list[Value]:
        """Record an operation in which no float takes part. It needs no twin.

        ``redo`` gives its results, in their shapes, for other arrays in place of the operands.
        """
        if not any(x.computed for x in operands):
            return list(map(self.constant, results))
        return self._add(Operation(name, self.place(), [*operands], _computed(results), redo=redo))

    def left(self, value: Value) -> None:
        """Note that a value was read by something that is not recorded, as ``float`` and ``if`` do.

        Integers and truth values are then decisions, which a replay must confirm.
        """
        if is_float(value.array):
            self.leak = self.place()
        elif value.computed:
            self.marks.append(Mark(self.place(), value, self.leak, is_decision=True))

    def trust(self, function: Any) -> None:
        """Note that a derivative rests on a custom rule, unless that is the framework's own."""
        code = getattr(inspect.unwrap(function), "__code__", None)
        if code and not code.co_filename.startswith(self._hidden):
            first_line = Frame(code.co_filename, code.co_firstlineno, code.co_qualname)
            self.trusted_rules[first_line] = None

    def _described(self, operation: Operation, given: list[Any], x: Any) -> Any:
        """Return one of the ``given`` arguments in hashable form, and collect its operands."""
        if isinstance(x, float | complex):
            x = _number(x, [each.array for each in (*operation.results, *values_in(given))])
            self.marks.append(Mark(operation.place, x, self.leak))
        if isinstance(x, Value):
            operation.operands.append(x)
            return Value
        if isinstance(x, list | tuple):
            parts = [self._described(operation, given, each) for each in x]
            return (list if isinstance(x, list) else tuple, *parts)
        return (slice, x.start, x.stop, x.step) if isinstance(x, slice) else (type(x), x)

    def _add(self, operation: Operation) -> list[Value]:
        self.operations.append(operation)
        self._bytes += sum(x.array.nbytes for x in operation.results)
        if len(self.operations) > self._most or self._bytes > BYTES:
            raise LimitError(
                f"the function runs past the limit of {self._most:,} operations or of "
                f"{BYTES >> 30} GiB of results. Check a smaller case."
            )
        return operation.results


values_in = partial(instances, Value)


def rebuilt(described: Any, operands: Iterator[Any]) -> Any:
    """Return one of an operation's ``arguments``, with other things for its operands."""
    if described is Value:
        return next(operands)
    kind, *parts = described
    if kind in (list, tuple):
        return kind(rebuilt(part, operands) for part in parts)
    return slice(*parts) if kind is slice else parts[0]


def working_dtype(arrays: Iterable[Any], is_complex: bool) -> Any:
    """Return the dtype in which an operation is taken to compute, by the first float of some.

    Half precision is a matter of storage: the arithmetic is done in float32.
    """
    bits = next((format_of(x.dtype).bits for x in arrays if is_float(x)), FLOAT32.bits + 1)
    real = np.float32 if bits <= FLOAT32.bits else np.float64
    return np.result_type(real, 1j if is_complex else 1.0)


def _number(number: complex, beside: Sequence[Array]) -> Value:
    written = np.asarray(number)
    with np.errstate(over="ignore"):
        held = written.astype(working_dtype(beside, isinstance(number, complex)))
    return Value(held, written=written)


def _computed(arrays: Iterable[Array]) -> list[Value]:
    return [Value(array, computed=True) for array in arrays]
