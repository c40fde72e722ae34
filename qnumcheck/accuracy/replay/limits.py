"""How much a replay may cost. The cost comes from shapes, and from the steps that loops take."""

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


def measure(program: Program, runs: Mapping[Program, int], times: int = 1) -> Work:
    """Return the work of running a program some times. ``runs`` are the known totals of bodies."""
    return sum((_work(step, runs, times) for step in program.steps if times), Work())


def runs_of(step: Step, runs: Mapping[Program, int], times: int) -> dict[Program, int]:
    """Return how often each body of a step runs in all, if the step runs some times.

    Until it has been watched, a ``while`` loop counts one pass, and every branch counts in full.
    """
    passes = step.operands[0].size if step.name == "reduce" else step.params.get("length", 1)
    if passes > SCAN_STEPS:
        raise LimitError(
            f"the loop{step.place} has {passes:,} steps, past the limit of {SCAN_STEPS:,}. "
            f"{_ADVICE}"
        )
    return {body: runs.get(body, times * passes) for body in step.bodies}


def _work(step: Step, runs: Mapping[Program, int], times: int) -> Work:
    entries = max((aval.size for aval in step.results if not is_opaque(aval)), default=0)
    if entries > ENTRIES:
        raise LimitError(
            f"{step.name}{step.place} makes an array of {entries:,} entries, past the limit of "
            f"{ENTRIES:,}. {_ADVICE}"
        )
    if primitives.move_of(step):
        return Work(1, 0, entries) * times
    if primitives.of(step).exact or not step.bodies:
        return primitives.of(step).work(step, entries) * times
    bodies = [measure(body, runs, total) for body, total in runs_of(step, runs, times).items()]
    if step.name == "cond" and step.bodies[0] not in runs:
        # A loop may skip most of its passes, so it is not refused before it has been watched.
        pick = min if primitives.is_watched(step) else max
        bodies = [pick(bodies, key=lambda work: cost(work, Float64Engine.bits))]
    return sum(bodies, Work(times))
