"""A Python float among the arguments, whose arithmetic is recorded too."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from qnumcheck.frontends.recording.recorder import Recorder, Value


class RecordedFloat(float):
    """What ``math`` makes of it is a plain float, and so an escape."""

    recorder: Recorder
    value: Value

    def __deepcopy__(self, memo: Any) -> "RecordedFloat":
        return self


# What torch's messages call it, as when a float is passed in place of a tensor.
RecordedFloat.__name__ = "float"


def recorded_float(recorder: Recorder, value: Value) -> RecordedFloat:
    number = RecordedFloat(value.array)
    number.recorder, number.value = recorder, value
    return number


def _method(operation: Callable[..., Any], *, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: RecordedFloat, *others: Any) -> Any:
        if not all(isinstance(other, int | float | complex) for other in others):
            return NotImplemented
        numbers = (*others, self) if is_reflected else (self, *others)
        result = operation(*(float(x) if isinstance(x, float) else x for x in numbers))
        if not isinstance(result, float):
            return result
        operands = [x.value if isinstance(x, RecordedFloat) else x for x in numbers]
        made = self.recorder.apply(operation.__name__, operation, operands, {}, [np.array(result)])
        return recorded_float(self.recorder, *made)

    return method


for _name in ("abs", "add", "mul", "neg", "pow", "sub", "truediv"):
    setattr(RecordedFloat, f"__{_name}__", _method(getattr(operator, _name)))
    if hasattr(float, f"__r{_name}__"):
        setattr(
            RecordedFloat, f"__r{_name}__", _method(getattr(operator, _name), is_reflected=True)
        )
