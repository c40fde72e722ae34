import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import qnumcheck as qn

BFLOAT16 = np.dtype(jnp.bfloat16)


def normal(shape, dtype=np.float32, seed=0):
    real, imaginary = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return (real + 1j * imaginary if dtype == np.complex64 else real).astype(dtype)


def wide(x):
    return np.asarray(x).astype(np.complex128)


def distance(value, exact):
    return abs(wide(value) - exact).max() / abs(exact).max()


def arithmetics(log):
    return [product.arithmetic for product in log.products]


def pieces(x, count):
    """Split in NumPy, with ml_dtypes' own rounding."""
    if count == 1:
        return [wide(x.astype(BFLOAT16))]
    high = (x.view(np.uint32) >> 16 << 16).view(np.float32)
    middle = (x - high).astype(BFLOAT16).astype(np.float32)
    return [wide(high), wide(middle), wide((x - high - middle).astype(BFLOAT16))]


@pytest.mark.parametrize(
    ("precision", "counts", "pairs", "logged"),
    [
        (None, (1, 1), "00", ["1 bfloat16 pass"]),
        ("high", (2, 2), "00 01 10", ["3 bfloat16 passes"]),
        ("highest", (3, 3), "00 01 10 11 02 20", []),
        (("default", "high"), (1, 2), "00 01", ["2 bfloat16 passes"]),
        (("highest", "default"), (3, 1), "00 10 20", ["3 bfloat16 passes"]),
        (("high", "highest"), (2, 3), "00 01 02 10 11", ["5 bfloat16 passes"]),
    ],
)
def test_a_tpu_adds_the_largest_cross_products_of_pieces(precision, counts, pairs, logged):
    a, b = normal((9, 4)), normal((4, 7))
    left, right = pieces(a, counts[0]), pieces(b, counts[1])
    expected = sum(left[int(i)] @ right[int(j)] for i, j in pairs.split())
    with qn.emulate("tpu") as log:
        assert distance(jnp.matmul(a, b, precision=precision), expected) < 2e-7
    assert arithmetics(log) == logged


def test_a_tpu_makes_a_complex_product_of_three_real_ones():
    a, b = normal((3, 4), np.complex64), normal((4, 5), np.complex64)

    def real(x, y):
        return pieces(x, 1)[0] @ pieces(y, 1)[0]

    k = real(a.real + a.imag, b.real)
    expected = k - real(a.imag, b.real + b.imag) + 1j * (k + real(a.real, b.imag - b.real))
    with qn.emulate("tpu"):
        assert distance(jnp.matmul(a, b), expected) < 3e-7


@pytest.mark.parametrize(
    ("target", "setting", "logged"),
    [
        ("tpu-v6e", "bfloat16", ["1 bfloat16 pass"]),
        ("tpu-v6e", "tensorfloat32", ["3 bfloat16 passes"]),
        ("tpu-v6e", "float32", []),
        ("gpu", "default", ["TF32"]),
        ("gpu", "high", ["TF32"]),
        ("gpu", "highest", []),
    ],
)
def test_the_default_setting_applies_and_a_call_overrides_it(target, setting, logged):
    a = normal((8, 8))
    exact = wide(a) @ wide(a)
    with qn.emulate(target) as log, jax.default_matmul_precision(setting):
        assert (distance(jnp.matmul(a, a), exact) > 1e-6) == bool(logged)
        assert distance(jnp.matmul(a, a, precision="highest"), exact) < 1e-6
    assert arithmetics(log) == logged


def test_a_gpu_takes_the_finer_of_two_precisions():
    a = normal((8, 8))
    with qn.emulate("gpu"):
        product = jnp.matmul(a, a, precision=("default", "highest"))
    assert distance(product, wide(a) @ wide(a)) < 1e-6


@pytest.mark.parametrize(
    ("formula", "shapes", "on_tpu", "real_on_gpu"),
    [
        ("ij,j->i", [(16, 16), (16,)], False, False),
        ("ij,jk->ik", [(1, 16), (16, 16)], False, False),
        ("i,i->", [(16,), (16,)], False, False),
        ("i,j->ij", [(16,), (16,)], False, False),
        ("ij,jk->ik", [(16, 1), (1, 16)], False, False),
        ("bij,bj->bi", [(9, 8, 8), (9, 8)], False, False),
        ("ij,bj->bi", [(8, 8), (9, 8)], True, True),
        ("ij,jk->ik", [(2, 2), (2, 2)], True, False),
        ("bij,bjk->bik", [(50, 6, 6), (50, 6, 6)], True, False),
        ("ij,jk->ik", [(2, 64), (64, 2)], True, True),
        ("ab,xbyz->xayz", [(2, 2), (2, 2, 2, 2)], True, False),
        ("ab,xbyz->xayz", [(2, 2), (4, 2, 4, 4)], True, True),
        ("kibl,lbjk->bij", [(3, 4, 2, 5), (5, 2, 6, 3)], True, True),
    ],
)
def test_the_shape_decides_what_stays_float32(formula, shapes, on_tpu, real_on_gpu):
    for target, dtype, reduced in [
        ("tpu", np.float32, on_tpu),
        ("gpu", np.float32, real_on_gpu),
        ("gpu", np.complex64, on_tpu),
    ]:
        operands = [normal(shape, dtype, seed) for seed, shape in enumerate(shapes)]
        with qn.emulate(target) as log:
            value = jnp.einsum(formula, *operands)
        error = distance(value, np.einsum(formula, *map(wide, operands)))
        assert 1e-5 < error < 2e-2 if reduced else error < 1e-6
        assert bool(log.products) == reduced


def test_a_gpu_breaks_ties_away_from_zero_in_float32_and_to_even_in_complex64():
    tie, one = np.float32(-1 - 2**-11) * np.eye(8, dtype=np.float32), np.eye(8, dtype=np.float32)
    with qn.emulate("gpu"):
        assert jnp.matmul(tie, one)[0, 0] == -1 - 2**-10
        assert jnp.matmul(tie.astype(np.complex64), one)[0, 0] == -1


@pytest.mark.parametrize(
    ("target", "dtype", "precision", "through", "logged"),
    [
        ("tpu", BFLOAT16, None, BFLOAT16, "bfloat16"),
        ("tpu", BFLOAT16, "highest", BFLOAT16, "bfloat16"),
        ("tpu", np.float16, None, BFLOAT16, "1 bfloat16 pass"),
        ("gpu", BFLOAT16, None, BFLOAT16, "bfloat16"),
        ("gpu", np.float16, None, np.float16, "float16"),
    ],
)
def test_half_precision_operands_are_summed_in_float32(target, dtype, precision, through, logged):
    a, b = normal((8, 300)).astype(dtype), normal((300, 8)).astype(dtype)
    expected = wide(a.astype(through)) @ wide(b.astype(through))
    with qn.emulate(target) as log:
        summed = lax.dot(a, b, precision=precision, preferred_element_type=np.float32)
        rounded = jnp.matmul(a, b, precision=precision)
    assert distance(summed, expected) < 1e-6
    assert rounded.dtype == dtype
    assert distance(rounded, expected) <= jnp.finfo(dtype).eps
    assert set(arithmetics(log)) == {logged}


def test_integers_and_a_gpus_float64_are_left_alone():
    integers, doubles = np.full((8, 8), 4099), normal((8, 8)).astype(np.float64) / 3
    with qn.emulate("tpu") as outer:
        assert jnp.matmul(integers, integers)[0, 0] == 8 * 4099**2
        with jax.enable_x64(True), qn.emulate("gpu"):
            assert distance(jnp.matmul(doubles, doubles), doubles @ doubles) < 1e-15
    assert not outer.products


@pytest.mark.parametrize(
    ("target", "precision"), [("tpu", "default"), ("tpu", "highest"), ("gpu", "default")]
)
def test_infinities_and_nans_go_where_ieee_puts_them(target, precision):
    a = np.ones((8, 8), np.float32)
    a[:3, 0] = np.inf, -np.inf, np.nan
    a.view(np.uint32)[3:5, 0] = 0x7F800001, 0x7FFFFFFF  # NaNs that bit masks could lose
    with qn.emulate(target):
        column = np.asarray(jnp.matmul(a, np.ones_like(a), precision=precision))[:, 0]
    np.testing.assert_array_equal(column, [np.inf, -np.inf, np.nan, np.nan, np.nan, 8, 8, 8])


def test_an_empty_product_keeps_its_shape():
    with qn.emulate("tpu"):
        assert (jnp.ones((0, 3, 4)) @ jnp.ones((0, 4, 5))).shape == (0, 3, 5)
