"""Tells whether the numbers of a quantum-circuit simulation can be trusted.

The public names are listed in ``__init__.pyi``. They load on first use, so that the linter, the
pytest plugin and ``--help`` never pay for JAX.
"""

from lazy_loader import attach_stub as _attach_stub

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
