"""What each device does to arithmetic, and ``emulate``, which makes JAX on a CPU do the same.

Importing this loads no JAX; asking for the real device or entering an emulation does.
"""

from qnumcheck.targets.arithmetic import Arithmetic
from qnumcheck.targets.device import device_target, is_being_emulated, is_emulated, resolve_target
from qnumcheck.targets.emulation import emulate, emulate_unlisted
from qnumcheck.targets.log import Log, Product, Unmodelled
from qnumcheck.targets.products import product_arithmetic
from qnumcheck.targets.table import PRECISIONS, TARGETS, Target, get_target

__all__ = [
    "PRECISIONS",
    "TARGETS",
    "Arithmetic",
    "Log",
    "Product",
    "Target",
    "Unmodelled",
    "device_target",
    "emulate",
    "emulate_unlisted",
    "get_target",
    "is_being_emulated",
    "is_emulated",
    "product_arithmetic",
    "resolve_target",
]
