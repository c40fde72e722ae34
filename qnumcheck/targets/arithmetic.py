"""The ways in which a device can compute a matrix product."""

from dataclasses import dataclass

from qnumcheck.core import formats
from qnumcheck.core.errors import UnsupportedError


@dataclass(frozen=True)
class Arithmetic:
    """How a float32 product is computed. Its sums are kept in float32.

    Each operand is rounded to ``bits`` significant bits, with ties to even; those of a real
    product go away from zero with ``real_ties_away``. With ``pieces``, the operands are split into
    so many numbers of the format ``piece`` instead, and ``bits`` is about what the coarser one
    keeps. The products of the smallest pieces are left out, unless there is ``every_pass``.
    """

    name: str
    bits: int
    pieces: tuple[int, int] | None = None
    real_ties_away: bool = False
    piece: formats.Format = formats.BFLOAT16
    every_pass: bool = False
    rounds_first_piece: bool = False

    @property
    def reduced(self) -> bool:
        """Whether this is coarser than float32."""
        return self.bits < FLOAT32.bits

    def require_model(self) -> None:
        """Refuse an arithmetic that emulation could not compute as it is described."""
        each = self.piece.bits
        if self.bits not in range(1, FLOAT32.bits + 1):
            problem = f"a float32 operand has from 1 to {FLOAT32.bits} bits, not {self.bits}"
        elif self.pieces and (self.real_ties_away or self.bits != each * min(self.pieces)):
            problem = f"each {self.piece} piece adds {each} bits, and has its own rounding"
        else:
            return
        raise UnsupportedError(f"there is no model of the arithmetic {self}: {problem}")

    def __str__(self) -> str:
        return self.name


class NativeArithmetic(Arithmetic):
    """That of the operands' own dtype, which the CPU computes with no model."""


FLOAT32 = Arithmetic(formats.FLOAT32.name, formats.FLOAT32.bits)
# Its ties were measured on an H200.
TF32 = Arithmetic(formats.TF32.name, formats.TF32.bits, real_ties_away=True)


def passes(pieces: tuple[int, int], every: bool = False) -> list[tuple[int, int]]:
    """Return the pairs of pieces that are multiplied, the last left piece first."""
    left, right = reversed(range(pieces[0])), range(pieces[1])
    return [(i, j) for i in left for j in right if every or i + j < max(pieces)]


def bfloat16_passes(left: int, right: int) -> Arithmetic:
    """Return the arithmetic that splits its operands into so many bfloat16 pieces."""
    count = len(passes((left, right)))
    name = "1 bfloat16 pass" if count == 1 else f"{count} bfloat16 passes"
    return Arithmetic(name, formats.BFLOAT16.bits * min(left, right), (left, right))
