"""Which value of the record each array and number of the running function stands for."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.numpy import twins
from qnumcheck.frontends.numpy.tracked import (
    NUMBERS,
    TrackedArray,
    TrackedNumber,
    mapped,
    plain,
    tracked,
    tracked_number,
)
from qnumcheck.frontends.recording.memory import Memory
from qnumcheck.frontends.recording.recorder import Place, Recorder, Value
from qnumcheck.program.types import is_float


class Values:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self.memory = recorder, Memory(recorder)
        self._token = object()
        # The Python numbers that have left the record, by their ``id``.
        self._gone: dict[int, tuple[complex, Value]] = {}
        self._dependent: set[Value] = set()
        self._examined = 0
        self._last_seen: Place | None = None

    def argument(self, given: Any) -> Any:
        value = self._recorder.argument(np.array(given))
        self._dependent.add(value)
        return self.holding(given, value)

    def sees(self, nested: Any) -> bool:
        """Tell whether anything in some lists and tuples is followed by the record."""
        return any(
            isinstance(x, TrackedArray | TrackedNumber) or id(x) in self._gone
            for x in leaves(nested)
        )

    def lose_sight(self) -> None:
        """Note a line at which compiled code may fill an array, in case that is the result."""
        self._last_seen = self._recorder.place()

    def result(self, returned: Any) -> Value:
        """``complex(z)`` hides which object it was made of, so a long number is known by value."""
        self._recorder.fixed_place = self._last_seen
        if not self.sees(returned) and isinstance(returned, float | complex):
            for number, value in reversed(self._gone.values()):
                is_long = returned != complex(np.complex64(returned))
                if is_long and np.array_equal(number, returned, equal_nan=True):
                    return self.cast(value, np.asarray(returned).dtype)
        return self.of(returned)

    def of(self, x: Any) -> Value:
        if isinstance(x, TrackedNumber) and x.owner is self._token:
            value: Value = x.value
            return value
        if id(x) in self._gone:
            return self.cast(self._gone[id(x)][1], np.asarray(x).dtype)
        if type(x) in (list, tuple):
            if not self.sees(x):
                return self._recorder.constant(np.array(x))
            return self.taken(*self.numbered(x), np.array(plain(x)))
        if isinstance(x, np.ndarray):
            return self.memory.read(np.asarray(x))
        return self._recorder.constant(np.array(plain(x)))

    def holding(self, made: Any, value: Value) -> Any:
        """Return the tracked form of a result."""
        if not isinstance(made, np.ndarray):
            return tracked_number(made, value, self._token)
        self.memory.write(np.asarray(made), value)
        return tracked(made)

    def numbered(self, data: Any) -> tuple[list[Value], Any]:
        """Return the values in some nested data, and the data with positions for entries."""
        sources, start = list[Value](), 0

        def numbered(x: Any) -> Array:
            nonlocal start
            sources.append(self.of(x))
            places = positions(plain(x), start)
            start += places.size
            return places

        return sources, mapped(numbered, data)

    def taken(self, sources: Sequence[Value], places: Any, made: Any) -> Value:
        result = np.array(made)
        sources = [self.cast(source, result.dtype) for source in sources]
        places = np.reshape(places, result.shape)
        if len(sources) == 1 and np.array_equal(places, positions(sources[0].array)):
            return sources[0]
        entries = np.concatenate([source.array.reshape(-1) for source in sources])
        if not np.array_equal(entries[places], result, equal_nan=True):
            return self._recorder.apply("a rearrangement", None, sources, {}, [result])[0]
        return self._recorder.take(places, sources, result)

    def cast(self, value: Value, dtype: Any) -> Value:
        old = value.array
        if old.dtype == dtype:
            return value
        drops_part = old.dtype.kind == "c" and dtype.kind not in "bc"
        new = (old.real if drops_part else old).astype(dtype)
        if not (value.computed or self.depends(value)) and np.array_equal(old, new):
            return self._recorder.constant(new)
        is_narrowed = is_float(new) and old.real.dtype == float and new.real.dtype != float
        if is_narrowed and not (drops_part or self.depends(value)):
            return self._recorder.constant(new, written=old.astype(np.promote_types(dtype, float)))
        twin = jnp.real if drops_part else twins.identity
        return self._recorder.apply("astype", twin, [value], {}, [new])[0]

    def depends(self, value: Value) -> bool:
        """Tell whether the arguments reach a value. With none, any value may matter."""
        operations = self._recorder.operations
        for operation in operations[self._examined :]:
            if not self._dependent.isdisjoint(operation.operands):
                self._dependent.update(operation.results)
        self._examined = len(operations)
        return value in self._dependent or not self._recorder.inputs

    def let_go(self, number: Any, value: Value) -> Any:
        """Return a Python number that is known again by its ``id``, as no constant shares that."""
        if share := self._recorder.share if self.depends(value) else 0:
            number = number * (1 - share) or share
        number = np.array(number).item()
        self._gone[id(number)] = number, self.taken([value], 0, value.array.reshape(()))
        return number


def is_worth_tracking(constant: Any) -> bool:
    """A buffer of floats may be written to, and a matrix's ``dot`` may meet a tracked vector."""
    is_array = isinstance(constant, np.ndarray) and is_numeric(constant)
    return is_array and (is_float(constant) or constant.ndim > 1)


def leaves(nested: Any) -> Iterator[Any]:
    if type(nested) in (list, tuple, dict):
        for each in nested.values() if type(nested) is dict else nested:
            yield from leaves(each)
    else:
        yield nested


def is_numeric(x: Any) -> bool:
    """A masked array, a long double or an integer past 64 bits is more than a record holds."""
    if not isinstance(x, (*NUMBERS, np.ndarray)) or hasattr(type(x), "mask"):
        return False
    array = x if isinstance(x, np.ndarray) else np.asarray(plain(x))
    return array.dtype.kind in "biu" or is_float(array)


def positions(like: Any, start: int = 0) -> Array:
    """Number the entries in the usual order, but lay them out in memory as ``like`` is."""
    places = np.empty_like(np.asarray(like), int)
    places[...] = np.arange(start, start + places.size).reshape(places.shape)
    return places
