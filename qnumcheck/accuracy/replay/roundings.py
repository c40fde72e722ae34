"""How many roundings lie on the longest way through a program.

To first order, n roundings of at most eps each leave a result that is exact for inputs moved by
n·eps. A sum of k terms counts k, and a factorisation as many as it makes for each entry.
"""

from collections.abc import Mapping

from qnumcheck import primitives
from qnumcheck.accuracy.replay.limits import runs_of
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float


def longest_chain(program: Program, runs: Mapping[Program, int], times: int = 1) -> int:
    chains: dict[int | None, int] = {}
    for step in program.steps:
        before = max((chains.get(slot, 0) for slot in step.inputs), default=0)
        chains |= dict.fromkeys(step.outputs, before + _of(step, runs, times))
    return max(chains.values(), default=0)


def _of(step: Step, runs: Mapping[Program, int], times: int) -> int:
    if not step.bodies or primitives.of(step).exact:
        return times * _own(step)
    chains = [longest_chain(body, runs, n) for body, n in runs_of(step, runs, times).items()]
    return sum(chains) if step.name == "cond" and step.bodies[0] in runs else max(chains)


def _own(step: Step) -> int:
    primitive = primitives.of(step)
    entries = max((result.size for result in step.results if is_float(result)), default=0)
    if primitive.move or not entries:
        return 0
    if step.name.startswith("cum"):
        axis: int = step.params["axis"]
        return step.results[0].shape[axis]
    work = primitive.work(step, entries)
    return max((work.products or work.operations) // entries, 1)
