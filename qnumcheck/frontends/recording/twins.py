"""From an operation's twin to plain steps.

A twin is traced in double precision, so that its own constants are not rounded and JAX's rules of
promotion play no part. Its steps are then given the dtypes in which the framework worked.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Any

import jax
import numpy as np

from qnumcheck import primitives
from qnumcheck.core.formats import format_of
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.jax.conversion import CALLS, Conversion
from qnumcheck.frontends.recording.recorder import Operation, Twin, rebuilt, working_dtype
from qnumcheck.primitives import matrix_functions
from qnumcheck.program.steps import Program, Step
from qnumcheck.program.types import ArrayType, is_float
from qnumcheck.targets.products import PRODUCTS

_REORDERS = ("broadcast_in_dim", "copy", "reshape", "rev", "squeeze", "transpose")


@dataclass(frozen=True, eq=False)
class Template:
    """A twin's steps, with no bodies. The first slots are its operands.

    ``holders`` has the slots whose content the framework's results give: the place of the result,
    and the order in which to take its entries if they are moved on the way there.
    """

    program: Program
    holders: Mapping[int, tuple[int, Array | None]]
    equations: Mapping[Step, Any]


def template(operation: Operation, used: tuple[bool, ...]) -> Template | None:
    """Return the steps for the ``used`` results, or nothing if the twin cannot give them."""
    if operation.twin is None:
        return None
    operands, results = (
        tuple(x.type for x in xs) for xs in (operation.operands, operation.results)
    )
    return _template(operation.name, operation.twin, operation.arguments, operands, results, used)


@lru_cache(maxsize=4096)
def _template(
    name: str,
    twin: Twin,
    arguments: Any,
    operands: tuple[ArrayType, ...],
    results: tuple[ArrayType, ...],
    used: tuple[bool, ...],
) -> Template | None:
    def flat(*arrays: Any) -> list[Any]:
        given = iter(arrays)
        args = rebuilt(arguments[0], given)
        made = twin(*args, **{key: rebuilt(x, given) for key, x in arguments[1]})
        triples = zip(jax.tree.leaves(made, lambda x: x is None), results, used, strict=True)
        return [_as_result(x, kind) if is_used else 0 for x, kind, is_used in triples]

    flattening = _Flattening(operands, results)
    described: Any = jax.ShapeDtypeStruct
    try:
        with (
            jax.enable_x64(True),
            jax.disable_jit(False),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            jax.default_matmul_precision(None),
        ):
            jaxpr = jax.make_jaxpr(flat)(*(described(x.shape, _widened(x)) for x in operands))
            program = flattening.conversion.program(jaxpr, used=used)
        outputs = flattening.inline(program, list(range(len(operands))))
    except (ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError):
        return None
    return flattening.finished(name, outputs)


def _as_result(made: Any, kind: ArrayType) -> Any:
    if made is None or (array := jax.numpy.asarray(made)).shape != kind.shape:
        raise NotImplementedError("the twin does not give this result")
    return (array if kind.dtype.kind in "bc" else array.real).astype(_widened(kind))


def _widened(kind: ArrayType) -> Any:
    return np.dtype(complex if kind.dtype.kind == "c" else float) if is_float(kind) else kind.dtype


class _Flattening:
    def __init__(self, operands: tuple[ArrayType, ...], results: tuple[ArrayType, ...]) -> None:
        self.conversion = Conversion()
        self._operands, self._results = operands, results
        self._types = dict(enumerate(operands))
        self._slots = count(len(operands))
        self._constants: dict[int, Array] = {}
        self._makers: dict[int, Step] = {}
        self._equations: dict[Step, Any] = {}
        self._holders: dict[int, tuple[int, Array | None]] = {}
        # The slots that hold more than moved entries of the operands.
        self._computed: set[int] = set()

    def inline(self, program: Program, inputs: list[Any]) -> list[Any]:
        slots: dict[int | None, Any] = dict(zip(program.inputs, inputs, strict=True))
        for slot, array in program.constants.items():
            slots[slot] = self._slot(ArrayType(array.shape, array.dtype))
            self._constants[slots[slot]] = array
        for step in program.steps:
            made = self._inline_step(step, [slots[slot] for slot in step.inputs])
            slots.update(zip(step.outputs, made, strict=True))
        return [None if slot is None else slots[slot] for slot in program.outputs]

    def finished(self, name: str, outputs: list[int | None]) -> Template:
        held = [None if x is None else self._held(name, x, i) for i, x in enumerate(outputs)]
        steps = list(self._equations)
        has_product = any(step.name in PRODUCTS for step in steps)
        for step in steps:
            if has_product and step.name == "add":
                step.params = {**step.params, "in_product": True}
            step.operands = [self._types[slot] for slot in step.inputs]
            pairs = zip(step.outputs, step.results, strict=True)
            step.results = [kind if slot is None else self._types[slot] for slot, kind in pairs]
        read = {slot for step in steps for slot in step.inputs}
        inputs = [slot if slot in read else None for slot in range(len(self._operands))]
        program = Program(len(self._types), self._constants, inputs, steps, held)
        return Template(program, self._holders, self._equations)

    def _inline_step(self, step: Step, inputs: list[int]) -> list[Any]:
        equation = self.conversion.equations[step]
        if step.bodies and not matrix_functions.replaces(step):
            # Branches for platforms mean the same, and the last serves any.
            is_call = step.name in (*CALLS, "call_hi_primitive", "custom_linear_solve")
            if not (is_call or equation.params.get("branches_platforms")):
                raise NotImplementedError(f"a twin may not hold a {step.name}")
            body = step.bodies[0 if is_call else -1]
            return self.inline(body, [inputs[place] for place in step.passed(body)])
        if step.name == "convert_element_type" and step.operands == step.results:
            return inputs
        is_move = primitives.move_of(step) is not None
        moved = {self._types[x].dtype for x in inputs if is_float(self._types[x])}
        kinds = [self._narrowed(x, moved if is_move else set()) for x in step.results]
        pairs = zip(step.outputs, kinds, strict=True)
        outputs = [None if slot is None else self._slot(kind) for slot, kind in pairs]
        params = {k: x for k, x in step.params.items() if k != "preferred_element_type"}
        made = replace(
            step, params=params, inputs=inputs, outputs=outputs, results=kinds, bodies=[]
        )
        self._equations[made] = equation
        for slot in outputs:
            if slot is not None:
                self._makers[slot] = made
                if not is_move or not self._computed.isdisjoint(inputs):
                    self._computed.add(slot)
        return outputs

    def _narrowed(self, kind: ArrayType, moved: set[Any]) -> ArrayType:
        if not is_float(kind):
            return kind
        if len(moved) == 1:
            return ArrayType(kind.shape, next(iter(moved)))
        beside = [*self._results, *self._operands]
        return ArrayType(kind.shape, working_dtype(beside, kind.dtype.kind == "c"))

    def _held(self, name: str, slot: int, place: int) -> int:
        """Have the last step that computes a result hold it, so that its error counts there."""
        kind, chain = self._results[place], [slot]
        while (step := self._makers.get(chain[-1])) and step.name in _REORDERS:
            if step.operands[0].size != kind.size:
                break
            chain.append(step.inputs[0])
        is_plain_move = slot not in self._computed and self._types[slot] == kind
        if is_plain_move and slot in self._makers:
            chain = [slot]
        elif not step or primitives.move_of(step) or chain[-1] in self._holders:
            chain = [self._rounded(name, slot, kind)]
        for each in chain:
            self._types[each] = ArrayType(self._types[each].shape, kind.dtype)
        self._holders[chain[-1]] = place, self._order(chain)
        return chain[0]

    def _order(self, chain: list[int]) -> Array | None:
        if len(chain) == 1:
            return None
        shape = self._types[chain[-1]].shape
        places = np.arange(self._types[chain[-1]].size).reshape(shape)
        for step in map(self._makers.__getitem__, chain[-2::-1]):
            move: Any = primitives.move_of(step)
            places = np.reshape(move(step, places), step.results[0].shape)
        return np.argsort(places.reshape(-1)).reshape(shape)

    def _rounded(self, name: str, slot: int, kind: ArrayType) -> int:
        """Add a step whose only error is that the framework's result differs from its operand."""
        before, made = self._types[slot], self._slot(kind)
        step = Step("convert_element_type", {}, [before], [kind], (), [slot], [made])
        if is_float(kind) and format_of(before.dtype) is format_of(kind.dtype):
            step.function = name
        self._equations[step] = None
        return made

    def _slot(self, kind: ArrayType) -> int:
        self._types[slot := next(self._slots)] = kind
        return slot
