"""The ways in which a device can compute a matrix product."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arithmetic:
    """How a product is computed.

    ``bits`` is about how many significant bits of the coarser operand take part. ``pieces`` is
    the number of bfloat16 pieces that each operand is split into, where a TPU does that.
    """

    name: str
    bits: int
    pieces: tuple[int, int] | None = None

    @property
    def reduced(self) -> bool:
        """Whether this is coarser than float32."""
        return self.bits < FLOAT32.bits

    def __str__(self) -> str:
        return self.name


FLOAT32 = Arithmetic("float32", 24)
TF32 = Arithmetic("TF32", 11)


def passes(pieces: tuple[int, int]) -> list[tuple[int, int]]:
    """Return the pairs of pieces that are multiplied, the last left piece first."""
    left, right = reversed(range(pieces[0])), range(pieces[1])
    return [(i, j) for i in left for j in right if i + j < max(pieces)]


def bfloat16_passes(left: int, right: int) -> Arithmetic:
    """Return the arithmetic that splits its operands into so many bfloat16 pieces."""
    count = len(passes((left, right)))
    name = "1 bfloat16 pass" if count == 1 else f"{count} bfloat16 passes"
    return Arithmetic(name, 8 * min(left, right), (left, right))
