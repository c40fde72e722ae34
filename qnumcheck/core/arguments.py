"""Checks of the arguments of public functions. Each returns the value as a plain Python one.

A scalar of NumPy, JAX or torch is a number. A bool is not, except as a ``count``.
"""

import math
import operator
from collections.abc import Collection, Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from qnumcheck.core.errors import UsageError
from qnumcheck.core.wording import did_you_mean


def scalar(value: Any) -> Any:
    """Return an array of no dimensions as the Python number in it, and anything else as it is."""
    if getattr(value, "shape", None) != ():
        return value
    try:
        number = value.item()
    except (AttributeError, TypeError):  # JAX is tracing it, so it has no value yet.
        return value
    return float(number) if isinstance(number, Real) and not isinstance(number, int) else number


def is_whole_number(value: object) -> bool:
    number = scalar(value)
    return isinstance(number, Integral) and not isinstance(number, bool)


def whole_number(name: str, value: object, least: int | None = 1, most: int | None = None) -> int:
    """Check a number of digits or examples, or a seed. ``None`` leaves an end of the range open."""
    if is_whole_number(value):
        number = int(scalar(value))
        if (least is None or least <= number) and (most is None or number <= most):
            return number
    end = "up" if most is None else f"to {most:,}"
    span = "" if least is None else f" from {least} {end}"
    raise UsageError(f"{name} must be a whole number{span}, not {value!r:.80}")


def count(name: str, value: Any, least: int = 1) -> int:
    """Check a number of qubits, gates or repeats. As for ``range``, a bool is 0 or 1."""
    with suppress(TypeError):
        value = operator.index(value)
    return whole_number(name, value, least)


def tolerance(name: str, value: object, *, may_be_zero: bool = True) -> float:
    """Check an absolute or a relative tolerance."""
    number = _real(value)
    if not 0 <= number < math.inf:
        raise UsageError(f"{name} must be a finite number from 0 up, not {value!r:.80}")
    if not (number or may_be_zero):
        raise UsageError(f"{name} must be a finite number above 0, not {value!r}")
    return number


def optional_tolerance(name: str, value: object) -> float | None:
    return None if value is None else tolerance(name, value)


def limit(name: str, value: object) -> float:
    """Check a limit on work or size, which may be infinite."""
    number = _real(value)
    if not number >= 0:
        raise UsageError(f"{name} must be a number from 0 up, not {value!r:.80}")
    return number


def choice(noun: str, value: object, known: Collection[str]) -> str:
    """Check a name that must be one of some known ones."""
    if isinstance(value, str) and value in known:
        return value
    hint = did_you_mean(str(value), known)
    raise UsageError(f"unknown {noun} {value!r:.80}.{hint} Choose from {', '.join(known)}.")


def choices(noun: str, given: object, known: Collection[str]) -> tuple[str, ...]:
    """Check one or more names, and return them in the order in which they are known."""
    names = [given] if isinstance(given, str) else [*given] if isinstance(given, Iterable) else []
    if not names:
        raise UsageError(f"expected a list of at least one {noun}'s name, not {given!r:.80}")
    chosen = {choice(noun, name, known) for name in names}
    return tuple(name for name in known if name in chosen)


def _real(value: object) -> float:
    """Return a real number as a float, and anything else as NaN, which is in no range."""
    number = scalar(value)
    if isinstance(number, bool) or not isinstance(number, Real):
        return math.nan
    try:
        return float(number)
    except OverflowError:
        return math.nan if number < 0 else math.inf
