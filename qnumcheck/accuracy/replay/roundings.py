"""How many roundings lie on the longest way through a program.

To first order, n roundings of at most eps each leave a result that is exact for inputs moved by
n·eps. A sum of k terms counts k, and a factorisation as many as it makes for each entry.
"""

from collections.abc import Mapping

from qnumcheck import primitives
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float


def longest_chain(program: Program, trips: Mapping[Step, int]) -> int:
    chains: dict[int | None, int] = {}
    for step in program.steps:
        before = max((chains.get(slot, 0) for slot in step.inputs), default=0)
        chains |= dict.fromkeys(step.outputs, before + _own(step, trips))
    return max(chains.values(), default=0)


def _own(step: Step, trips: Mapping[Step, int]) -> int:
    primitive = primitives.of(step)
    if step.bodies and not primitive.exact:
        times = step.operands[0].size if step.name == "reduce" else trips.get(step, 1)
        passes: int = step.params.get("length", times)
        return passes * max(longest_chain(body, trips) for body in step.bodies)
    entries = max((result.size for result in step.results if is_float(result)), default=0)
    if primitive.move or not entries:
        return 0
    if step.name.startswith("cum"):
        axis: int = step.params["axis"]
        return step.results[0].shape[axis]
    work = primitive.work(step, entries)
    return max((work.products or work.operations) // entries, 1)
