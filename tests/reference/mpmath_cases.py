"""JAX programs that reach every exact rule, each with its answer from mpmath or from an identity.

A program is given a third of each input, and some are given numbers 1e-20 apart. No double holds
those, so even a rule that only moves or compares numbers shows it if it rounds them.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jax.scipy import linalg
from mpmath import mp


class Case(NamedTuple):
    """``equations(result, *thirds)`` gives pairs of arrays that must be equal."""

    function: Callable
    equations: Callable
    inputs: tuple

    def program(self, *inputs):
        return self.function(*(x / 3 for x in inputs))


def formula(function, reference, *inputs):
    def equations(result, *xs):
        return zip(jax.tree.leaves(result), jax.tree.leaves(reference(*xs)), strict=True)

    return Case(function, equations, inputs)


def identity(function, equations, *inputs):
    return Case(function, equations, inputs)


def in_both(function, *inputs):
    """A case whose reference is the same code, run by NumPy on arrays of mpmath's numbers."""
    return formula(partial(function, jnp), partial(function, np), *inputs)


def move(function, x):
    """A case whose reference takes each entry from where JAX itself takes that entry's number."""

    def reference(x):
        places = function(jnp.arange(float(x.size)).reshape(x.shape))
        return jax.tree.map(lambda p: x.ravel()[np.asarray(p.real, int)], places)

    return formula(function, reference, x)


def entrywise(function):
    return lambda *xs: np.frompyfunc(function, len(xs), 1)(*xs)


_random = np.random.default_rng(0)


def real(*shape):
    return _random.normal(size=shape)


def cplx(*shape):
    return real(*shape) + 1j * real(*shape)


def fractions():
    """Numbers whose thirds lie between 0.1 and 0.9."""
    return _random.uniform(0.3, 2.7, 3)


ANY_NUMBER = {
    **{n: getattr(mp, n) for n in ("acos", "asin", "asinh", "atan", "atanh", "sign", "sqrt")},
    **{n: getattr(mp, n) for n in ("cos", "cosh", "sin", "sinh", "tan", "tanh")},
    **{n: getattr(mp, n) for n in ("exp", "expm1", "log", "log1p")},
    "abs": abs,
    "exp2": lambda x: 2**x,
    "logistic": lambda x: (1 + mp.tanh(x / 2)) / 2,
    "neg": operator.neg,
    "one_minus_square": lambda x: 1 - x**2,
    "rsqrt": lambda x: x**-0.5,
    "square": lambda x: x**2,
}
REAL_ONLY = {
    **{n: getattr(mp, n) for n in ("cbrt", "digamma", "erf", "erfc")},
    "acospi": lambda x: mp.acos(x) / mp.pi,
    "asinpi": lambda x: mp.asin(x) / mp.pi,
    "atanpi": lambda x: mp.atan(x) / mp.pi,
    "bessel_i0e": lambda x: mp.besseli(0, x) * mp.exp(-x),
    "bessel_i1e": lambda x: mp.besseli(1, x) * mp.exp(-x),
    "cospi": lambda x: mp.cos(mp.pi * x),
    "erf_inv": lambda x: mp.findroot(lambda y: mp.erf(y) - x, x),
    "exp2m1": lambda x: 2**x - 1,
    "lgamma": lambda x: mp.log(mp.gamma(x)),
    "log2": lambda x: mp.log(x, 2),
    "log2p1": lambda x: mp.log(1 + x, 2),
    "sinpi": lambda x: mp.sin(mp.pi * x),
    "tanpi": lambda x: mp.tan(mp.pi * x),
}
COMPLEX_ONLY = {"acosh": mp.acosh, "conj": mp.conj, "imag": mp.im, "real": mp.re}
ANY_PAIR = {"div": operator.truediv} | {
    n: getattr(operator, n) for n in ("add", "mul", "pow", "sub")
}
REAL_PAIRS = {
    "atan2": mp.atan2,
    "atan2pi": lambda y, x: mp.atan2(y, x) / mp.pi,
    "complex": mp.mpc,
    "igamma": lambda a, x: mp.gammainc(a, 0, x) / mp.gamma(a),
    "igammac": lambda a, x: mp.gammainc(a, x) / mp.gamma(a),
    "max": max,
    "min": min,
    "rem": mp.fmod,
}
TRIPLES = {
    "betainc": lambda a, b, x: mp.betainc(a, b, 0, x) / mp.beta(a, b),
    "clamp": lambda low, x, high: min(max(x, low), high),
    "fma": lambda x, y, z: x * y + z,
    "fmuladd": lambda x, y, z: x * y + z,
}
CASES = {
    f"{name} of {kind} numbers": formula(
        getattr(lax, name), entrywise(reference), *(make() for _ in range(arity))
    )
    for kind, make, arity, table in (
        ("real", fractions, 1, ANY_NUMBER | REAL_ONLY),
        ("complex", partial(cplx, 3), 1, ANY_NUMBER | COMPLEX_ONLY),
        ("real", fractions, 2, ANY_PAIR | REAL_PAIRS),
        ("complex", partial(cplx, 3), 2, ANY_PAIR),
        ("real", fractions, 3, TRIPLES),
    )
    for name, reference in table.items()
    if hasattr(lax, name)
}

SIGNS = np.array([1.0, -2.0, 0.0, 4.0, -5.0, 2.0])
ORDERS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
PLACES = np.array([2, 0, 2])


def crowded(x):
    """Numbers in the order of ``x`` that all round to the same double."""
    return 0.5 + 1e-20 * x


def steps(x):
    half, whole = crowded(x), crowded(x) + 1.5
    rounded = jnp.floor(whole), jnp.ceil(whole), jnp.round(half), lax.round(half)
    return *rounded, whole.astype(jnp.int32)


def steps_by_hand(x):
    return 2 - (x < 0), 2 + (x > 0), 1 * (x > 0), 1 * (x >= 0), 2 - (x < 0)


def windows(x, start, operation):
    return lax.reduce_window(x, start, operation, (2,), (2,), "VALID")


def largest_of_pairs(x):
    return windows(x, -jnp.inf, lax.max)


def slopes_of_largest(x, weights):
    backward = jax.grad(lambda x: largest_of_pairs(x) @ weights[:3])(crowded(x))
    # JAX's forward rule wants single precision, and an exact cast changes nothing.
    single = crowded(x).astype("float32"), weights.astype("float32")
    return backward, jax.jvp(largest_of_pairs, single[:1], single[1:])[1]


def slopes_by_hand(x, weights):
    winners = x.reshape(3, 2).argmax(1) + np.array([0, 2, 4])
    backward = 0 * x
    backward[winners] = weights[:3]
    return backward, weights[winners]


def scatters(x, updates):
    return [
        getattr(x.at[PLACES], m)(updates) for m in ("add", "subtract", "multiply", "min", "max")
    ]


def scatters_by_hand(x, updates):
    functions = (np.add, np.subtract, np.multiply, np.minimum, np.maximum)
    results = [x.copy() for _ in functions]
    for function, result in zip(functions, results, strict=True):
        function.at(result, PLACES, updates)
    return results


def fourier(x, sign=-1):
    turns = np.outer(range(len(x)), range(len(x))).astype(object) * mp.mpf(2 * sign) / len(x)
    return entrywise(mp.expjpi)(turns) @ x


def movements(x):
    return (
        lax.broadcast_in_dim(x, (3, 2, 4), (0, 2)),
        lax.reshape(x, (2, 6), (1, 0)),
        lax.pad(x, x[0, 0], ((1, -1, 2), (-1, 2, 0))),
        (x[::-1], x[1, 2], x.T, jnp.tile(x, (2, 3)), jnp.stack([x, x], 1)),
        (jnp.concatenate([x, x], 1), jnp.split(x, [1, 3], 1), jnp.unstack(x, axis=1)),
        lax.select_n(jnp.arange(4) % 3, *x),
        (lax.stop_gradient(x), jnp.copy(x), jax.device_put(x), checkpoint_name(x, "x")),
        lax.optimization_barrier(x),
        lax.dynamic_slice(x, jnp.array([1, 1]), (2, 2)),
        lax.dynamic_update_slice(x, x[:2, :1], jnp.array([1, 2])),
        (x[PLACES], x.at[PLACES[:2]].set(x[1:])),
        (lax.reduce_precision(x, 11, 52), x.astype(complex), jnp.empty(0)),
    )


@jax.custom_vjp
def steeper(x):
    return x


steeper.defvjp(lambda x: (x, None), lambda _, slope: (slope / 7,))


def control_flow(x):
    return (
        lax.scan(lambda carry, entry: (carry * entry, carry), x[0], x),
        lax.while_loop(lambda pair: pair[0] < 2, lambda p: (p[0] + 1, p[1] / 7), (0, x))[1],
        lax.cond(x[0] > 0, jnp.square, jnp.negative, x),
        jax.jit(jax.checkpoint(jax.nn.relu))(steeper(x)),
        jax.grad(lambda x: (steeper(x) * x).sum())(x),
        lax.reduce(x, 0.0, lambda a, b: a + b + a * b, (0,)),
    )


def control_flow_by_hand(x):
    products = x[0] * np.cumprod([1, *x])
    return (products[-1], products[:-1]), x / 49, x * x, x, x + x / 7, np.prod(1 + x) - 1


def adjoint(a):
    return a.conj().T


def orthonormal(columns):
    return adjoint(columns) @ columns, np.eye(columns.shape[1])


def positive(a):
    return a @ adjoint(a) + np.eye(len(a))


def lu_equations(result, a):
    both, _, order = result
    return [((np.tril(both, -1) + np.eye(len(a))) @ np.triu(both), a[order])]


def tridiagonal(d):
    return np.diag(d[0, 1:], -1) + np.diag(d[1] + 9) + np.diag(d[2, :-1], 1)


def on_matrix(function):
    return lambda a: np.array(function(mp.matrix(a.tolist())).tolist(), object)


def reflections(stored, taus, offset=0):
    """The product of the reflections that LAPACK stores below a diagonal."""
    product = np.eye(len(stored))
    for k, tau in enumerate(taus):
        v = np.array([0] * (k + offset) + [1, *stored[k + offset + 1 :, k]], object)
        product = product - np.outer(product @ v, v.conj()) * tau
    return product


def similar(form, basis, a):
    return [(basis @ form @ adjoint(basis), a), orthonormal(basis)]


def tridiagonal_equations(result, a):
    stored, middle, below, taus = result
    form = np.diag(middle) + np.diag(below, 1) + np.diag(below, -1)
    return similar(form, reflections(stored, taus, 1), positive(a))


def real_schur_equations(result, a):
    pairs = np.flatnonzero(result[0].diagonal(-1))
    assert len(pairs)
    assert 1 not in np.diff(pairs)
    diagonal = result[0].diagonal()
    return [*similar(np.triu(result[0], -1), result[1], a), (diagonal[pairs], diagonal[pairs + 1])]


def pseudoinverse_equations(result, a, b):
    inverse, solution = result
    a = a @ a[:3].T @ np.ones((3, 1)) @ a[:1] + a[:, :1] @ a[1:2]
    return [(a @ inverse @ a, a), (inverse @ a @ inverse, inverse), (solution, inverse @ b)]


def pseudoinverse(a, b):
    of_rank_two = a @ a[:3].T @ jnp.ones((3, 1)) @ a[:1] + a[:, :1] @ a[1:2]
    return jnp.linalg.pinv(of_rank_two), jnp.linalg.lstsq(of_rank_two, b)[0]


expm = on_matrix(mp.expm)
EXPONENTS = np.array([-3, 0, 2])

CASES |= {
    "acosh of real numbers": formula(lax.acosh, entrywise(mp.acosh), 3 + fractions()),
    "zeta": formula(lax.zeta, entrywise(mp.zeta), 3 + fractions(), fractions()),
    "polygamma": formula(partial(lax.polygamma, 2.0), entrywise(partial(mp.psi, 2)), fractions()),
    "whole powers": formula(
        lambda x: (x**5, x**-3, lax.pow(x, EXPONENTS)),
        lambda x: (x**5, x**-3, x**EXPONENTS),
        real(3),
    ),
    "polynomials": in_both(lambda xp, x: xp.polyval(x, x), real(4)),
    "comparisons": in_both(lambda _, x: [1.0 * order(crowded(x), 0.5) for order in ORDERS], SIGNS),
    "steps": formula(steps, steps_by_hand, SIGNS),
    "beyond the range of a double": formula(
        lambda x: (x * lax.is_finite(x * 1e300 * 1e300), (x * 1e-300 * 1e-300).astype(bool)),
        lambda x: (x, x != 0),
        SIGNS,
    ),
    "reductions": in_both(
        lambda xp, x: [f(x, 1) for f in (xp.sum, xp.prod, xp.max, xp.min, xp.cumsum, xp.cumprod)],
        real(2, 5),
    ),
    "orders": in_both(
        lambda xp, x: [f(crowded(x)) for f in (xp.argmax, xp.argmin, xp.argsort, xp.sort)], SIGNS
    ),
    "searches": in_both(
        lambda xp, x: [
            1.0 * xp.searchsorted(xp.sort(crowded(x)), crowded(x), side)
            for side in ("left", "right")
        ],
        SIGNS,
    ),
    "top_k": formula(
        lambda x: lax.top_k(crowded(x), 2), lambda x: (crowded(x)[[3, 5]], np.array([3, 5])), SIGNS
    ),
    "running extremes": formula(
        lambda x: (lax.cummax(x), lax.cummin(x), lax.cumlogsumexp(x)),
        lambda x: (
            np.maximum.accumulate(x),
            np.minimum.accumulate(x),
            entrywise(mp.log)(entrywise(mp.exp)(x).cumsum()),
        ),
        real(5),
    ),
    "windows": formula(
        lambda x: (windows(x, 0.0, lax.add), largest_of_pairs(x), windows(x, jnp.inf, lax.min)),
        lambda x: [f(x.reshape(3, 2), 1) for f in (np.sum, np.max, np.min)],
        real(6),
    ),
    "slopes of windows": formula(slopes_of_largest, slopes_by_hand, SIGNS, real(6)),
    "scatters": formula(scatters, scatters_by_hand, real(4), real(3)),
    "small products": in_both(lambda _, a, b: a @ b, cplx(2, 3), real(3, 2)),
    "large products": in_both(lambda _, a, b: a @ b, cplx(28, 40), real(40, 15)),
    "convolution": in_both(lambda xp, x, kernel: xp.convolve(x, kernel), real(6), real(3)),
    "transforms": formula(
        lambda z, x: (
            jnp.fft.fft(z),
            jnp.fft.ifft(z),
            jnp.fft.rfft(x),
            jnp.fft.irfft(jnp.fft.rfft(x), 7),
        ),
        lambda z, x: (fourier(z), fourier(z, 1) / len(z), fourier(x)[:4], x),
        cplx(20),
        real(7),
    ),
    "movement": move(movements, real(3, 4)),
    "control flow": formula(control_flow, control_flow_by_hand, fractions()),
    "expm": formula(
        lambda a: (linalg.expm(a), jax.vmap(linalg.expm)(a[None])[0]),
        lambda a: (expm(a), expm(a)),
        3 * cplx(3, 3),
    ),
    "sqrtm": identity(linalg.sqrtm, lambda root, a: [(root @ root, a)], cplx(3, 3)),
    "lu": identity(lax.linalg.lu, lu_equations, cplx(4, 4)),
    "solve": identity(jnp.linalg.solve, lambda x, a, b: [(a @ x, b)], real(3, 3), real(3)),
    "triangular solve": identity(
        linalg.solve_triangular, lambda x, a, b: [(np.triu(a) @ x, b)], cplx(3, 3), cplx(3, 2)
    ),
    "tridiagonal solve": identity(
        lambda d, b: lax.linalg.tridiagonal_solve(
            d[0].at[0].set(0), d[1] + 9, d[2].at[-1].set(0), b
        ),
        lambda x, d, b: [(tridiagonal(d) @ x, b)],
        real(3, 4),
        real(4, 2),
    ),
    "cholesky": identity(
        lambda a: jnp.linalg.cholesky(positive(a)),
        lambda low, a: [(low @ adjoint(low), positive(a)), (low, np.tril(low))],
        cplx(3, 3),
    ),
    "qr": identity(
        jnp.linalg.qr,
        lambda r, a: [(r.Q @ np.triu(r.R), a), (r.R, np.triu(r.R)), orthonormal(r.Q)],
        cplx(4, 3),
    ),
    "eigh": identity(
        lambda a: (*jnp.linalg.eigh(positive(a)), jnp.linalg.eigvalsh(positive(a))),
        lambda r, a: [(positive(a) @ r[1], r[1] * r[0]), orthonormal(r[1]), (r[2], r[0])],
        cplx(3, 3),
    ),
    "svd": identity(
        lambda a: (*jnp.linalg.svd(a, full_matrices=False), jnp.linalg.svdvals(a)),
        lambda r, a: [(r[0] * r[1] @ r[2], a), orthonormal(r[0]), orthonormal(r[2]), (r[3], r[1])],
        cplx(4, 3),
    ),
    "eig": identity(
        lax.linalg.eig,
        lambda r, a: [
            (a @ r[2], r[2] * r[0]),
            (adjoint(a) @ r[1], r[1] * r[0].conj()),
            *(((abs(vectors) ** 2).sum(0), np.ones(3)) for vectors in r[1:]),
        ],
        real(3, 3),
    ),
}

CASES |= {
    "refined solves": identity(
        lambda a, b: (jnp.linalg.solve(a, b), linalg.solve(positive(a), b, assume_a="pos")),
        lambda x, a, b: [(a @ x[0], b), (positive(a) @ x[1], b)],
        cplx(12, 12),
        cplx(12, 4),
    ),
    "pivoted qr": identity(
        partial(linalg.qr, pivoting=True),
        lambda r, a: [(r[0] @ np.triu(r[1]), a[:, r[2]]), orthonormal(r[0])],
        cplx(12, 4),
    ),
    "geqrf": identity(
        partial(jnp.linalg.qr, mode="raw"),
        lambda r, a: [(reflections(r[0].T, r[1]) @ np.triu(r[0].T), a)],
        cplx(4, 3),
    ),
    "products of reflections": formula(
        lambda a, taus, c: (
            lax.linalg.householder_product(a, taus),
            lax.linalg.ormqr(a, taus, c),
            lax.linalg.ormqr(a, taus, c.T, left=False, transpose=True),
        ),
        lambda a, taus, c: (
            reflections(a, taus)[:, :3],
            reflections(a, taus) @ c,
            c.T @ adjoint(reflections(a, taus)),
        ),
        cplx(4, 3),
        cplx(3),
        cplx(4, 2),
    ),
    "hessenberg": identity(
        partial(linalg.hessenberg, calc_q=True),
        lambda r, a: similar(np.triu(r[0], -1), r[1], a),
        cplx(4, 4),
    ),
    "tridiagonal": identity(
        lambda a: lax.linalg.tridiagonal(positive(a)), tridiagonal_equations, cplx(4, 4)
    ),
    "complex schur": identity(
        linalg.schur, lambda r, a: similar(np.triu(r[0]), r[1], a), cplx(4, 4)
    ),
    "real schur": identity(
        linalg.schur, real_schur_equations, real(5, 5) + 5 * np.tri(5)[::-1] * SIGNS[:5]
    ),
    "cholesky_update": identity(
        lambda r, v: lax.linalg.cholesky_update(jnp.triu(r), v),
        lambda new, r, v: [
            (np.triu(new).T @ np.triu(new), np.triu(r).T @ np.triu(r) + np.outer(v, v))
        ],
        real(3, 3),
        real(3),
    ),
    "symmetric_product": formula(
        partial(lax.linalg.symmetric_product, alpha=0.5, beta=3.0),
        lambda a, c: a @ a.T / 2 + 3 * c,
        real(3, 2),
        real(3, 3),
    ),
    "pseudoinverse": identity(pseudoinverse, pseudoinverse_equations, real(5, 3), real(5)),
    "polar": identity(
        partial(linalg.polar, method="svd"),
        lambda r, a: [(r[0] @ r[1], a), orthonormal(r[0]), (r[1], adjoint(r[1]))],
        cplx(3, 3),
    ),
    "funm": formula(lambda a: linalg.funm(a, jnp.exp), expm, cplx(3, 3)),
}
