"""Tells whether the numbers of a quantum-circuit simulation can be trusted.

Names load on first use, so that the linter, the pytest plugin and ``--help`` never pay for JAX.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from qnumcheck.core.errors import Error, InputError, LimitError, UnsupportedError, UsageError

if TYPE_CHECKING:
    from qnumcheck import chains, oracle, strategies
    from qnumcheck.accuracy import Diagnosis, assert_accurate, check, evaluate
    from qnumcheck.advisor import Advice, advise
    from qnumcheck.budgets import budget
    from qnumcheck.circuits import Circuit, Gate, Repeat, as_circuit, load
    from qnumcheck.emulation import emulate
    from qnumcheck.exact import Exact
    from qnumcheck.verification import (
        Outcome,
        Verification,
        assert_chains_match,
        assert_matches,
        verify,
    )

__version__ = "0.1.0"

__all__ = [
    "Advice",
    "Circuit",
    "Diagnosis",
    "Error",
    "Exact",
    "Gate",
    "InputError",
    "LimitError",
    "Outcome",
    "Repeat",
    "UnsupportedError",
    "UsageError",
    "Verification",
    "advise",
    "as_circuit",
    "assert_accurate",
    "assert_chains_match",
    "assert_matches",
    "budget",
    "chains",
    "check",
    "emulate",
    "evaluate",
    "load",
    "oracle",
    "strategies",
    "verify",
]

_SUBPACKAGES = ("chains", "oracle", "strategies")
_HOMES = {
    "advisor": ("Advice", "advise"),
    "budgets": ("budget",),
    "circuits": ("Circuit", "Gate", "Repeat", "as_circuit", "load"),
    "exact": ("Exact",),
    "accuracy": ("Diagnosis", "assert_accurate", "check", "evaluate"),
    "emulation": ("emulate",),
    "verification": ("Outcome", "Verification", "assert_chains_match", "assert_matches", "verify"),
}

if not TYPE_CHECKING:  # Hidden from type checkers, so that they still report a misspelt name.

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return _import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(_import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
