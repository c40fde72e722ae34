"""Which recorded value each entry of memory holds, so that views and writes need no twins."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.lib.array_utils import byte_bounds

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.recorder import Recorder, Value

_Layout = tuple[int, tuple[int, ...], tuple[int, ...], Any]
_PARTS = {"real": jnp.real, "imag": jnp.imag}
# A cell holds the number of its source times this, plus its place in that source.
_SOURCE = 1 << 32
_UNKNOWN = -1


class _Buffer:
    """One allocation, as cells of one real number each: a complex entry has two."""

    def __init__(self, owner: Array, unit: Any) -> None:
        self.owner, self.unit = owner, unit
        #: The values written, each with the part of it that is meant if it is complex.
        self.sources: list[tuple[Value, str]] = []
        #: The views that are known as a whole, since the last write.
        self.views: dict[_Layout, Value] = {}
        self.unplaced: list[tuple[_Layout, Value]] = []
        self._cells: Array | None = None

    def cells(self, layout: _Layout) -> list[Array]:
        """Return the cells of a view: one array of them, or one for each part."""
        start, end = byte_bounds(self.owner)
        if self._cells is None:
            self._cells = np.full((end - start) // self.unit.itemsize, _UNKNOWN, np.int64)
        cells, size = self._cells, self.unit.itemsize
        address, shape, strides, dtype = layout
        first, steps = (address - start) // size, [stride // size * 8 for stride in strides]
        parts = range(2 if dtype.kind == "c" else 1)
        return [np.ndarray(shape, np.int64, cells, 8 * (first + part), steps) for part in parts]

    def place_writes(self) -> None:
        """Most results are only ever read whole, so this waits until a view needs it."""
        for layout, value in self.unplaced:
            places = np.arange(value.array.size).reshape(value.array.shape)
            parts = _PARTS if value.array.dtype.kind == "c" else [""]
            for part, cells in zip(parts, self.cells(layout), strict=True):
                cells[...] = len(self.sources) * _SOURCE + places
                self.sources.append((value, part))
        self.unplaced.clear()


class Memory:
    """Takes plain NumPy arrays that lie on the framework's memory, and keeps that alive.

    Arrays share memory if their ``base`` leads to the same array. Whatever has changed without a
    ``write`` is a new constant.
    """

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._buffers: dict[int, _Buffer] = {}
        self._parts: dict[tuple[Value, str], Value] = {}

    def write(self, array: Array, value: Value) -> None:
        """Note that an array now holds a value of its own shape and dtype."""
        if not array.size:
            return
        buffer, layout = self._buffer(array), _layout(array)
        if buffer.unit != _unit(array):
            buffer = self._buffers[id(buffer.owner)] = _Buffer(buffer.owner, _unit(array))
        buffer.views = {layout: value}
        buffer.unplaced.append((layout, value))

    def read(self, array: Array) -> Value:
        if not array.size:
            return Value(array.copy())
        buffer, layout = self._buffer(array), _layout(array)
        value = buffer.views.get(layout)
        if value is None and (buffer.unplaced or buffer.sources):
            buffer.place_writes()
            value = buffer.views[layout] = self._gathered(buffer, array, layout)
        if value is None or value.array.tobytes() != array.tobytes():
            value = self._recorder.constant(array.copy())
            self.write(array, value)
        return value

    def _buffer(self, array: Array) -> _Buffer:
        owner, base = array, array.base
        while base is not None:
            owner = base if isinstance(base, np.ndarray) else owner
            base = getattr(base, "base", None)
        if id(owner) not in self._buffers:
            self._buffers[id(owner)] = _Buffer(owner, _unit(array))
        return self._buffers[id(owner)]

    def _gathered(self, buffer: _Buffer, array: Array, layout: _Layout) -> Value:
        if buffer.unit != _unit(array):
            whole = [value for value, _ in buffer.sources]
            name = f"view as {array.dtype}"
            return self._recorder.apply(name, None, whole, {}, [array.copy()])[0]
        parts = buffer.cells(layout)
        if min(cells.min() for cells in parts) == _UNKNOWN:
            self._fill(buffer, array, parts)
        if len(parts) == 1:
            return self._taken(buffer, parts[0], in_parts=True)
        kinds = {buffer.sources[number][1] for number in _numbers(parts[0])}
        if kinds == {"real"} and (parts[1] - parts[0] == _SOURCE).all():
            return self._taken(buffer, parts[0], in_parts=False)
        real, imaginary = (self._taken(buffer, cells, in_parts=True) for cells in parts)
        joined = np.stack([real.array, imaginary.array], -1).view(array.dtype)[..., 0]
        return self._recorder.apply("complex", lax.complex, [real, imaginary], {}, [joined])[0]

    def _fill(self, buffer: _Buffer, array: Array, parts: list[Array]) -> None:
        """Make a constant of the entries of a view that nothing recorded has written."""
        unknown = array.copy()
        for part, cells in zip(_PARTS, parts, strict=False):
            getattr(unknown, part)[cells != _UNKNOWN] = 0
        value = self._recorder.constant(unknown)
        places = np.arange(array.size).reshape(array.shape)
        for part, cells in zip(_PARTS if len(parts) > 1 else [""], parts, strict=True):
            np.copyto(cells, len(buffer.sources) * _SOURCE + places, where=cells == _UNKNOWN)
            buffer.sources.append((value, part))

    def _taken(self, buffer: _Buffer, cells: Array, *, in_parts: bool) -> Value:
        numbers = _numbers(cells)
        found = (buffer.sources[number] for number in numbers)
        sources = [self._part(x, part) if part and in_parts else x for x, part in found]
        places = np.asarray(cells % _SOURCE)
        if len(sources) > 1:
            starts = np.cumsum([0, *(x.array.size for x in sources)])
            places += starts[np.searchsorted(numbers, cells // _SOURCE)]
            entries = np.concatenate([x.array.reshape(-1) for x in sources])
        else:
            entries = sources[0].array.reshape(-1)
        return self._recorder.take(places, sources, np.asarray(entries[places]))

    def _part(self, whole: Value, part: str) -> Value:
        if (whole, part) not in self._parts:
            results = [getattr(whole.array, part)]
            [self._parts[whole, part]] = self._recorder.apply(
                part, _PARTS[part], [whole], {}, results
            )
        return self._parts[whole, part]


def _numbers(cells: Array) -> Sequence[int]:
    low, high = int(cells.min()) // _SOURCE, int(cells.max()) // _SOURCE
    return [low] if low == high else np.unique(cells // _SOURCE).tolist()


def _layout(array: Array) -> _Layout:
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _unit(array: Array) -> Any:
    return array.real.dtype if array.dtype.kind == "c" else array.dtype
