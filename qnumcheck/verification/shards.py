"""A result with one number for each outcome, read where it lies, one block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from qnumcheck.core.loading import is_instance
from qnumcheck.verification import peers, values
from qnumcheck.verification.values import Array

# A block of complex128 then takes 8 MB, and Python's share of the time is small.
_BLOCK_BITS = 19


@dataclass(frozen=True)
class Shard:
    """The numbers at all the indices that have some ``fixed`` bits, the first bit being the top."""

    fixed: dict[int, int]
    data: Any
    """``None`` if another process holds it."""
    device: str | None = None

    def blocks(self, qubits: int) -> Iterator[tuple[list[Array], Array]]:
        """Yield the bits of a block's indices, which broadcast to its shape, and its numbers."""
        free = [place for place in range(qubits) if place not in self.fixed]
        outer, inner = free[:-_BLOCK_BITS], free[-_BLOCK_BITS:]
        bits = {place: np.array(bit) for place, bit in self.fixed.items()}
        for axes, place in enumerate(reversed(inner)):
            bits[place] = np.arange(2).reshape(2, *[1] * axes)
        with peers.watched():
            data = np.asarray(self.data).reshape([2] * len(free))
        for leading in product((0, 1), repeat=len(outer)):
            bits.update(zip(outer, map(np.array, leading), strict=True))
            yield [bits[place] for place in range(qubits)], data[leading]


def is_sharded(value: Any) -> bool:
    return is_instance(value, "jax", "Array") and len(value.sharding.device_set) > 1


def on_this_host(value: Any) -> Any:
    """Fetch a result that is no larger than the oracle's own from the other processes."""
    if is_sharded(value) and not value.is_fully_addressable:
        with peers.watched():
            return peers.gathered(value.block_until_ready())
    return value


def shards_of(value: Any, qubits: int) -> list[Shard]:
    """Return every device's shard, copies included, in an order that all processes share."""
    shapes = (1 << qubits,), (2,) * qubits
    if not is_sharded(value):
        array = values.numbers(value)
        values.check_shape(array.shape, shapes)
        return [Shard({}, array)]
    values.check_shape(value.shape, shapes)
    with peers.watched():
        here = {shard.device: shard.data for shard in value.block_until_ready().addressable_shards}
    places = value.sharding.devices_indices_map(value.shape)
    return [
        Shard(_fixed_bits(places[device], value.shape), here.get(device), f"device {device.id}")
        for device in sorted(places, key=lambda device: device.id)
    ]


def _fixed_bits(index: tuple[slice, ...], shape: tuple[int, ...]) -> dict[int, int]:
    """Shards divide an axis evenly, so each fixes the top bits of the index along it."""
    fixed, first = {}, 0
    for part, length in zip(index, shape, strict=True):
        start, stop, _ = part.indices(length)
        bits = length.bit_length() - 1
        for place in range(bits - (stop - start - 1).bit_length()):
            fixed[first + place] = start >> bits - 1 - place & 1
        first += bits
    return fixed
