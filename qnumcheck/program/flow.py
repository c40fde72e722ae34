"""Which arguments flow into each output of a program."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float


@dataclass(frozen=True)
class Sources:
    """The places of the arguments that a value depends on.

    Those in ``floats`` reach it as floating-point numbers, and not only through a test or an index.
    """

    arguments: frozenset[int] = frozenset()
    floats: frozenset[int] = frozenset()


def sources(program: Program) -> list[Sources]:
    alone = (frozenset([place]) for place in range(len(program.inputs)))
    return _flow(program, [Sources(each, each) for each in alone])


def _joined(all_sources: Iterable[Sources]) -> Sources:
    total, *others = *all_sources, Sources()
    for other in others:
        if not (other.arguments <= total.arguments and other.floats <= total.floats):
            total = Sources(total.arguments | other.arguments, total.floats | other.floats)
    return total


def _flow(program: Program, given: Sequence[Sources]) -> list[Sources]:
    nothing = Sources()
    slots = dict(zip(program.inputs, given, strict=True))
    for step in program.steps:
        operands = [
            slots.get(slot, nothing)
            if is_float(kind)
            else Sources(slots.get(slot, nothing).arguments)
            for slot, kind in zip(step.inputs, step.operands, strict=True)
        ]
        slots.update(zip(step.outputs, _through(step, operands), strict=True))
    return [nothing if slot is None else slots.get(slot, nothing) for slot in program.outputs]


def _through(step: Step, operands: list[Sources]) -> list[Sources]:
    def through(body: Program) -> list[Sources]:
        return _flow(body, [operands[place] for place in step.passed(body)])

    if not step.bodies or step.name == "reduce":
        return [_joined(operands)] * len(step.outputs)
    if step.name == "cond":
        return [
            _joined([operands[0], *each]) for each in zip(*map(through, step.bodies), strict=True)
        ]
    if step.name not in ("scan", "while"):
        return through(step.bodies[0])
    start = step.params["fixed"]
    end = start + step.params.get("carried", len(step.outputs))
    while True:
        results, before = through(step.bodies[-1]), operands[start:end]
        test = [Sources(through(step.bodies[0])[0].arguments)] if step.name == "while" else []
        operands[start:end] = [
            _joined([*pair, *test]) for pair in zip(before, results, strict=False)
        ]
        if operands[start:end] == before:
            return before + results[end - start :]
