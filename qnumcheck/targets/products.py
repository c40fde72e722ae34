"""Which arithmetic a matrix product gets, from its shapes, dtypes and precision."""

from collections.abc import Mapping
from math import prod
from typing import Any, Protocol

from qnumcheck.core.formats import FLOAT32, format_of
from qnumcheck.core.hazards import HAZARDS, Hazard
from qnumcheck.targets.arithmetic import Arithmetic, NativeArithmetic, bfloat16_passes
from qnumcheck.targets.table import Target

_INTEGER = NativeArithmetic("integer", 64)


class ShapedValue(Protocol):
    """An array, or the abstract value of one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...


def product_arithmetic(
    target: Target, lhs: ShapedValue, rhs: ShapedValue, params: Mapping[str, Any]
) -> Arithmetic | None:
    """Return the arithmetic of a ``dot_general`` with these operands and parameters.

    The answer is ``None`` where the product names a dot algorithm, which is not modelled.
    """
    precision = params.get("precision")
    if precision is not None and not isinstance(precision, tuple):
        if getattr(precision, "name", None) != "DEFAULT":
            return None
        precision = None
    dtypes = [str(lhs.dtype), str(rhs.dtype)]
    if {*dtypes, str(params.get("preferred_element_type"))} & {"float64", "complex128"}:
        return _native("float64")
    if not any("float" in dtype or "complex" in dtype for dtype in dtypes):
        return _INTEGER
    own, wider = sorted(map(_native, dtypes), key=lambda arithmetic: arithmetic.bits)
    sizes = matrix_sizes(lhs.shape, rhs.shape, params["dimension_numbers"])
    # Compilers turn a product with a vector, and an outer product, into multiplies and adds.
    if min(sizes) <= 1 or ("complex64" not in dtypes and max(sizes) <= target.small_product):
        return own

    names = [each.name.lower() for each in precision] if precision else ["default"] * 2
    left, right = (target.product(name) for name in names)
    if left.pieces and right.pieces:
        if dtypes == ["bfloat16", "bfloat16"]:
            return own
        return bfloat16_passes(
            1 if dtypes[0] == "bfloat16" else left.pieces[0],
            1 if dtypes[1] == "bfloat16" else right.pieces[1],
        )
    # A GPU has one setting for both operands, and takes the finer.
    finer = max(left, right, key=lambda arithmetic: arithmetic.bits)
    is_by_three = target.three_real_products and "complex64" in dtypes
    return finer if wider.bits > finer.bits or is_by_three else own


def product_hazard(lhs: ShapedValue, rhs: ShapedValue, params: Mapping[str, Any]) -> Hazard:
    """Return the hazard that a ``dot_general`` with reduced arithmetic has met."""
    if min(lhs.dtype.itemsize, rhs.dtype.itemsize) < 4:
        return HAZARDS["half-precision-operand"]
    is_default = params.get("precision") is None
    return HAZARDS["matmul-precision-default" if is_default else "matmul-precision-lowered"]


def _native(dtype: str) -> Arithmetic:
    """Return the arithmetic that takes the numbers of a dtype as they are."""
    kept = format_of(dtype) if "float" in dtype else FLOAT32
    return NativeArithmetic(kept.name, kept.bits)


def matrix_sizes(
    lhs: tuple[int, ...], rhs: tuple[int, ...], dimensions: Any
) -> tuple[int, int, int]:
    """Return m, k and n of the (m, k) by (k, n) product that each batch entry amounts to."""
    (lhs_summed, rhs_summed), (lhs_batch, rhs_batch) = dimensions
    return (
        prod(size for axis, size in enumerate(lhs) if axis not in (*lhs_summed, *lhs_batch)),
        prod(lhs[axis] for axis in lhs_summed),
        prod(size for axis, size in enumerate(rhs) if axis not in (*rhs_summed, *rhs_batch)),
    )
