"""How much a replay may cost. The cost is worked out from shapes, before anything runs."""

from collections.abc import Mapping

from qnumcheck import primitives
from qnumcheck.core.errors import LimitError
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.primitives.spec import Work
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
_STEP = 1000
_MPMATH_OPERATION = 400
_BLAS_PRODUCT = 0.01
_SPLIT_PRODUCT = 0.5

_ADVICE = "Check a smaller case: fewer qubits, a smaller batch or fewer steps."


def cost(work: Work, bits: int) -> float:
    if bits == Float64Engine.bits:
        arithmetic = work.operations + work.products * _BLAS_PRODUCT
    else:
        at_256 = work.operations * _MPMATH_OPERATION + work.products * _SPLIT_PRODUCT
        arithmetic = at_256 * max(bits / 1024, 1) ** 1.5
    return work.steps * _STEP + arithmetic


def allow(work: Work, bits: int) -> None:
    if bits != Float64Engine.bits and work.widest > MPMATH_ENTRIES:
        raise LimitError(
            f"replaying this function with {bits} bits takes an array of {work.widest:,} "
            f"entries, past the limit of {MPMATH_ENTRIES:,}. {_ADVICE}"
        )
    if cost(work, bits) > WORK:
        raise LimitError(
            f"replaying this function with {bits} bits takes about {cost(work, bits):.1e} "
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
    if primitives.move_of(step):
        return Work(1, 0, entries)
    if primitives.of(step).exact or not step.bodies:
        return primitives.of(step).work(step, entries)
    bodies = [measure(body, trips) for body in step.bodies]
    if step.name == "cond":
        return Work(1) + max(bodies, key=lambda work: cost(work, Float64Engine.bits))
    times = step.params["length"] if step.name == "scan" else trips.get(step, 1)
    times *= step.operands[0].size if step.name == "reduce" else 1
    if times > SCAN_STEPS:
        raise LimitError(
            f"the loop{step.place} has {times:,} steps, past the limit of {SCAN_STEPS:,}. {_ADVICE}"
        )
    return Work(1) + sum(bodies, Work()) * times
