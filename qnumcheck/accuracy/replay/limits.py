"""How much a replay may cost. The cost is worked out from shapes, before anything runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

from qnumcheck.core.errors import LimitError
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.primitives import factorisations, is_move, matrix_functions, spectra
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_opaque

SCAN_STEPS = 1_000_000
WHILE_STEPS = 100_000
ENTRIES = 20_000_000
#: An mpmath number takes some 300 bytes.
MPMATH_ENTRIES = 6_000_000
#: In units of one operation on one float64 entry, which takes some 10 ns.
WORK = 20_000_000_000
BITS = 16_384

# What other things cost in those units. An mpmath operation is priced at 256 bits.
_EQUATION = 1000
_MPMATH_OPERATION = 400
_BLAS_PRODUCT = 0.01
_SPLIT_PRODUCT = 0.5
# Operations of an iterative decomposition, for each n**3.
_SWEEPS = 8

_ADVICE = "Check a smaller case: fewer qubits, a smaller batch or fewer steps."


@dataclass(frozen=True)
class Work:
    """The equations that a replay runs, the entries that they compute, and their multiply-adds.

    ``widest`` is the most entries that one of them computes on.
    """

    equations: int = 0
    operations: int = 0
    products: int = 0
    widest: int = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(
            self.equations + other.equations,
            self.operations + other.operations,
            self.products + other.products,
            max(self.widest, other.widest),
        )

    def __mul__(self, times: int) -> "Work":
        return Work(
            self.equations * times, self.operations * times, self.products * times, self.widest
        )

    def cost(self, bits: int) -> float:
        if bits == Float64Engine.bits:
            arithmetic = self.operations + self.products * _BLAS_PRODUCT
        else:
            at_256 = self.operations * _MPMATH_OPERATION + self.products * _SPLIT_PRODUCT
            arithmetic = at_256 * max(bits / 1024, 1) ** 1.5
        return self.equations * _EQUATION + arithmetic

    def allow(self, bits: int) -> None:
        if bits != Float64Engine.bits and self.widest > MPMATH_ENTRIES:
            raise LimitError(
                f"replaying this function with {bits} bits takes an array of {self.widest:,} "
                f"entries, past the limit of {MPMATH_ENTRIES:,}. {_ADVICE}"
            )
        if self.cost(bits) > WORK:
            raise LimitError(
                f"replaying this function with {bits} bits takes about {self.cost(bits):.1e} "
                f"units of work, past the limit of {WORK:.0e}. {_ADVICE}"
            )


def endless_loop(step: Step) -> LimitError:
    return LimitError(
        f"the while loop{step.place} is still going at the limit of {WHILE_STEPS:,} steps. "
        "Give it a bound on its steps, or a tolerance that its dtype can reach."
    )


def measure(program: Program, trips: Mapping[Step, int]) -> Work:
    """Return a program's work, with one trip for each ``while`` loop that ``trips`` lacks."""
    return sum((_work(step, trips) for step in program.steps), Work())


def _work(step: Step, trips: Mapping[Step, int]) -> Work:
    entries = max((aval.size for aval in step.results if not is_opaque(aval)), default=0)
    if entries > ENTRIES:
        raise LimitError(
            f"{step.name}{step.place} makes an array of {entries:,} entries, past the limit of "
            f"{ENTRIES:,}. {_ADVICE}"
        )
    if matrix_functions.replaces(step):
        return Work(20, 40 * entries, 20 * entries * step.results[0].shape[0])
    if not step.bodies:
        return _own_work(step, entries)
    bodies = [measure(body, trips) for body in step.bodies]
    if step.name == "cond":
        return Work(1) + max(bodies, key=lambda work: work.cost(Float64Engine.bits))
    times = step.params["length"] if step.name == "scan" else trips.get(step, 1)
    times *= step.operands[0].size if step.name == "reduce" else 1
    if times > SCAN_STEPS:
        raise LimitError(
            f"the loop{step.place} has {times:,} steps, past the limit of {SCAN_STEPS:,}. {_ADVICE}"
        )
    return Work(1) + sum(bodies, Work()) * times


def _own_work(step: Step, entries: int) -> Work:
    if is_move(step):
        return Work(1, 0, entries)
    shapes = [aval.shape for aval in step.operands if not is_opaque(aval)]
    if step.name == "dot_general":
        terms = prod(shapes[0][axis] for axis in step.params["dimension_numbers"][0][0])
        return Work(1, entries, entries * terms)
    if step.name == "conv_general_dilated":
        kernels = shapes[1][step.params["dimension_numbers"].rhs_spec[0]]
        gathered = entries * prod(shapes[1]) // max(kernels, 1) ** 2
        return Work(1, entries + gathered, gathered * kernels)
    if step.name == "fft":
        return Work(1, entries * entries.bit_length())
    if step.name in factorisations.RULES or step.name in spectra.RULES:
        side = max(shapes[0][-2:])
        return Work(side, entries * side * (_SWEEPS if step.name in spectra.RULES else 1))
    widest = max([entries, *map(prod, shapes)])
    return Work(1, widest, widest=widest)
