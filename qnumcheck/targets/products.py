"""The arithmetic of a matrix product or a convolution, from its shapes, dtypes and precision."""

from collections.abc import Mapping
from math import prod
from typing import Any, Protocol

from qnumcheck.core.formats import FLOAT32, format_of
from qnumcheck.core.hazards import HAZARDS, Hazard
from qnumcheck.targets.arithmetic import Arithmetic, NativeArithmetic, bfloat16_passes
from qnumcheck.targets.table import Target

PRODUCTS = ("dot_general", "conv_general_dilated")
#: What a ``DotAlgorithm`` that is no preset is called.
OWN_ALGORITHM = "of its own"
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
    """Return the arithmetic of one of ``PRODUCTS`` with these operands and parameters.

    The answer is ``None`` where it names an algorithm that is not among the target's presets.
    """
    if algorithm := algorithm_of(params):
        return target.presets.get(algorithm)
    precision = params.get("precision")
    dtypes = [str(lhs.dtype), str(rhs.dtype)]
    if {*dtypes, str(params.get("preferred_element_type"))} & {"float64", "complex128"}:
        return _native("float64")
    if not any("float" in dtype or "complex" in dtype for dtype in dtypes):
        return _INTEGER
    own, wider = sorted(map(_native, dtypes), key=lambda arithmetic: arithmetic.bits)
    if not is_convolution(params):
        m, k, n = matrix_sizes(lhs.shape, rhs.shape, params["dimension_numbers"])
        # Compilers turn a product with a vector, and an outer product, into multiplies and adds.
        if min(m, k, n) <= 1 or ("complex64" not in dtypes and (m + n) * k < target.small_product):
            return own

    names = [x.name.lower() for x in precision] if isinstance(precision, tuple) else ["default"] * 2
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


def is_convolution(params: Mapping[str, Any]) -> bool:
    return "window_strides" in params


def algorithm_of(params: Mapping[str, Any]) -> str | None:
    """Return the name of the algorithm that a product asks for. A convolution ignores it."""
    precision = params.get("precision")
    if precision is None or (isinstance(precision, tuple) and not hasattr(precision, "_fields")):
        return None
    name = getattr(precision, "name", OWN_ALGORITHM)
    return None if name == "DEFAULT" or is_convolution(params) else name


def drops_imaginary_parts(lhs: ShapedValue, rhs: ShapedValue, params: Mapping[str, Any]) -> bool:
    """Tell whether JAX makes complex operands real for a preset, as it does on every device."""
    return bool(algorithm_of(params)) and "c" in (lhs.dtype.kind, rhs.dtype.kind)


def product_hazard(lhs: ShapedValue, rhs: ShapedValue, params: Mapping[str, Any]) -> Hazard:
    """Return the hazard that a product with reduced arithmetic has met."""
    from qnumcheck.jax_internals import global_precision

    if drops_imaginary_parts(lhs, rhs, params):
        return HAZARDS["preset-on-complex"]
    if min(lhs.dtype.itemsize, rhs.dtype.itemsize) < 4:
        return HAZARDS["half-precision-operand"]
    if (precision := params.get("precision")) is None:
        return HAZARDS["matmul-precision-default"]
    is_default = isinstance(precision, tuple) and {x.name for x in precision} == {"DEFAULT"}
    is_pinned = is_default and precision != global_precision()
    return HAZARDS["matmul-precision-pinned" if is_pinned else "matmul-precision-lowered"]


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
