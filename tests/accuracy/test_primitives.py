"""Every rule, on both engines, agrees with what JAX computes in float64."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import mpmath_cases
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.scipy import linalg

from qnumcheck import primitives
from qnumcheck.accuracy.replay.call import CheckedCall
from qnumcheck.exact.float64 import Float64Engine
from qnumcheck.exact.multiprecision import MpmathEngine
from qnumcheck.frontends.jax.conversion import CALLS
from qnumcheck.frontends.jax.tracing import Tracer
from qnumcheck.program.types import is_float


def real(*shape):
    return lambda random: random.normal(size=shape)


def between(low, high, shape=(5,)):
    return lambda random: random.uniform(low, high, shape)


def cplx(*shape):
    return lambda random: random.normal(size=shape) + 1j * random.normal(size=shape)


def whole(low, high, *shape):
    return lambda random: random.integers(low, high, shape)


def halves(*shape):
    return lambda random: random.integers(-5, 6, shape) / 2


def each(names, *operands):
    """Apply every function of these names that this JAX has, in one program."""
    functions = [getattr(lax, name) for name in names.split() if hasattr(lax, name)]
    return (lambda *xs: [function(*xs) for function in functions], *operands)


def positive_definite(a):
    return a @ a.conj().mT + jnp.eye(a.shape[-1])


def pool(x, start, operation):
    return lax.reduce_window(x, start, operation, (2, 3), (1, 2), ((1, 0), (1, 1)))


def max_pool(x):
    return pool(x, -jnp.inf, lax.max)


def convolutions(x, kernel):
    convolve = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    def grouped(x, kernel):
        return convolve(x, kernel[:, :, :2], (2, 1), "SAME", feature_group_count=2)

    return (
        convolve(x, kernel, (1, 2), ((1, -1), (2, 0)), (2, 1), (1, 2)),
        grouped(x, kernel),
        jax.grad(lambda *both: (grouped(*both) ** 2).sum(), (0, 1))(x, kernel),
    )


def triangular_solves(a, b):
    a = a + 4 * jnp.eye(3)
    return [
        lax.linalg.triangular_solve(
            a,
            b if flags & 1 else b.mT,
            left_side=bool(flags & 1),
            lower=bool(flags & 2),
            transpose_a=bool(flags & 4),
            conjugate_a=flags % 3 == 0,
            unit_diagonal=flags % 5 == 0,
        )
        for flags in range(8)
    ]


def scatters(x, places, updates):
    methods = ("add", "subtract", "multiply", "min", "max")
    return [
        *(getattr(x.at[places], method)(updates, mode="drop") for method in methods),
        x.at[places].add(updates, mode="clip"),
        x.at[jnp.array([3, 9, 0])].set(updates[:3], mode="drop"),
        jax.vmap(lambda row, place: row.at[place].add(1.5))(x, places[:4] % 3),
    ]


def loops(x, xs):
    def step(carry, row):
        return jnp.sin(carry * x[0]) + row, carry * 2

    def halve(value):
        return lax.while_loop(lambda v: abs(v) > 0.01 * abs(x[0]), lambda v: v / 2, value)

    return (
        lax.scan(step, x, xs),
        lax.scan(step, x, xs, reverse=True),
        lax.scan(step, x, xs[:0]),
        jax.grad(lambda x: lax.scan(step, x, xs)[1].sum())(x),
        halve(x[1]),
        jax.vmap(halve)(x),
        lax.switch(jnp.argmax(x), [jnp.sin, jnp.cos, jnp.exp], x),
    )


@jax.custom_vjp
def clipped_gradient(x):
    return x


clipped_gradient.defvjp(lambda x: (x, None), lambda _, slope: (jnp.clip(slope, -0.5, 0.5),))


def calls(x):
    def inner(x):
        return (jax.checkpoint(jnp.sin)(clipped_gradient(x)) * jax.nn.relu(x)).sum()

    return inner(x), jax.jit(jax.grad(inner))(x)


ANY_NUMBER = (
    "abs asinh atan cos cosh exp exp2 expm1 logistic neg sign sin sinh square tan tanh"
    " one_minus_square"
)
CASES = {
    "real functions": each(
        f"{ANY_NUMBER} bessel_i0e bessel_i1e cbrt cospi digamma erf erfc exp2m1 is_finite lgamma"
        " sinpi tanpi atanpi",
        real(5),
    ),
    "functions of (0, 1)": each(
        "acos acospi asin asinpi atanh erf_inv log log1p log2 log2p1 rsqrt sqrt",
        between(0.01, 0.99),
    ),
    "outside the domain": each("acos acosh asin atanh erf_inv log log1p sqrt", between(-3, 3)),
    "complex functions": each(
        f"{ANY_NUMBER} acos acosh asin atanh conj imag log log1p real rsqrt sqrt", cplx(5)
    ),
    "branch cuts": (
        lambda x: [
            f(x + 0j) for f in (lax.acos, lax.acosh, lax.asin, lax.atanh, lax.log, lax.sqrt)
        ],
        between(-3, 3),
    ),
    "infinities": (
        lambda x: [
            f(x)
            for f in (lax.atan, lax.atanh, lax.erf, lax.exp, lax.log, lax.logistic, lax.reciprocal)
        ],
        lambda random: random.permutation([0, np.inf, -np.inf, 1, -1]),
    ),
    "real pairs": each("add atan2 atan2pi complex div max min mul rem sub", real(3, 2), real(3, 1)),
    "complex pairs": each("add div eq mul ne pow sub", cplx(4), cplx(4)),
    "positive pairs": each("igamma igammac pow zeta", between(1.5, 4), between(0.5, 4)),
    "comparisons": each("eq ge gt le lt max ne", halves(20), halves(20)),
    "triples": each("clamp fma fmuladd", real(5), real(5), real(5)),
    "special": (
        lambda a, x: (lax.betainc(a, a + 1, x), lax.polygamma(jnp.float64(2), a)),
        between(0.5, 3),
        between(0.1, 0.9),
    ),
    "powers": (lambda x, n: (x**0, x**5, x**-3, lax.pow(x, n)), real(5), whole(-3, 4, 5)),
    "polynomials": (lambda x: (jnp.sinc(x), jnp.hypot(x, 1.0), jnp.polyval(x, x)), real(4)),
    "steps": (
        lambda x: (jnp.floor(x), jnp.ceil(x), jnp.round(x), lax.round(x), jnp.signbit(x + 0.25)),
        halves(20),
    ),
    "casts": (
        lambda x, n: (
            *(x.astype(dtype) for dtype in (jnp.int32, bool, complex)),
            abs(x).astype(jnp.uint8),
            n.astype(float) * lax.reduce_precision(x, 11, 52),
            jnp.empty(0),
        ),
        halves(9),
        whole(-9, 9, 9),
    ),
    "integers": (
        lambda m, n: (m + n - 1, m * n // 3, ~(m < n) & (m != 2) | (m >= n), m > n, m <= n, m / 2),
        whole(-9, 9, 6),
        whole(-9, 9, 6),
    ),
    "reductions": (
        lambda x: [
            f(x, axis)
            for f in (jnp.sum, jnp.prod, jnp.max, jnp.min, jnp.argmax, jnp.argmin)
            for axis in (None, 1)
        ],
        halves(3, 5, 2),
    ),
    "a reduction of the user's": (
        lambda x: lax.reduce((x, -x), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (0, 2)),
        real(2, 3, 2),
    ),
    "empty reductions": (lambda x: (x[:0].sum(0), x[:0].prod(), x[:, :0] @ x[:0]), real(2, 2)),
    "cumulative": (
        lambda x: [
            f(x, axis=1, reverse=reverse)
            for f in (lax.cumsum, lax.cumprod, lax.cummax, lax.cummin, lax.cumlogsumexp)
            for reverse in (False, True)
        ],
        real(2, 11),
    ),
    "windows": (
        lambda x: (
            pool(x, 0.0, lax.add),
            pool(x, jnp.inf, lax.min),
            jax.grad(lambda x: (max_pool(x) ** 2).sum())(x),
            jax.jvp(max_pool, (x.astype("float32"),), (jnp.ones(x.shape, "float32"),))[1] * x[0, 0],
        ),
        real(4, 5),
    ),
    "products": (
        lambda a, b: (
            jnp.einsum("ibk,kjb->bji", a, b),
            jnp.vdot(a, a),
            jnp.tensordot(a[0], b[0], 0),
            lax.dot(a[0].real, b[..., 0]),
        ),
        cplx(3, 2, 4),
        real(4, 5, 2),
    ),
    "large products": (
        lambda a, b: (a @ b, (a * a) @ b, a @ b @ b.T),
        cplx(2, 14, 40),
        real(40, 15),
    ),
    "convolutions": (convolutions, real(2, 5, 4, 4), real(2, 2, 4, 6)),
    "transforms": (
        lambda z: (
            jnp.fft.fft(z),
            jnp.fft.ifft2(z),
            jnp.fft.rfft2(z.real),
            jnp.fft.irfft2(z),
            jnp.fft.irfft(z, 17),
        ),
        cplx(3, 20),
    ),
    "movement": (
        lambda x: (
            lax.broadcast_in_dim(x, (3, 2, 4), (0, 2)),
            lax.reshape(x, (2, 6), (1, 0)),
            lax.pad(x, 7.0, ((1, -1, 2), (-1, 2, 0))),
            lax.slice(x, (1, 0), (3, 4), (1, 3)),
            (x[::-1], x[1, 2], x.T, jnp.tile(x, (2, 3)), jnp.stack([x, -x], 1)),
            (jnp.concatenate([x, -x], 1), jnp.split(x, [1, 3], 1), jnp.unstack(x, axis=1)),
            lax.select_n(jnp.arange(4) % 3, *x),
            (lax.stop_gradient(x), jnp.copy(x), jax.device_put(x), checkpoint_name(x, "x")),
            lax.optimization_barrier((x, x[0])),
        ),
        real(3, 4),
    ),
    "dynamic windows": (
        lambda x, i: (lax.dynamic_slice(x, i, (2, 2)), lax.dynamic_update_slice(x, -x[:2, :1], i)),
        real(3, 4),
        whole(-5, 6, 2),
    ),
    "gathers": (
        lambda x, i: (x[i], x.at[i, 1:].get(mode="fill", fill_value=9), jnp.take(x, i, axis=1)),
        cplx(4, 3),
        whole(-4, 7, 6),
    ),
    "scatters": (scatters, real(4, 3), whole(0, 6, 7), real(7, 3)),
    "sorts": (
        lambda x, y: (
            lax.sort((x, y, -y), 0, num_keys=2),
            jnp.argsort(x),
            lax.top_k(x, 3),
            [jnp.searchsorted(x[0].sort(), x[1], side) for side in ("left", "right")],
        ),
        lambda random: halves(6, 5)(random) + 0.25,
        real(6, 5),
    ),
    "loops and branches": (loops, real(3), real(4, 3)),
    "calls": (calls, real(4)),
    "random": (
        lambda x: (
            x * jax.random.normal(jax.random.key(1), (3,)) + jax.random.gamma(jax.random.key(2), 2)
        ),
        real(3),
    ),
    "lu": (
        lambda a: (lax.linalg.lu(a), lax.linalg.lu(a.mT), jnp.linalg.det(a[0, :4])),
        cplx(2, 5, 4),
    ),
    "solve": (
        lambda a, b: jax.value_and_grad(lambda a: jnp.linalg.solve(positive_definite(a), b)[0])(a),
        real(4, 4),
        real(4),
    ),
    "triangular solves": (triangular_solves, cplx(2, 3, 3), cplx(2, 3, 2)),
    "tridiagonal solve": (
        lambda d, b: lax.linalg.tridiagonal_solve(
            d[0].at[0].set(0), d[1] + 9, d[2].at[-1].set(0), b
        ),
        real(3, 4),
        real(4, 2),
    ),
    "cholesky": (lambda a: jnp.linalg.cholesky(positive_definite(a)), cplx(2, 4, 4)),
    "qr": (
        lambda a: (jnp.linalg.qr(a), jnp.linalg.qr(a.mT), jnp.linalg.qr(a.real, "complete")),
        cplx(2, 4, 2),
    ),
    "eigh": (
        lambda a: (
            jnp.linalg.eigh(a),
            jnp.linalg.eigvalsh(a.real),
            lax.linalg.eigh(a, lower=False, symmetrize_input=False),
            jnp.linalg.eigh(jnp.kron(jnp.eye(2), a[0] + a[0].conj().T)),
        ),
        cplx(2, 3, 3),
    ),
    "svd": (
        lambda a: (
            jnp.linalg.svd(a),
            jnp.linalg.svd(a.real.T, full_matrices=False),
            jnp.linalg.svdvals(a),
            jnp.linalg.svd(jnp.kron(jnp.ones((2, 2)), a), full_matrices=False),
        ),
        cplx(4, 2),
    ),
    "eig": (lambda a: (lax.linalg.eig(a), jnp.linalg.eigvals(a + 1j * a.T)), real(4, 4)),
    "matrix functions": (
        lambda a: (
            linalg.expm(a / 2),
            jax.vmap(linalg.expm)(jnp.stack([a / 2, a / 100])),
            jax.grad(lambda a: linalg.expm(a)[0, 1].real)(a / 2),
            linalg.sqrtm(a),
        ),
        cplx(3, 3),
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _float64():
    with jax.enable_x64(), np.errstate(all="ignore"):
        yield


@cache
def tracer(name):
    return Tracer(jax.jit(CASES[name][0]))


def trace(name, seed):
    random = np.random.default_rng(seed)
    return tracer(name)([make(random) for make in CASES[name][1:]])


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_rules_agree_with_jax(name, seed):
    call = CheckedCall(*trace(name, seed))
    for engine in (Float64Engine(), Float64Engine(perturbation=1), MpmathEngine(128)):
        outputs = call.replay(engine).outputs
        for place, value, exact in zip(call.capture.names, call.values, outputs, strict=True):
            exact = engine.to_numpy(exact) if is_float(value) else exact
            where = f"{place} with {engine.bits} bits"
            assert exact.shape == value.shape, where
            assert exact.dtype == value.dtype or not value.size, where
            np.testing.assert_allclose(exact, value, rtol=1e-8, atol=1e-9, err_msg=where)


def test_the_cases_reach_every_rule_for_a_primitive_of_lax():
    programs = (trace(name, 0)[0].program for name in CASES)
    reached = {step.name for program in programs for step in program.walk()}
    ruled = {name for name, row in primitives.PRIMITIVES.items() if row.exact or row.move} | {
        *CALLS
    }
    public = {value.name for value in vars(lax).values() if isinstance(value, type(lax.add_p))}
    assert (ruled & public) - reached <= set(primitives.movement.IDENTITIES)


def test_every_rule_that_these_cases_reach_is_also_tested_at_25_digits():
    def reached(traces):
        return {step.name for traced, _ in traces for step in traced.program.walk()}

    here = reached(trace(name, 0) for name in CASES)
    there = reached(Tracer(case.program)(case.inputs) for case in mpmath_cases.CASES.values())
    ruled = {name for name, row in primitives.PRIMITIVES.items() if row.exact or row.move} | {
        *CALLS
    }
    assert (here - there) & ruled <= {"empty", "empty2"}  # These have no digits to get right.
