"""The vocabulary: which library a dotted name belongs to, and which operation it spells."""

import math
from functools import lru_cache
from typing import NamedTuple

from qnumcheck.core.formats import FORMATS, TF32, Format


class Arity(NamedTuple):
    """How many operands an operation takes, and the options that may follow them by position."""

    operands: int
    options: tuple[str, ...] = ()


ANY_NUMBER = -1

LOGS = ("log", "log2", "log10", "log_base")
TRIG = ("sin", "cos", "tan")
ELEMENTARY = (
    *LOGS,
    *TRIG,
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log1p", "sinh", "cosh", "tanh"),
    *("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
)
ROUNDINGS = ("round", "floor", "ceil", "trunc")
PRODUCTS = ("matmul", "dot", "einsum", "tensordot", "multi_dot", "dot_general")
CLOSENESS = ("isclose", "allclose", "assert_allclose", "assert_close")
COMPARISONS = ("less", "less_equal", "equal", "not_equal")
CLAMPS = ("clip", "maximum", "minimum")
CONSTRUCTORS = ("zeros", "ones", "empty", "full", "eye", "linspace", "arange", "random")
COPIES = ("zeros_like", "ones_like", "empty_like", "full_like")
# How many derivatives each transform takes.
TRANSFORMS = {"grad": 1, "hessian": 2}


def _all(names: str, operands: int, options: str = "") -> dict[str, Arity]:
    return dict.fromkeys(names.split(), Arity(operands, tuple(options.split())))


SIGNATURES = {
    **_all(" ".join(ELEMENTARY + ROUNDINGS), 1),
    **_all("neg abs square conj real imag angle erf erfc sigmoid softmax softplus not", 1),
    **_all("copy flatten squeeze sort flip transpose adjoint diag diagonal stack all any", 1),
    **_all("det inv expm sqrtm eig eigh eigvals eigvalsh svdvals cov trace unpackbits", 1),
    **_all("factorial gamma len finfo stop_gradient backward nan_to_num nansum unwrap diff", 1),
    **_all("grad hessian multi_dot expand_dims radians sign", 1),
    **_all("sum mean prod amax amin cumsum", 1, "axis"),
    **_all("log_base", 1, "base"),
    **_all("average", 1, "axis weights"),
    **_all("norm", 1, "ord axis"),
    **_all("svd", 1, "full_matrices compute_uv"),
    **_all("cast zeros_like ones_like empty_like", 1, "dtype"),
    **_all("full_like", 2, "dtype"),
    **_all("zeros ones empty", 0, "shape dtype"),
    **_all("full", 0, "shape fill_value dtype"),
    **_all("eye", 0, "N M k dtype"),
    **_all("linspace arange random", 0),
    **_all("add sub mul div floor_divide mod pow and or xor shift maximum minimum hypot", 2),
    **_all("less less_equal equal not_equal arctan2 complex xlogy", 2),
    **_all("matmul dot vdot inner outer kron matrix_power", 2),
    **_all("dot_general", 2, "dimension_numbers precision"),
    **_all("tensordot", 2, "axes"),
    **_all(" ".join(CLOSENESS), 2, "rtol atol"),
    **_all("choice", 0, "a size replace p"),
    **_all("multinomial", 0, "n pvals"),
    **_all("clip", 1, "min max"),
    **_all("where", 3),
    **_all("einsum reshape", ANY_NUMBER),
}

# The constants that people write out in digits.
IRRATIONALS: tuple[float, ...] = (
    *(math.pi, math.tau, math.pi / 2, math.pi / 4),
    *(2**0.5, 0.5**0.5, (1 / 3) ** 0.5, math.e),
)
BUILTINS = frozenset(
    _all("abs all any complex float int len list max min pow round sorted sum tuple", 1)
)
EVERY_OPERATION = (*SIGNATURES, "call")

_SPELLINGS = {
    "abs": "absolute fabs",
    "adjoint": "dag",
    "amax": "max nanmax reduce_max",
    "amin": "min nanmin reduce_min",
    "and": "logical_and bitwise_and",
    "angle": "phase",
    "arange": "iota",
    "arccos": "acos",
    "arcsin": "asin",
    "arctan": "atan",
    "arctan2": "atan2",
    "cast": "array asarray asanyarray ascontiguousarray tensor as_tensor from_numpy astype to type"
    " convert_element_type convert_to_tensor fromiter frombuffer",
    "clip": "clamp clamp_min clip_by_value",
    "conj": "conjugate conj_physical",
    "copy": "clone item tolist numpy cpu cuda contiguous toarray todense list tuple device_put"
    " block_until_ready cast_like convert_like real_if_close atleast_1d",
    "div": "divide true_divide truediv",
    "eig": "eigs",
    "eigh": "eigsh",
    "equal": "eq array_equal assert_equal assert_array_equal assertEqual",
    "expand_dims": "unsqueeze",
    "expm": "matrix_exp",
    "eye": "identity",
    "flatten": "ravel",
    "grad": "value_and_grad jacfwd jacrev jacobian jvp vjp linearize grad_and_value"
    " filter_grad filter_value_and_grad elementwise_grad",
    "inner": "vecdot",
    "less": "lt",
    "less_equal": "le",
    "linspace": "logspace geomspace",
    "matmul": "mm bmm mv batch_matmul",
    "maximum": "fmax",
    "minimum": "fmin",
    "mod": "remainder fmod",
    "mul": "multiply",
    "neg": "negative",
    "norm": "vector_norm matrix_norm",
    "not": "logical_not",
    "not_equal": "ne",
    "or": "logical_or bitwise_or",
    "pow": "power float_power integer_pow",
    "prod": "product reduce_prod",
    "radians": "deg2rad",
    "random": "rand randn normal uniform standard_normal",
    "reshape": "view",
    "round": "rint around",
    "shift": "left_shift",
    "sigmoid": "expit",
    "sort": "sorted",
    "stack": "concatenate cat vstack hstack",
    "stop_gradient": "detach",
    "sub": "subtract",
    "sum": "fsum reduce_sum",
    "trace": "tr",
    "transpose": "T mT t swapaxes moveaxis permute matrix_transpose",
    "where": "select",
}
ALIASES = {alias: op for op, aliases in _SPELLINGS.items() for alias in aliases.split()}

# Spellings that become another operation only once their arguments are rearranged.
REWRITTEN = {
    **dict.fromkeys(("greater", "gt"), "less"),
    **dict.fromkeys(("greater_equal", "ge"), "less_equal"),
    "relu": "maximum",
    "clamp_max": "minimum",
    "rsqrt": "pow",
    "reciprocal": "div",
    "masked_fill": "where",
}

# The longest prefix decides. Those without a library take any argument, or are exact.
_LIBRARIES = {
    "autograd": "autograd",
    "autoray.numpy": "qml",
    "builtins": "python",
    "cmath": "cmath",
    "cupy": "numpy",
    "dask.array": "numpy",
    "equinox": "jax",
    "flax.nnx": "jax",
    "jax": "jax",
    "jaxtyping.Array": "jax",
    "keras.ops": "qml",
    "math": "math",
    "ml_dtypes": "numpy",
    "mlx.core": "qml",
    "numpy": "numpy",
    "numpy.emath": "",
    "numpy.lib.scimath": "",
    "numpy.ma": "",
    "operator": "python",
    "pennylane.grad": "autograd",
    "pennylane.jacobian": "autograd",
    "pennylane.math": "qml",
    "pennylane.numpy": "autograd",
    "scipy": "scipy",
    "scipy.stats": "",
    "tensorflow": "tensorflow",
    "torch": "torch",
}
# Their elementary functions are symbolic, or have any precision.
EXACT_LIBRARIES = ("sympy", "symengine", "mpmath", "gmpy2")
ELEMENTARY_SPELLINGS = (*ELEMENTARY, *(name for name, op in ALIASES.items() if op in ELEMENTARY))
ARRAY_LIBRARIES = ("jax", "torch", "tensorflow", "qml", "autograd", "numpy")


class NumberType(NamedTuple):
    """A kind of number, with the format of its parts or the bits of an integer if it names them."""

    kind: str
    format: Format | None = None
    bits: int = 0


DTYPES = {
    **{f"{k}{n}": NumberType(k, bits=n) for k in ("int", "uint") for n in (8, 16, 32, 64)},
    **{
        name: NumberType("float" if name == each.name else "complex", each)
        for name, each in FORMATS.items()
        if each is not TF32  # No array holds it.
    },
    **{f"{k}{end}": NumberType(k) for k in ("float", "complex", "bool") for end in ("", "_")},
    "int": NumberType("int"),
}
_DTYPE_SPELLINGS = {
    "float16": "half f2",
    "float32": "single f4",
    "float64": "double f8",
    "complex32": "chalf",
    "complex64": "csingle cfloat c8",
    "complex128": "cdouble c16",
    "int8": "i1",
    "int16": "short i2",
    "int64": "long intp int_",
    "uint8": "ubyte u1",
    "uint16": "u2",
}
DTYPES |= {alias: DTYPES[name] for name, more in _DTYPE_SPELLINGS.items() for alias in more.split()}


@lru_cache(maxsize=4096)
def library_of(path: str) -> str:
    """Return the numerical library that a dotted path belongs to, or nothing."""
    while path and path not in _LIBRARIES:
        path = path.rpartition(".")[0]
    return _LIBRARIES.get(path, "")


def operation(spelling: str) -> str:
    """Return the operation that a function or method of this name performs, or nothing."""
    op = ALIASES.get(spelling) or REWRITTEN.get(spelling) or spelling
    return "cast" if spelling in DTYPES else op if op in SIGNATURES else ""
