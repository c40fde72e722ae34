"""The meaning of torch's operations in ``jax.numpy``, under their names in ``torch.ops.aten``.

A twin takes its operation's arguments, but for those that say where and how to store a result.
It gives ``None`` for a result whose meaning it does not know.
"""

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording.recorder import Recorder, Value
from qnumcheck.frontends.torch.twins import arithmetic, layers, linalg, reductions

TWINS = arithmetic.TWINS | reductions.TWINS | linalg.TWINS | layers.TWINS


def converted(recorder: Recorder, value: Value, result: Array, name: str = "to") -> Value:
    """Record a copy, which may have another dtype and repeat its entries."""
    if name == "to" and (value.array.shape, value.array.dtype) == (result.shape, result.dtype):
        return value
    return recorder.apply(name, arithmetic.filled, [result.shape, value], {}, [result])[0]
