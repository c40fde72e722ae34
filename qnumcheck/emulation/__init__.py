"""``emulate``, which makes JAX on a CPU compute with a target's arithmetic.

Importing this loads no JAX; entering an emulation does.
"""

from qnumcheck.emulation.blocks import arithmetic, emulate
from qnumcheck.emulation.log import ApproximateFunction, Log, ReducedProduct, Unmodelled

__all__ = ["ApproximateFunction", "Log", "ReducedProduct", "Unmodelled", "arithmetic", "emulate"]
