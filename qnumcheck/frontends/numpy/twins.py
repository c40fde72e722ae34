"""What each function of NumPy, SciPy and ``math`` means, written with ``jax.numpy``.

A function that NumPy or SciPy has written in Python on top of these needs no row. A twin takes only
the options that it honours, so any other leaves the call with no exact rule.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import linalg, special

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.recording import common_twins
from qnumcheck.frontends.recording.recorder import Twin

#: Options that change how a result is computed or stored, and not what it means.
IGNORED = frozenset(
    {"casting", "check_finite", "disp", "driver", "dtype", "kind", "lapack_driver", "optimize"}
    | {"order", "out", "overwrite_a", "overwrite_b", "signature", "stable", "subok"}
)
# A function of a matrix is replayed through its eigenvectors only if they are this well apart.
_MOST_CONDITION = 1e6


def _same(names: str, library: Any = jnp) -> dict[str, Twin]:
    return {name: getattr(library, name) for name in names.split()}


def _log(x: Any, base: Any = None) -> Any:
    return jnp.log(x) if base is None else jnp.log(x) / jnp.log(base)


def _reduce(function: Twin) -> Twin:
    return lambda x, axis=0, **options: function(x, axis=axis if x.ndim else None, **options)


def _outer(function: Twin) -> Twin:
    return lambda x, y: function(jnp.reshape(x, jnp.shape(x) + (1,) * jnp.ndim(y)), y)


def _by_eigenvalues(function: Twin, a: Any, *others: Any) -> Any:
    values, vectors = common_twins.eig(a)
    return jnp.linalg.solve(vectors.T, (vectors * function(values, *others)).T).T


def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return jnp.linalg.svd(a, full_matrices=full_matrices, compute_uv=compute_uv)


def _qr(a: Any, mode: str = "reduced") -> Any:
    q, r = lax.linalg.qr(a, full_matrices=mode in ("complete", "full"))
    return {"r": r, "raw": None}.get(mode, (q, r))


def _argsort(x: Any, axis: int | None = -1, *, ties: Any) -> Any:
    return common_twins.sort(x.ravel() if axis is None else x, axis or 0, ties)[1]


def _beta(a: Any, b: Any) -> Any:
    return special.gamma(a) * special.gamma(b) / special.gamma(a + b)


_SHARED: dict[str, Any] = _same(
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees exp exp2 expm1
    fabs floor fmod isfinite isinf isnan log1p log2 radians sin sinh sqrt tan tanh trunc"""
) | {"log": _log, "log10": partial(_log, base=10.0), "pow": jnp.power}
_UFUNCS = _same(
    """absolute add bitwise_and bitwise_or bitwise_xor conjugate deg2rad divide divmod equal
    float_power floor_divide fmax fmin greater greater_equal heaviside hypot invert less less_equal
    logaddexp logical_and logical_not logical_or logical_xor matmul maximum minimum multiply
    negative not_equal positive rad2deg reciprocal remainder rint sign square subtract vecdot
    left_shift right_shift"""
)
_REDUCTIONS: dict[str, Twin] = {"add": jnp.sum, "multiply": jnp.prod}
_REDUCTIONS |= {"maximum": jnp.max, "minimum": jnp.min}
_REDUCTIONS |= {"logical_and": jnp.all, "logical_or": jnp.any, "logaddexp": special.logsumexp}
_MODULES: dict[str, dict[str, Any]] = {
    "builtins": {"round": jnp.round, "divmod": jnp.divmod, "complex.conjugate": jnp.conjugate},
    "operator": _same(
        """abs add and_ eq floordiv ge gt invert le lshift lt mod mul ne neg or_ pos pow rshift sub
        truediv xor""",
        operator,
    ),
    "math": {
        **_SHARED,
        **_same("erf erfc gamma", special),
        "lgamma": special.gammaln,
        "fsum": jnp.sum,
        "hypot": lambda *xs: reduce(jnp.hypot, xs),
    },
    "cmath": {
        **_same("acos acosh asin asinh atan atanh cos cosh exp sin sinh sqrt tan tanh"),
        "log": _log,
        "phase": jnp.angle,
        "polar": lambda z: (jnp.abs(z), jnp.angle(z)),
        "rect": lambda size, angle: size * jnp.exp(1j * angle),
    },
    "numpy": {
        **_SHARED,
        **_UFUNCS,
        **{f"{name}.reduce": _reduce(twin) for name, twin in _REDUCTIONS.items()},
        **{f"{name}.outer": _outer(_UFUNCS[name]) for name in ("add", "multiply", "subtract")},
        "add.accumulate": _reduce(jnp.cumsum),
        "multiply.accumulate": _reduce(jnp.cumprod),
        **_same(
            """argmax argmin around convolve correlate dot einsum imag inner isclose max
            mean median min prod real round sort std sum var vdot where"""
        ),
        "argsort": _argsort,
        "linspace": jnp.linspace,
        "signbit": lambda x: x < 0,
        "searchsorted": partial(jnp.searchsorted, method="compare_all"),
        "_core.umath.clip": jnp.clip,
    },
    "numpy.fft": _same("fft fft2 fftn ifft ifft2 ifftn irfft rfft", jnp.fft),
    "numpy.linalg": {"qr": _qr},
    # The rest of numpy.linalg comes down to these ufuncs.
    "numpy.linalg._umath_linalg": {
        **_same("det eigvals inv slogdet solve", jnp.linalg),
        "solve1": lambda a, b: jnp.linalg.solve(a, b[..., None])[..., 0],
        "cholesky_lo": partial(common_twins.cholesky, lower=True),
        "cholesky_up": common_twins.cholesky,
        "eig": common_twins.eig,
        "eigh_lo": common_twins.eigh,
        "eigh_up": partial(common_twins.eigh, lower=False),
        "eigvalsh_lo": partial(common_twins.eigh, eigvals_only=True),
        "eigvalsh_up": partial(common_twins.eigh, lower=False, eigvals_only=True),
        "svd": jnp.linalg.svdvals,
        "svd_f": _svd,
        "svd_s": partial(_svd, full_matrices=False),
    },
    "scipy.linalg": {
        **_same("det eigvals inv norm svdvals", jnp.linalg),
        "cholesky": common_twins.cholesky,
        "eig": common_twins.eig,
        "eigh": common_twins.eigh,
        "eigvalsh": partial(common_twins.eigh, eigvals_only=True),
        "expm": partial(common_twins.each_matrix, linalg.expm),
        "fractional_matrix_power": partial(_by_eigenvalues, jnp.power),
        "logm": partial(_by_eigenvalues, jnp.log),
        "qr": lambda a, *, mode="full": _qr(a, mode),
        "solve": lambda a, b: jnp.linalg.solve(a, b),
        "solve_triangular": linalg.solve_triangular,
        "sqrtm": partial(common_twins.each_matrix, linalg.sqrtm),
        "svd": _svd,
    },
    "scipy.special": {
        **_same(
            """betainc digamma entr erf erfc erfinv expit gamma gammainc gammaincc gammaln i0e i1e
            kl_div log_softmax logit logsumexp rel_entr xlog1py xlogy""",
            special,
        ),
        **_same("cbrt exp2 expm1 log1p"),
        "beta": _beta,
        "binom": lambda n, k: 1 / ((n + 1) * _beta(n - k + 1, k + 1)),
        "cosm1": lambda x: -2 * jnp.sin(x / 2) ** 2,
        "exprel": lambda x: jnp.where(x == 0, 1, jnp.expm1(x) / x),
        "i0": lambda x: special.i0e(x) * jnp.exp(abs(x)),
        "i1": lambda x: special.i1e(x) * jnp.exp(abs(x)),
        "ndtr": lambda x: special.erfc(-x / jnp.sqrt(2.0)) / 2,
        "softmax": lambda x, axis=None: special.softmax(x, axis=axis),
    },
}
_LEAVE_THE_REAL_LINE = {"acos", "acosh", "asin", "atanh", "pow", "sqrt"}
_LEAVE_THE_REAL_LINE |= {"log", "log10", "log1p", "log2"}
#: Each twin, under its function's module and its name there.
TWINS = {(module, name): twin for module, rows in _MODULES.items() for name, twin in rows.items()}


def identity(x: Any) -> Any:
    return x


def fitted(
    name: str, twin: Twin, operands: Sequence[Array], results: Sequence[Array]
) -> Twin | None:
    """Return a twin for what one call was given and has returned, if it holds there."""
    is_complex = results[-1].dtype.kind == "c"
    if name in ("scipy.linalg.fractional_matrix_power", "scipy.linalg.logm"):
        if not (operands and _is_diagonalisable_off_the_cut(operands[0])):
            return None
    elif name == "scipy.linalg.eig":
        # A replay could not follow the signs of vectors that SciPy has made real.
        return twin if is_complex else None
    elif name != "scipy.linalg.sqrtm":
        is_real = all(x.dtype.kind != "c" for x in operands)
        widens = is_complex and is_real and name.rpartition(".")[2] in _LEAVE_THE_REAL_LINE
        return _on_complex(twin) if widens else twin
    return twin if is_complex else _real_part(twin)


def _is_diagonalisable_off_the_cut(matrix: Array) -> bool:
    if matrix.ndim != 2 or not np.isfinite(matrix).all():
        return False
    values, vectors = np.linalg.eig(matrix.astype(complex))
    from_cut = np.where(values.real > 0, abs(values), abs(values.imag))
    is_clear = from_cut.min() * _MOST_CONDITION**2 > abs(values).max()
    return bool(is_clear and np.linalg.cond(vectors) < _MOST_CONDITION)


@cache
def _on_complex(twin: Twin) -> Twin:
    return lambda x, *others, **options: twin(x + 0j, *others, **options)


@cache
def _real_part(twin: Twin) -> Twin:
    return lambda *args, **options: jnp.real(twin(*args, **options))


@cache
def masked(twin: Twin) -> Callable[..., Any]:
    """For a ufunc's ``where``, which leaves the other entries of ``out`` as they were."""
    return lambda old, *args, where: jnp.where(where, twin(*args), old)
