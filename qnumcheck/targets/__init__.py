"""What each device does to arithmetic, as data.

Importing this loads no JAX; asking for the real device does.
"""

from qnumcheck.targets.arithmetic import Arithmetic
from qnumcheck.targets.device import device_target, is_being_emulated, is_emulated, resolve_target
from qnumcheck.targets.function_errors import FUNCTIONS
from qnumcheck.targets.products import product_arithmetic
from qnumcheck.targets.table import PRECISIONS, TARGETS, Target, get_target

__all__ = [
    "FUNCTIONS",
    "PRECISIONS",
    "TARGETS",
    "Arithmetic",
    "Target",
    "device_target",
    "get_target",
    "is_being_emulated",
    "is_emulated",
    "product_arithmetic",
    "resolve_target",
]
