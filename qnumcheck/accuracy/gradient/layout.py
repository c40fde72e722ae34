"""A framework's derivatives as one real tensor.

Its first axis runs over the real numbers in the function's results, and each further axis over the
*coordinates*: the real numbers in the differentiated arrays. A complex entry counts as two.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from qnumcheck.accuracy.sizes import as_doubles
from qnumcheck.exact.engine import Array
from qnumcheck.program.types import ArrayType


@dataclass(frozen=True)
class Part:
    """Where the entries of a real array lie in the flattened tensor, and with which sign."""

    indices: Array
    sign: int = 1

    def extended(self, by: "Part", coordinates: int) -> "Part":
        return Part(np.add.outer(self.indices * coordinates, by.indices), self.sign * by.sign)


@dataclass(frozen=True)
class TensorBlock:
    """A named array: its real part, and then its imaginary part if it has one."""

    name: str
    parts: tuple[Part, ...]

    def read(self, tensor: Array) -> Array:
        parts = np.stack([part.sign * tensor.flat[part.indices] for part in self.parts], -1)
        return np.asarray(parts.view(complex) if len(self.parts) > 1 else parts)[..., 0]

    def largest(self, tensor: Array) -> Array:
        """Read a tensor of sizes or of truth values."""
        return np.asarray(np.max([tensor.flat[part.indices] for part in self.parts], axis=0))

    def write(self, tensor: Array, array: Array) -> None:
        for part, numbers in zip(self.parts, (array.real, array.imag), strict=False):
            tensor.flat[part.indices] = part.sign * numbers


def laid_out(arrays: Iterable[tuple[str, ArrayType]], imaginary_sign: int = 1) -> list[TensorBlock]:
    """Give consecutive places to the real numbers of some arrays, as ``flattened`` orders them."""
    blocks, start = [], 0
    for name, kind in arrays:
        signs = (1, imaginary_sign) if kind.dtype.kind == "c" else (1,)
        indices = start + len(signs) * np.arange(kind.size).reshape(kind.shape)
        blocks.append(TensorBlock(name, tuple(Part(indices + i, s) for i, s in enumerate(signs))))
        start += len(signs) * kind.size
    return blocks


def flattened(arrays: Iterable[Array]) -> Array:
    return np.concatenate([as_doubles(x).ravel().view(float) for x in arrays])


def size(blocks: Iterable[TensorBlock]) -> int:
    return sum(np.size(part.indices) for block in blocks for part in block.parts)


def derivatives(ys: Sequence[TensorBlock], xs: Sequence[TensorBlock]) -> list[TensorBlock]:
    """Return the results of ``FrontEnd.derivative``, in a tensor with one more axis."""
    blocks, count = [], size(xs)
    for y in ys:
        for x in xs:
            if len(x.parts) == 1:
                pairs = {y.name: [(part, x.parts[0]) for part in y.parts]}
            else:
                names = [y.name] if len(y.parts) == 1 else [f"{y.name}.real", f"{y.name}.imag"]
                pairs = {
                    name: [(part, by) for by in x.parts]
                    for name, part in zip(names, y.parts, strict=True)
                }
            blocks += [
                TensorBlock(f"d({name})/d({x.name})", tuple(a.extended(b, count) for a, b in parts))
                for name, parts in pairs.items()
            ]
    return blocks
