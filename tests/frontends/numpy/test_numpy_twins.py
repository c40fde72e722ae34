"""Each twin, replayed, gives what its function gives on seeded random inputs."""

import pkgutil
from collections import defaultdict

import jax
import numpy as np
import pytest

from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.frontends.numpy.front_end import NumpyFrontEnd
from qnumcheck.frontends.numpy.twins import TWINS

# A case takes a function and two 3×3 matrices, whose entries have parts from 0.1 to 0.9.
CASES = defaultdict(list)


def case(call, modules, both="", real=""):
    for module in modules.split():
        for name in f"{both} {real}".split():
            CASES[module, name].append((call, name in both.split()))


def hermitian(a):
    """Positive definite in each triangle, which differ."""
    return a + np.diag(3 - 1j * a.diagonal().imag if np.iscomplexobj(a) else np.full(3, 3.0))


ANALYTIC = "acos asin asinh atan atanh cos cosh exp log sin sinh sqrt tan tanh"
ROUNDING = "cbrt ceil degrees fabs floor radians trunc"
TESTS = "isfinite isinf isnan"
LINALG = "numpy.linalg._umath_linalg"

case(lambda f, a, b: f(a), "numpy", f"{ANALYTIC} {TESTS} exp2 expm1 log10 log1p log2")
case(lambda f, a, b: f(a + 1), "numpy", "acosh")
case(lambda f, a, b: f(9 * a - 4), "numpy", real=f"{ROUNDING} deg2rad rad2deg signbit")
case(
    lambda f, a, b: f(9 * a - 4),
    "numpy",
    "absolute conjugate imag negative positive real reciprocal rint sign square",
)
case(
    lambda f, a, b: f(a, b[0]),
    "numpy",
    """add divide dot equal float_power inner isclose matmul multiply not_equal pow subtract vecdot
    add.outer multiply.outer subtract.outer""",
)
case(
    lambda f, a, b: f(9 * a - 4, b - 0.5),
    "numpy",
    real="""atan2 copysign divmod floor_divide fmax fmin fmod greater greater_equal heaviside hypot
    less less_equal logaddexp maximum minimum remainder""",
)
case(
    lambda f, a, b: f(a > 0.5, b > 0.5),
    "numpy",
    real="bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor",
)
case(lambda f, a, b: f(a > 0.5), "numpy", real="invert logical_not")
for module, names in {"numpy": "left_shift right_shift", "operator": "lshift rshift"}.items():
    case(lambda f, a, b: f((90 * a).astype(int), (4 * b).astype(int)), module, real=names)
case(lambda f, a, b: f(a > 0.3, 1), "numpy", real="logical_and.reduce logical_or.reduce")
for along in (lambda f, a, b: f(a), lambda f, a, b: f(a, axis=1)):
    case(
        along,
        "numpy",
        "add.accumulate add.reduce mean multiply.accumulate multiply.reduce prod std sum var",
        "argmax argmin argsort logaddexp.reduce max maximum.reduce min minimum.reduce median sort",
    )
case(lambda f, a, b: f(a, ddof=1, keepdims=True), "numpy", "std var")
case(lambda f, a, b: f(a, 1), "numpy", "around round")
case(lambda f, a, b: f(a, b), "numpy", "vdot")
case(lambda f, a, b: f(a[0], b[0, 0], 5, endpoint=False), "numpy", "linspace")
case(lambda f, a, b: f(a[0], b[0, :2], "full"), "numpy", "convolve correlate")
case(lambda f, a, b: f("ij,...j->i...", a, b, optimize=True), "numpy", "einsum")
case(lambda f, a, b: f(a, [0, 0], b, [1, 2], [2, 1]), "numpy", "einsum")
case(lambda f, a, b: f(a.real > 0.5, a, b), "numpy", "where")
case(lambda f, a, b: f(np.sort(a[0]), b[0]), "numpy", real="searchsorted")
case(lambda f, a, b: f(a, 0.3, b + 0.3), "numpy", real="_core.umath.clip")
case(
    lambda f, a, b: f(a, norm="ortho"), "numpy.fft", "fft fft2 fftn ifft ifft2 ifftn irfft", "rfft"
)

case(lambda f, a, b: f(a), f"{LINALG} scipy.linalg", "det eigvals inv svd")
case(lambda f, a, b: f(a, b), f"{LINALG} scipy.linalg", "solve")
case(lambda f, a, b: f(a, b[0]), LINALG, "solve1")
case(lambda f, a, b: f(a), LINALG, "eig slogdet")
case(lambda f, a, b: f(a[:2]), LINALG, "svd_f svd_s")
case(
    lambda f, a, b: f(hermitian(a)),
    LINALG,
    "cholesky_lo cholesky_up eigh_lo eigh_up eigvalsh_lo eigvalsh_up",
)
case(lambda f, a, b: f(a[:, :2]), "numpy.linalg scipy.linalg", "qr")
case(lambda f, a, b: f(a[:, :2], mode="economic"), "scipy.linalg", "qr")
case(lambda f, a, b: f(a), "scipy.linalg", "expm norm svdvals")
case(lambda f, a, b: f(np.stack([a, b])), "scipy.linalg", "expm")
case(lambda f, a, b: f(1j * a), "scipy.linalg", "eig")
case(lambda f, a, b: f(hermitian(a)), "scipy.linalg", "cholesky eigh eigvalsh logm sqrtm")
case(lambda f, a, b: f(hermitian(a), lower=False), "scipy.linalg", "eigh")
case(lambda f, a, b: f(hermitian(a), 0.3), "scipy.linalg", "fractional_matrix_power")
case(lambda f, a, b: f(a, b, trans="C", lower=True), "scipy.linalg", "solve_triangular")

case(
    lambda f, a, b: f(a),
    "scipy.special",
    "expm1 log1p",
    """cbrt cosm1 digamma entr erf erfc erfinv exp2 expit exprel gamma gammaln i0 i0e i1 i1e
    logit ndtr""",
)
for along in (lambda f, a, b: f(a), lambda f, a, b: f(a, axis=0)):
    case(along, "scipy.special", real="log_softmax logsumexp softmax")
case(
    lambda f, a, b: f(a + 2, b),
    "scipy.special",
    "xlog1py xlogy",
    "beta binom gammainc gammaincc kl_div rel_entr",
)
case(lambda f, a, b: f(a, b, a / 2), "scipy.special", real="betainc")

case(lambda f, a, b: f(a.item(0)), "cmath", f"{ANALYTIC} acosh phase polar")
case(lambda f, a, b: f(-a.item(0)), "cmath", "log sqrt")
case(lambda f, a, b: f(a.item(0), b.item(0)), "cmath", "log", "rect")
case(
    lambda f, a, b: f(a.item(0)),
    "math",
    real=f"{ANALYTIC} {ROUNDING} {TESTS} erf erfc exp2 expm1 gamma lgamma log10 log1p log2",
)
case(lambda f, a, b: f(a.item(0) + 1), "math", real="acosh")
case(lambda f, a, b: f(a.item(0), b.item(0)), "math", real="atan2 copysign fmod hypot log pow")
case(lambda f, a, b: f(a[0].tolist()), "math", real="fsum")
case(lambda f, a, b: f(a.item(0)), "operator", "abs neg pos")
case(
    lambda f, a, b: f(a.item(0), b.item(0)),
    "operator",
    "add eq mul ne pow sub truediv",
    "floordiv ge gt le lt mod",
)
case(lambda f, a, b: f(a[0, 0] > 0.5, b[0, 0] > 0.5), "operator", real="and_ or_ xor")
case(lambda f, a, b: f(a[0, 0] > 0.5), "operator", real="invert")
case(lambda f, a, b: f(a.item(0), 2), "builtins", real="divmod round")
case(lambda f, a, b: (1j * a.item(0)).conjugate(), "builtins", "complex.conjugate")


def test_every_twin_has_a_case():
    assert set(CASES) == set(TWINS)


@pytest.mark.parametrize("is_complex", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("module", sorted({module for module, _ in TWINS}))
def test_the_twins_agree_with_their_functions(module, is_complex):
    cases = {
        f"{name} {number}": (name, call)
        for (home, name), calls in CASES.items()
        for number, (call, takes_complex) in enumerate(calls)
        if home == module and takes_complex >= is_complex
    }
    if not cases:
        assert module == "math"
        return

    def calls(a, b):
        return {
            key: call(pkgutil.resolve_name(f"{module}:{name}"), a, b)
            for key, (name, call) in cases.items()
        }

    parts = np.random.default_rng(7).uniform(0.1, 0.9, (2, 3, 3, 2))
    arguments = list(parts @ [1, 1j] if is_complex else parts[..., 0].copy())
    with np.errstate(all="ignore"):
        call = CheckedCall.of(NumpyFrontEnd(calls), arguments)
        replayed = call.replay(Float64Engine()).outputs
    own = jax.tree.leaves(calls(*arguments))
    for name, twin, function in zip(call.capture.names, replayed, own, strict=True):
        np.testing.assert_allclose(1 * twin, 1 * function, rtol=1e-11, atol=1e-13, err_msg=name)
