"""``emulate``: run JAX code with a device's arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from qnumcheck import context
from qnumcheck.targets.log import Log
from qnumcheck.targets.table import Target, get_target

if TYPE_CHECKING:
    from contextlib import _GeneratorContextManager


def emulate(target: str | Target) -> "_GeneratorContextManager[Log]":
    """Give the JAX code of a ``with`` block, or of a decorated function, a target's arithmetic.

    ``with emulate("tpu") as log`` also gives the log of what ran. Blocks nest and belong to their
    thread. For the device that JAX is really on, the arithmetic is native.
    """
    return _block(get_target(target))


@contextmanager
def _block(target: Target) -> Iterator[Log]:
    from qnumcheck.targets import engine

    log = Log(target)
    with engine.block(log), context.using(target=target.name):
        yield log
