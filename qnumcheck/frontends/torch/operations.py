"""Records each operation that torch dispatches, below autocast and autograd."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from qnumcheck.core.errors import Error
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.recorder import Recorder, Value, values_in
from qnumcheck.frontends.torch.calls import COMPOSITE, TorchCall, mapped, on_arrays
from qnumcheck.frontends.torch.decompositions import decomposition_of
from qnumcheck.frontends.torch.memory import TensorMemory
from qnumcheck.frontends.torch.moves import MOVES, Move
from qnumcheck.frontends.torch.places import Places
from qnumcheck.frontends.torch.state import PassiveMode, Snapshot
from qnumcheck.frontends.torch.tensors import array_of, is_inexact, refuse_foreign, tensors_in
from qnumcheck.frontends.torch.twins import TWINS, arithmetic, converted
from qnumcheck.program.types import is_float

#: Operations that copy or repeat one argument, and its name.
COPIES = {
    **dict.fromkeys(("_to_copy", "clone", "lift_fresh_copy"), "self"),
    **dict.fromkeys(("full", "full_like", "new_full"), "fill_value"),
    "copy": "src",
    "fill": "value",
    "scalar_tensor": "s",
}
# These take only the shape and dtype of a tensor.
_CONSTANTS = ("new_ones", "new_zeros", "ones_like", "zero", "zeros_like")
_SAMPLERS = ("bernoulli", "binomial", "multinomial", "poisson")
_STORAGE_OPTIONS = ("device", "dtype", "layout", "memory_format", "pin_memory")
# A twin needs to know these where they are whole, and takes the next as constants even then.
_SETTINGS = ("alpha", "beta", "exponent", "ord")
_OPERANDS = ("other", "self", "value", *COPIES.values())

#: Records an operation that has run, given its results.
_Finish = Callable[[list[Array]], Sequence[Value]]


class OperationMode(PassiveMode):
    def __init__(self, recorder: Recorder, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.recorder = recorder
        self.memory, self.places = TensorMemory(recorder, snapshot), Places(recorder, snapshot)
        #: The Python floats of the call in progress: the recorded value of each, if it has one.
        self.numbers: dict[float, Value | None] = {}
        #: The arguments that are NumPy's arrays, by the address of each.
        self.arrays: dict[int, Value] = {}
        self._decomposing: list[Any] = []

    def dispatched(self, call: TorchCall) -> Any:
        """The operations of a decomposition all stand where the outermost does."""
        if (outer := self.recorder.fixed_place) is None:
            self.places.update()
        try:
            return self._recorded(call)
        finally:
            self.recorder.fixed_place = outer

    def _recorded(self, call: TorchCall) -> Any:
        schema = call.schema
        if schema.is_composite or schema.name.startswith("prims."):
            args, kwargs = call.split(call.arguments)
            with self:
                if schema.is_composite:
                    return call.operation._op_dk(COMPOSITE, *args, **kwargs)
                return call.operation.prim_impl(*args, **kwargs)
        if schema.name == "lift_fresh":
            self._lifted(call.arguments["self"])
        if schema.is_view:
            return call.run()
        for tensor in tensors_in(map(call.arguments.get, schema.written)):
            self.memory.meet(tensor)
        if schema.name in ("_local_scalar_dense", "allclose", "equal"):
            return self._read_out(call)
        finish = self._prepared(call)
        returned = call.run()
        results = call.results(returned)
        for tensor in tensors_in(results):
            refuse_foreign(tensor, f"the result of {schema.name}")
        if results:
            arrays = [array_of(x) if torch.is_tensor(x) else np.zeros(0) for x in results]
            for tensor, value in zip(results, finish(arrays), strict=True):
                if torch.is_tensor(tensor):
                    self.memory.write(tensor, value)
        return returned

    def _prepared(self, call: TorchCall) -> _Finish:
        """Read the operands, which the operation may go on to overwrite."""
        recorder, schema, name = self.recorder, call.schema, call.schema.name
        tensors = list(tensors_in(call.inputs.values()))
        has_floats = any(map(is_inexact, tensors))
        if _is_arbitrary(call, tensors):
            # Each run draws alike, so a change shows that a distribution's parameter escaped.
            given = recorder.constant if schema.is_random and name not in _SAMPLERS else Value
            return lambda results: [given(result) for result in results]
        if name in COPIES:
            source = self._operand(COPIES[name], call.arguments[COPIES[name]])
            return lambda results: [self._copied(source, *results)]
        if name in arithmetic.RANGES:
            return lambda results: self._range(call, results)
        if name in _CONSTANTS or not tensors:
            return lambda results: list(map(recorder.constant, results))
        is_move = name in MOVES and "reduce" not in call.arguments
        if is_move and (has_floats or any(self.memory.read(x).computed for x in tensors)):
            move = Move(call, recorder, self.memory)
            return lambda results: [move.record(*results)]
        if name == "nonzero" and has_floats:
            with self:
                tensors, has_floats = [tensors[0] != 0], False
        if has_floats and name not in TWINS and (parts := self._decomposed(call)):
            return lambda results: self._as_decomposed(name, parts, results)
        inputs = {
            k: self._operand(k, x) for k, x in call.inputs.items() if k not in _STORAGE_OPTIONS
        }
        integers = {k: mapped(self.memory.read, call.inputs[k]) for k in inputs if not has_floats}

        def finish(results: list[Array]) -> Sequence[Value]:
            ties = {"ties": Value(results[1])} if name in ("sort", "topk") else {}
            if has_floats or any(map(is_float, results)):
                return recorder.apply(name, TWINS.get(name), *call.split(inputs | ties), results)
            if (schema.has_dynamic_shape and name != "index") or _has_a_mask(call):
                for value in values_in(integers.values()):
                    recorder.left(value)
                return list(map(recorder.constant, results))
            redo = on_arrays(call.run, call.inputs, results)
            twin = arithmetic.ON_INTEGERS.get(name) or TWINS.get(name)
            return recorder.on_true_integers(
                name, twin, *call.split(integers | ties), results, redo
            )

        return finish

    def _operand(self, name: str, argument: Any) -> Any:
        if isinstance(argument, float):
            if name in _SETTINGS and (argument.is_integer() or math.isinf(argument)):
                return int(argument) if argument.is_integer() else str(argument)
            return self.numbers.get(argument) or argument
        if name in _OPERANDS and type(argument) is int and abs(argument) <= 2**53:
            return float(argument)
        return mapped(self.memory.read, argument)

    def _copied(self, source: Any, result: Array) -> Value:
        if isinstance(source, Value) and (
            source.computed or is_float(source.array) or _wraps(source.array, result)
        ):
            return converted(self.recorder, source, result)
        if isinstance(source, Value | int) or not is_float(result):
            return self.recorder.constant(result)
        arguments = [result.shape, source]
        return self.recorder.apply("full", arithmetic.filled, arguments, {}, [result])[0]

    def _range(self, call: TorchCall, results: list[Array]) -> Sequence[Value]:
        if not is_float(results[0]):
            return list(map(self.recorder.constant, results))
        name, limits = call.schema.name, [self._operand("", x) for x in call.split(call.inputs)[0]]
        twin = arithmetic.RANGES[name]
        return self.recorder.apply(name, twin, [results[0].shape, *limits], {}, results)

    def _decomposed(self, call: TorchCall) -> list[Value | None]:
        """Record the operations that this one stands for, and return their results."""
        decomposition = decomposition_of(call)
        if not decomposition or call.schema.is_random or call.operation in self._decomposing:
            return []
        args, kwargs = call.split(call.inputs)
        self._decomposing.append(call.operation)
        try:
            with self:
                parts = call.results(decomposition(*args, **kwargs))
        except Error:
            raise
        except Exception:
            return []
        finally:
            self._decomposing.pop()
        return [self.memory.read(x) if torch.is_tensor(x) else None for x in parts]

    def _as_decomposed(
        self, name: str, parts: list[Value | None], results: list[Array]
    ) -> list[Value]:
        """Give the kernel's own results the meaning of those of its decomposition."""
        return [
            converted(self.recorder, part, result, name)
            if part and result.size
            else self.recorder.apply(name, None, [], {}, [result])[0]
            for part, result in zip(parts, results, strict=True)
        ]

    def _read_out(self, call: TorchCall) -> Any:
        """A run that looks for escapes also moves what is read, which constants may have made."""
        answer, (tensor, *others) = call.run(), tensors_in(call.arguments.values())
        if others and tensor.shape == others[0].shape:
            with self:
                is_equal = call.schema.name == "equal"
                tensor = (torch.eq if is_equal else torch.isclose)(*call.arguments.values()).all()
        elif others:
            return answer
        self.recorder.left(value := self.memory.read(tensor))
        varies = value.computed or value in self.recorder.inputs
        share = self.recorder.share if varies and is_float(value.array) else 0
        return answer * (1 - share) or share if share else answer

    def _lifted(self, tensor: Any) -> None:
        """Follow a NumPy argument into ``from_numpy``, and a number into ``x[i] = number``."""
        if not is_inexact(tensor) or not tensor.is_cpu:
            return
        array = array_of(tensor)
        given = self.arrays.get(tensor.data_ptr())
        if given and given.array.shape == array.shape and given.array.dtype == array.dtype:
            self.memory.write(tensor, given)
        for number, value in self.numbers.items() if not array.ndim else ():
            if np.asarray(number).astype(array.dtype) == array:
                self.memory.write(tensor, self._copied(value or number, array))


def _is_arbitrary(call: TorchCall, tensors: list[Any]) -> bool:
    """Tell whether a result is uninitialised, or drawn and no smooth function of the operands."""
    name, schema = call.schema.name, call.schema
    if not schema.is_random:
        return name.startswith(("empty", "new_empty"))
    is_filled = schema.written == ("self",) or name.endswith("_like")
    return is_filled or name in _SAMPLERS or not any(map(is_inexact, tensors))


def _wraps(integers: Array, copy: Array) -> bool:
    return copy.dtype.kind in "iu" and bool((integers != copy).any())


def _has_a_mask(call: TorchCall) -> bool:
    return any(x.dtype is torch.bool for x in tensors_in([call.arguments.get("indices")]))
