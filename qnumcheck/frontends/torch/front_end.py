"""Records a function of tensors, or a module, and leaves all as it found it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from qnumcheck.core.errors import UsageError
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.front_end import Change, FrontEnd
from qnumcheck.frontends.pennylane import gate_lines
from qnumcheck.frontends.pytrees import named_outputs
from qnumcheck.frontends.recording.front_end import RecordingFrontEnd, users_call
from qnumcheck.frontends.recording.recorder import Place, Recorder, Value
from qnumcheck.frontends.refusals import refuse_nan
from qnumcheck.frontends.torch import inputs
from qnumcheck.frontends.torch.derivatives import Backward
from qnumcheck.frontends.torch.functions import FunctionMode
from qnumcheck.frontends.torch.numbers import RecordedFloat, recorded_float
from qnumcheck.frontends.torch.operations import OperationMode
from qnumcheck.frontends.torch.state import Snapshot
from qnumcheck.frontends.torch.tensors import array_of, refuse_foreign, tensor_of


class TorchFrontEnd(RecordingFrontEnd):
    """A module's parameters count as arguments. What runs is ``derivative``, if that is given."""

    framework = "torch"
    imaginary_sign = 1
    hidden = (f"{torch.__path__[0]}{os.sep}",)

    def __init__(self, function: Callable[..., Any], derivative: Backward | None = None) -> None:
        self._function, self._run = function, derivative or function
        self._snapshot = Snapshot()
        self._has_custom_backward = False

    def arrays(self, arguments: Sequence[Any]) -> list[Array]:
        self._snapshot = Snapshot()
        return list(map(_array, inputs.of(self._function, arguments)))

    def record(self, recorder: Recorder, arguments: Sequence[Any], arrays: Sequence[Array]) -> Any:
        mode, held = OperationMode(recorder, self._snapshot), inputs.of(self._function, arguments)

        def value_of(result: Any) -> Value:
            if isinstance(result, RecordedFloat):
                return result.value
            is_tensor = torch.is_tensor(result)
            return mode.memory.read(result) if is_tensor else recorder.constant(np.array(result))

        with self._standing_in(held, arrays) as given:
            for place, value in enumerate(map(recorder.argument, arrays)):
                given[place] = _followed(mode, given[place], value)
            for _, module in inputs.modules(self._function, arguments):
                mode.places.name(module)
            arguments = inputs.replaced(arguments, held, given)
            with gate_lines(), mode.places.following_modules(), FunctionMode(mode), mode:
                result = self._run(*arguments)
            self._has_custom_backward = mode.places.has_custom_backward
            return inputs.results_as(value_of, result)

    def is_sealed(self, recorder: Recorder) -> bool:
        """The function is searched on its own, and torch's own backward pass hides nothing."""
        return isinstance(self._run, Backward) and not (recorder.leak or self._has_custom_backward)

    def unrecorded(self, arguments: Sequence[Any], arrays: Sequence[Array]) -> list[Array]:
        """torch leaves out some fused kernels while it is watched."""
        return list(self._plain(arguments, arrays).values())

    def results(self, arguments: Sequence[Any], change: Change | None = None) -> dict[str, Array]:
        arrays = map(_array, inputs.of(self._function, arguments))
        with users_call():
            return self._plain(arguments, list(map(change or np.asarray, arrays)))

    def differentiated(self, arguments: Sequence[Any], argnums: Sequence[int]) -> dict[int, str]:
        held = inputs.of(self._function, arguments)
        return {place: held[place].name for place in inputs.differentiated(held, argnums)}

    def derivative(
        self, argnums: Sequence[int], weights: Sequence[Array] | None = None
    ) -> FrontEnd:
        return TorchFrontEnd(self._function, Backward(self._function, self._run, argnums, weights))

    def _plain(self, arguments: Sequence[Any], arrays: Sequence[Array]) -> dict[str, Array]:
        held = inputs.of(self._function, arguments)
        with self._standing_in(held, arrays) as given:
            result = self._run(*inputs.replaced(arguments, held, given))
            return named_outputs(inputs.results_as(_values_of, result))

    @contextmanager
    def _standing_in(
        self, held: Sequence[inputs.Held], arrays: Sequence[Array]
    ) -> Iterator[list[Any]]:
        """Give a run its own copy of each input. A parameter holds its copy for that long."""
        with ExitStack() as stack:
            stack.enter_context(self._snapshot.restored())
            # No derivative can be taken in inference mode, and leaving that also turns on autograd.
            if isinstance(self._run, Backward):
                stack.enter_context(torch.inference_mode(False))
            given = []
            for each, array in zip(held, arrays, strict=True):
                old = each.value
                if each.is_parameter:
                    self._snapshot.keep_gradient(old)
                    stack.callback(setattr, old, "data", old.data)
                    old.data = tensor_of(array, old)
                given.append(old if each.is_parameter else _copy(old, array))
            yield given


def _values_of(value: Any) -> Array:
    return array_of(value) if torch.is_tensor(value) else np.array(value)


def _array(held: inputs.Held) -> Array:
    if torch.nn.parameter.is_lazy(held.value):
        raise UsageError(f"{held.name} has no values yet. Run the module once before checking it.")
    if torch.is_tensor(held.value):
        refuse_foreign(held.value, held.name)
    array = _values_of(held.value)
    refuse_nan(held.name, array)
    return array


def _copy(old: Any, array: Array) -> Any:
    if not torch.is_tensor(old):
        return float(array) if isinstance(old, float) else array.copy()
    tensor = tensor_of(array, old).requires_grad_(old.requires_grad)
    with torch.enable_grad():
        return tensor if old.is_leaf else tensor.clone()


def _followed(mode: OperationMode, given: Any, value: Value) -> Any:
    """Anything may read what is no tensor, so that counts as having left the record."""
    if torch.is_tensor(given):
        mode.memory.write(given, value)
        return given
    mode.recorder.leak = Place()
    if isinstance(given, float):
        return recorded_float(mode.recorder, value)
    mode.arrays[given.ctypes.data] = value
    return given
