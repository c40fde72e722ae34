"""Is a result a finite array of numbers of the right shape, and how far is it from the truth?"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qnumcheck.exact import Exact
from qnumcheck.tensors import without_tensors
from qnumcheck.verification.norms import norm

Array: TypeAlias = NDArray[Any]


class InvalidResultError(ValueError):
    """Says why a result has no error that can be measured. That is its fault, not the caller's."""


def numbers(value: object, *shapes: tuple[int, ...]) -> Array:
    """Return a result as an array in its own dtype.

    If shapes are given, it must have one of them, and is returned in the first.
    """
    try:
        array = np.asarray(without_tensors(value))
        if value is None or array.dtype.kind in "USMm":
            raise TypeError
        # Converting a few entries tells whether all can be, and copies no wide state.
        converted = (array if array.dtype == object else array.flat[:1]).astype(np.complex128)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidResultError(f"the result is not an array of numbers: {value!r:.80}") from error
    if shapes:
        check_shape(array.shape, shapes)
    return (converted if array.dtype == object else array).reshape((*shapes, array.shape)[0])


def check_shape(shape: tuple[int, ...], shapes: tuple[tuple[int, ...], ...]) -> None:
    if shape not in shapes:
        expected = " or ".join(dict.fromkeys(map(str, shapes)))
        raise InvalidResultError(f"the result has shape {shape}, not {expected}")


def not_finite(number: complex, index: int) -> InvalidResultError:
    what = "NaN" if np.isnan(number) else "infinity"
    return InvalidResultError(f"the result holds {what}, first at index {index}")


def finite(value: object, *shapes: tuple[int, ...]) -> Array:
    """Return ``numbers`` in complex128, if none of them is NaN or infinite."""
    array = numbers(value, *shapes).astype(np.complex128)
    if len(places := np.flatnonzero(~np.isfinite(array))):
        raise not_finite(array.flat[places[0]], int(places[0]))
    return array


def inferred_dtype(*arrays: Any) -> str:
    """Return complex64 if any array is narrower than double precision, else complex128."""
    floats = (np.zeros(0, array.dtype) for array in arrays if array.dtype.kind not in "biu")
    return "complex64" if any(each.real.itemsize < 8 for each in floats) else "complex128"


def difference(array: Array, exact: Exact, *, up_to_phase: bool = False) -> Array:
    """Subtract the exact answer from an array of its size."""
    array = np.asarray(array, np.complex128).reshape(exact.shape)
    if up_to_phase:
        wanted = np.asarray(exact)  # Scaled, since the squares of wide amplitudes underflow.
        overlap = np.vdot(wanted / (np.abs(wanted).max() or 1), array)
        array = array * np.exp(-1j * np.angle(overlap))
    return exact.error_of(array)


def distance(
    array: Array, exact: Exact, quantity: str = "state", *, up_to_phase: bool = False
) -> float:
    """Return the 2-norm of the error, or of a gradient its largest entry. NaN is infinitely far.

    Only a state has a global phase to ignore.
    """
    with np.errstate(all="ignore"):
        gaps = difference(array, exact, up_to_phase=up_to_phase and quantity == "state")
    return norm(gaps, "gradient" if quantity == "gradient" else "state")
