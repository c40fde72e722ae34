"""From a record to a program: the operations that matter, each as the steps of its twin."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

import jax

from qnumcheck import primitives
from qnumcheck.core.formats import FLOAT64, format_of
from qnumcheck.core.frames import Frame
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.pytrees import named_leaves
from qnumcheck.frontends.recording import twins
from qnumcheck.frontends.recording.escapes import Escape
from qnumcheck.frontends.recording.execution import RecordedCapture, in_jax
from qnumcheck.frontends.recording.recorder import Operation, Place, Recorder, Value
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import is_float


def captured(
    recorder: Recorder,
    result: Any,
    escapes: Mapping[Value, Escape],
    values: list[Array] | None = None,
) -> RecordedCapture:
    """``result`` is a pytree of values. The framework's own arrays may be given in their place."""
    outputs, structure = jax.tree.flatten(result)
    names = [name for name, _ in named_leaves(result)]
    narrowed: dict[int, Array] = {}
    decisions = _Assembly(recorder, escapes, narrowed).decisions()
    assembly = _Assembly(recorder, escapes, narrowed)
    capture = assembly.capture(outputs, values, structure, names, decisions)
    floats = filter(is_float, [*capture.operands, *capture.results])
    if all(format_of(kind.dtype) is FLOAT64 for kind in floats):
        # Here a constant in single precision is a fault, and no rounding that comes with the dtype.
        narrowed.clear()
    return capture


@dataclass
class _Assembly:
    """Goes backward through a record, so that what nothing needs is never traced."""

    recorder: Recorder
    escapes: Mapping[Value, Escape]
    narrowed: dict[int, Array]
    slots: dict[Value, int] = field(default_factory=dict)
    fresh: "count[int]" = field(default_factory=count)
    constants: dict[int, Array] = field(default_factory=dict)
    held: dict[int | None, tuple[Array, Array | None]] = field(default_factory=dict)
    redo: dict[Step, Callable[..., Sequence[Any]]] = field(default_factory=dict)
    frames: dict[tuple[int, int], Frame] = field(default_factory=dict)
    #: The steps, last first.
    steps: list[Step] = field(default_factory=list)

    def capture(
        self,
        outputs: list[Value],
        values: list[Array] | None,
        structure: Any,
        names: list[str],
        decisions: Capture | None,
    ) -> RecordedCapture:
        wanted: list[int | None] = list(map(self._slot, outputs))
        for operation in reversed(self.recorder.operations):
            self._add(operation)
        inputs = [self.slots.get(value) for value in self.recorder.inputs]
        for value, slot in self.slots.items():
            if value in self.escapes:
                self._add_escape(value, slot)
            elif not value.computed and value not in self.recorder.inputs:
                self.constants[slot] = value.array
                if value.written is not None:
                    self.narrowed[id(value.array)] = value.written
        return RecordedCapture(
            _without_dead_code(next(self.fresh), self.constants, inputs, self.steps, wanted),
            [value.type for value in self.recorder.inputs],
            [value.type for value in outputs],
            structure,
            names,
            values or [value.array for value in outputs],
            self.held,
            self.redo,
            self.narrowed,
            decisions=decisions,
            trusted_rules=list(self.recorder.trusted_rules),
        )

    def decisions(self) -> RecordedCapture | None:
        """Return a program of the decisions that can be replayed, each at the line that read it."""
        marks = [mark for mark in self.recorder.marks if mark.is_decision]
        if not marks:
            return None
        read = [Value(mark.value.array, computed=True) for mark in marks]
        for mark, value in zip(marks[::-1], read[::-1], strict=True):
            self._slot(value)
            self._add(Operation("copy", mark.place, [mark.value], [value]))
        capture = self.capture(read, None, None, [], None)
        program, unknown = capture.program, set[int | None]()
        for step in program.steps:
            has_rule = primitives.rule_for(step) or primitives.runs_natively(step)
            if "reason" in step.params or not has_rule or not unknown.isdisjoint(step.inputs):
                unknown.update(step.outputs)
        outputs = [None if slot in unknown else slot for slot in program.outputs]
        known = _without_dead_code(
            program.slots, program.constants, program.inputs, program.steps[::-1], outputs
        )
        program.constants, program.steps, program.outputs = known.constants, known.steps, outputs
        return capture

    def _slot(self, value: Value) -> int:
        if value not in self.slots:
            self.slots[value] = next(self.fresh)
        return self.slots[value]

    def _add(self, operation: Operation) -> None:
        outputs = [None if x in self.escapes else self.slots.get(x) for x in operation.results]
        used = tuple(slot is not None for slot in outputs)
        if not any(used):
            return None
        if template := twins.template(operation, used):
            return self._add_twin(operation, template, outputs)
        inputs = list(map(self._slot, operation.operands))
        operands, results = ([x.type for x in xs] for xs in (operation.operands, operation.results))
        step = Step(operation.name, {}, operands, results, (), inputs, outputs)
        self._place(step, operation.place)
        if operation.redo:
            step.name, self.redo[step] = "on integers", operation.redo
        elif operation.arguments is not None:
            step.name = f"the operation {operation.name}"
            step.params = {"reason": f"{operation.name}{step.place} has no exact rule"}
        pairs = zip(outputs, operation.results, strict=True)
        self.held |= {slot: (x.array, None) for slot, x in pairs if slot is not None}
        return None

    def _add_twin(
        self,
        operation: Operation,
        template: twins.Template,
        outputs: list[int | None],
    ) -> None:
        program, place = template.program, operation.place
        slots = [next(self.fresh) for _ in range(program.slots)]
        for own, operand in zip(program.inputs, operation.operands, strict=True):
            if own is not None:
                slots[own] = self._slot(operand)
        for own, slot in zip(program.outputs, outputs, strict=True):
            if own is not None and slot is not None:
                slots[own] = slot
        self.constants |= {slots[own]: array for own, array in program.constants.items()}
        for own, (index, order) in template.holders.items():
            self.held[slots[own]] = operation.results[index].array, order
        frames = place.frames(self.frames)
        for model in reversed(program.steps):
            step = Step(
                model.name,
                model.params,
                model.operands,
                model.results,
                frames,
                [slots[own] for own in model.inputs],
                [None if own is None else slots[own] for own in model.outputs],
                function=model.function,
                module=place.module,
            )
            self.steps.append(step)
            self.redo[step] = partial(in_jax, template.equations[model])

    def _add_escape(self, value: Value, slot: int) -> None:
        escape = self.escapes[value]
        step = Step("work outside the record", {}, [], [value.type], (), [], [slot])
        self._place(step, escape.leak or escape.entry)
        step.params = {"reason": escape.reason(self.frames)}
        self.held[slot] = value.array, None

    def _place(self, step: Step, place: Place) -> None:
        step.frames, step.module = place.frames(self.frames), place.module
        self.steps.append(step)


def _without_dead_code(
    slots: int,
    constants: Mapping[int, Array],
    inputs: list[int | None],
    backward: list[Step],
    outputs: list[int | None],
) -> Program:
    live, steps = {slot for slot in outputs if slot is not None}, []
    for step in backward:
        if not live.isdisjoint(step.outputs):
            step.frees = list(set(step.inputs) - live)
            live.update(step.inputs)
            steps.append(step)
    kept = {slot: array for slot, array in constants.items() if slot in live}
    return Program(slots, kept, inputs, steps[::-1], outputs)
