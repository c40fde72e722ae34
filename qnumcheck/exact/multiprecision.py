"""The engine for any number of bits.

Its arrays hold mpmath numbers, all ``mpf`` or all ``mpc``. Making those is slow, so a large array
stays in machine numbers, or packed as ``split`` leaves it, until arithmetic needs them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from operator import add
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qnumcheck.core.errors import LimitError
from qnumcheck.exact import refined_factors, refined_spectra, split
from qnumcheck.exact.engine import Array, Engine
from qnumcheck.exact.fixed import LIMB_BITS, Fixed
from qnumcheck.exact.precision import mp_context
from qnumcheck.exact.refinement import Diverged
from qnumcheck.exact.result import Numbers
from qnumcheck.exact.scalars import Scalars, magnitude, trusted_bits
from qnumcheck.exact.threads import one_blas_thread

# Arrays up to this size are turned into mpmath numbers at once, and not at each use.
_SMALL = 1 << 12
# Up to this size, converting an array's entries one by one is quicker.
_FEW = 16
# A product goes through BLAS once each entry that must be converted saves this many terms.
_TERMS_FOR_BLAS = 4
# From these sides on, refining a float64 answer is quicker than mpmath's own arithmetic.
_REFINED_SPECTRUM, _REFINED_FACTORS = 5, 12
# The multiply-adds that elimination may take where refinement has failed: some minutes' worth.
_MOST_UNREFINED = 50_000_000
_RANGE = np.finfo(np.float64)
_PREDICATES = ("eq", "is_finite", "le", "lt")

Result = TypeVar("Result")


class MpmathEngine(Engine):
    """Arithmetic of ``bits`` bits, with exponents of any size.

    ``reach`` is the largest binary exponent, up or down, among the numbers taken in and the
    values of elementary functions. ``rounded`` stays false while every result is surely exact.
    """

    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.trusted_bits = trusted_bits(bits)
        self.reach = 0.0
        self.rounded = False
        self._mp = mp_context(bits)
        self._scalars = Scalars(bits)

    def __call__(self, function: str, *operands: ArrayLike) -> Array:
        self.rounded = True
        is_elementary = function in self._scalars.elementary
        table = self._scalars.elementary if is_elementary else self._scalars.arithmetic
        result = _mapped(table[function], *map(self._expanded, operands))
        if is_elementary:
            sizes = map(abs, map(magnitude, result.flat))
            self.reach = max(self.reach, 0, *(size for size in sizes if size != math.inf))
        return result.astype(bool) if function in _PREDICATES else result

    def lift(self, values: ArrayLike) -> Array:
        array = np.asarray(values)
        if array.dtype.kind in "iu" and array.dtype.itemsize == 8:
            return _mapped(self._mp.mpf, array)
        array = np.asarray(array, complex if array.dtype.kind == "c" else float)
        return self._expanded(array) if array.size <= _SMALL else array

    def power_of_two(self, exponent: int) -> Array:
        return np.asarray(self._mp.ldexp(1, exponent), object)

    def to_numpy(self, numbers: Array) -> Array:
        if split.is_packed(numbers):
            return split.packed_to_numpy(numbers)
        if numbers.dtype != object:
            return numbers
        return numbers.astype(complex if self.is_complex(numbers) else float)

    def sizes(self, numbers: Array) -> Array:
        sizes = super().sizes(numbers)
        if numbers.dtype != object or (np.isfinite(sizes) & (sizes > 0)).all():
            return sizes
        # A number outside float64's range must not pass for zero or infinity.
        is_ordinary = _mapped(lambda x: abs(magnitude(x)) != math.inf, numbers).astype(bool)
        return np.where(is_ordinary, np.clip(sizes, _RANGE.tiny, _RANGE.max), sizes)

    def is_complex(self, numbers: Array) -> bool:
        if numbers.dtype != object:
            return super().is_complex(numbers)
        return numbers.size > 0 and hasattr(numbers.flat[0], "_mpc_")

    def alike(self, *arrays: Array) -> tuple[Array, ...]:
        if len({array.dtype for array in arrays}) == 1:
            return arrays
        return tuple(map(self._expanded, arrays))

    def matmul(self, left: Array, right: Array) -> Array:
        *batch, rows, terms = left.shape
        columns = right.shape[-1]
        left, right = self._unpacked(left), self._unpacked(right)
        left, right = left.reshape(-1, rows, terms), right.reshape(-1, terms, columns)
        converted = rows * columns + sum(x[0].size for x in (left, right) if x.dtype == object)
        saves = rows * terms * columns >= _TERMS_FOR_BLAS * converted + _SMALL // 16
        if saves and split.can_split(left) and split.can_split(right):
            product = self._split_product(left, right)
        else:
            product = self._summed_product(self._expanded(left), self._expanded(right))
        return product.reshape(*batch, rows, columns)

    def eigh(self, matrix: Array) -> tuple[Array, Array]:
        if max(matrix.shape) >= _REFINED_SPECTRUM:
            (values, vectors), exponent = self._decomposed(refined_spectra.eigh, matrix)
            return self.from_fixed(values, exponent), self.from_fixed(vectors, 0)
        values, vectors = self._mp.eigh(self._matrix(self.hermitian(matrix)))
        return self._spectrum(values, self._mp.mpf), self._array(vectors, self.is_complex(matrix))

    def eigenvalues(self, matrix: Array) -> Array:
        if max(matrix.shape) < _REFINED_SPECTRUM:
            return super().eigenvalues(matrix)
        [values], exponent = self._decomposed(
            partial(refined_spectra.eigh, with_vectors=False), matrix
        )
        return self.from_fixed(values, exponent)

    def eig(self, matrix: Array) -> tuple[Array, Array]:
        values, *_, vectors = self._mp.eig(self._matrix(matrix))
        return self._spectrum(values, self._mp.mpc), self._array(vectors, True)

    def svd(self, matrix: Array) -> tuple[Array, Array, Array]:
        if max(matrix.shape) >= _REFINED_SPECTRUM:
            (u, s, v), exponent = self._decomposed(refined_spectra.svd, matrix)
            left, right = self.from_fixed(u, 0), self.from_fixed(v.adjoint, 0)
            return left, self.from_fixed(s, exponent), right
        u, s, vh = self._mp.svd(self._matrix(matrix), full_matrices=True)
        is_complex = self.is_complex(matrix)
        values = self._spectrum(s, self._mp.mpf)
        return self._array(u, is_complex), values, self._array(vh, is_complex)

    def singular_values(self, matrix: Array) -> Array:
        if max(matrix.shape) < _REFINED_SPECTRUM:
            return super().singular_values(matrix)
        (_, values, _), exponent = self._decomposed(refined_spectra.svd, matrix)
        return self.from_fixed(values, exponent)

    def schur(self, matrix: Array) -> tuple[Array, Array]:
        unitary, triangle = self._mp.schur(self._matrix(matrix))
        return self._array(triangle, True), self._array(unitary, True)

    def refined(self, name: str, *matrices: Array) -> list[Array] | None:
        rows, columns = matrices[-1].shape
        if rows < _REFINED_FACTORS:
            return None
        try:
            if all(np.isfinite(self.to_numpy(matrix)).all() for matrix in matrices):
                with one_blas_thread():
                    return list(getattr(refined_factors, name)(self, *matrices))
        except (Diverged, np.linalg.LinAlgError):
            pass
        if rows * rows * columns > _MOST_UNREFINED:
            raise LimitError(
                f"a matrix of {rows} rows is too near to singular for its {name} to be refined, "
                "and too large for elimination in mpmath. Check a smaller case."
            )
        return None

    def to_fixed(self, matrix: Array, exponent: int, extra_bits: int = 0) -> Fixed:
        """Return ``matrix / 2**exponent``, with a limb to spare."""
        self.rounded = True
        return split.fixed_over(
            self._unpacked(matrix), exponent, self.bits + extra_bits + LIMB_BITS
        )

    def from_fixed(self, numbers: Fixed, exponent: int, extra_bits: int = 0) -> Array:
        """Undo ``to_fixed``, and set noise to zero."""
        trusted = numbers.limbs[: math.ceil((self.trusted_bits + extra_bits) / LIMB_BITS)]
        return split.floating(Fixed(numbers.limbs * trusted.any(0)), exponent, self._mp)

    def _decomposed(self, refine: Callable[[Fixed], Result], matrix: Array) -> tuple[Result, int]:
        """Decompose a matrix over a power of two that exceeds its norm, and return that too."""
        matrix = self._unpacked(matrix)
        if matrix.dtype != object:
            self._note_reach(matrix)
        exponent = split.exponents_along(matrix, None).item() + max(matrix.shape).bit_length() + 1
        with one_blas_thread():
            return refine(self.to_fixed(matrix, exponent)), exponent

    def _note_reach(self, floats: Array) -> None:
        sizes = np.abs([floats.real, floats.imag], dtype=float)
        exponents = np.frexp(sizes[np.isfinite(sizes)])[1]
        self.reach = max(self.reach, float(np.abs(exponents).max(initial=0)))

    def _unpacked(self, numbers: Array) -> Array:
        return self._expanded(numbers) if split.is_packed(numbers) else numbers

    def _expanded(self, numbers: ArrayLike) -> Array:
        array = np.asarray(numbers)
        if array.dtype == object:
            return array
        if split.is_packed(array):
            return self._without_noise(array)
        self._note_reach(array)
        if array.size > _FEW and array.dtype in (float, complex) and np.isfinite(array).all():
            return split.from_doubles(array, self._mp)
        return _mapped(self._mp.mpc if array.dtype.kind == "c" else self._mp.mpf, array)

    def _without_noise(self, packed: Array) -> Array:
        numbers = split.packed_to_mpmath(packed, self._mp)
        terms = np.where(packed["is_exact"], -np.inf, packed["exponent"])
        return _mapped(self._scalars.denoised, numbers, terms)

    def _split_product(self, left: Array, right: Array) -> Array:
        product = split.split_product(left, right, self.bits)
        self.rounded |= not product["is_exact"].all()
        return self._expanded(product) if product.size <= _SMALL else product

    def _summed_product(self, left: Array, right: Array) -> Array:
        self.rounded = True
        kind = self._mp.mpc if self.is_complex(left) or self.is_complex(right) else self._mp.mpf

        def lines(stack: Array) -> list[list[tuple[Any, Any]]]:
            sizes = _mapped(magnitude, stack).tolist()
            return [
                list(zip(*pair, strict=True)) for pair in zip(stack.tolist(), sizes, strict=True)
            ]

        fdot, denoised = self._mp.fdot, self._scalars.denoised
        entries = (
            denoised(kind(fdot(row, column)), max(map(add, row_sizes, column_sizes)))
            for rows, columns in zip(lines(left), lines(right.mT), strict=True)
            for row, row_sizes in rows
            for column, column_sizes in columns
        )
        return np.fromiter(entries, object)

    def _matrix(self, numbers: Array) -> Any:
        self.rounded = True
        return self._mp.matrix(self._expanded(numbers).tolist())

    def _array(self, matrix: Any, is_complex: bool) -> Array:
        rows = matrix.tolist()
        flat = self._spectrum(
            chain.from_iterable(rows), self._mp.mpc if is_complex else self._mp.mpf
        )
        return flat.reshape(len(rows), -1)

    def _spectrum(self, values: Any, kind: Any) -> Array:
        """Return numbers that err in proportion to the largest of them, with noise set to zero."""
        numbers = [kind(value) for value in values]
        largest = max(map(magnitude, numbers))
        return np.fromiter((self._scalars.denoised(x, largest) for x in numbers), object)


@dataclass(frozen=True)
class Stored:
    """An array of a ``MpmathEngine`` engine, as the storage of an ``Exact``."""

    engine: MpmathEngine
    numbers: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.shape

    def to_numpy(self) -> Array:
        return self.engine.to_numpy(self.numbers)

    def to_mpmath(self) -> Array:
        return Numbers(self.engine.alike(self.numbers, np.empty(0, object))[0]).to_mpmath()


def _mapped(function: Any, *arrays: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)
