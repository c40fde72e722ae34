"""Presets and convolutions, against products of operands that NumPy has rounded."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import qnumcheck as qn

A, B = np.random.default_rng(3).uniform(0.5, 1, (2, 16, 16)).astype(np.float32)


def rounded(x, dtype):
    return x.astype(dtype).astype(np.float64)


def bits(value, exact):
    return -np.log2(abs(np.asarray(value) - exact).max() / abs(exact).max() + 2.0**-60)


@pytest.mark.parametrize(
    ("target", "preset", "dtype", "scale"),
    [
        ("tpu", "BF16_BF16_F32", jnp.bfloat16, 1),
        ("gpu", "BF16_BF16_F32", jnp.bfloat16, 1),
        ("gpu", "F16_F16_F32", np.float16, 1),
        ("gpu", "F16_F16_F32", np.float16, 1e-6),
    ],
)
def test_one_pass_rounds_the_operands_even_of_a_vector(target, preset, dtype, scale):
    a = A * np.float32(scale)
    with qn.emulate(target) as log:
        product = jnp.matmul(a, B[0], precision=preset)
    assert bits(product, rounded(a, dtype) @ rounded(B[0], dtype)) > 21
    assert len(log.products) == 1


def test_float16_overflows():
    with qn.emulate("gpu"):
        assert jnp.isinf(jnp.matmul(2e5 * A, B, precision="F16_F16_F32")).all()


@pytest.mark.parametrize(
    ("preset", "least", "most"),
    [
        ("F8E4M3FN_F8E4M3FN_F32_X3", 8, 12),
        ("F8E4M3FN_F8E4M3FN_F32_X4", 8, 12),
        ("TF32_TF32_F32", 11, 14),
        ("BF16_BF16_F32_X3", 15, 18),
        ("TF32_TF32_F32_X3", 20, 25),
        ("BF16_BF16_F32_X6", 21, 25),
        ("BF16_BF16_F32_X9", 21, 25),
        ("F32_F32_F32", 21, 25),
        ("F64_F64_F64", 23, 26),
    ][0 if hasattr(lax.DotAlgorithmPreset, "F8E4M3FN_F8E4M3FN_F32_X3") else 2 :],
)
def test_a_preset_as_the_default_keeps_the_bits_of_its_pieces(preset, least, most):
    with qn.emulate("gpu"), jax.default_matmul_precision(preset):
        product = jnp.matmul(A, B)
    assert least < bits(product, np.float64(A) @ B) < most


def test_float8_operands_are_taken_as_they_are():
    a = A.astype(jnp.float8_e4m3fn)
    with qn.emulate("gpu") as log:
        product = lax.dot(a, a, precision="ANY_F8_ANY_F8_F32", preferred_element_type=np.float32)
        with pytest.raises(qn.UnsupportedError, match="takes float8"):
            lax.dot(A, A, precision="ANY_F8_ANY_F8_F32")
    assert bits(product, a.astype(float) @ a.astype(float)) > 21
    assert "sums" in log.caveats[0]


@pytest.mark.parametrize(
    ("target", "preset"),
    [("tpu", "TF32_TF32_F32"), ("gpu", "F16_F16_F16"), ("gpu-float32", "BF16_BF16_F32")],
)
def test_a_preset_that_the_device_lacks_is_refused(target, preset):
    message = rf"test_presets.py:\d+: the preset {preset} cannot run"
    with qn.emulate(target), pytest.raises(qn.UnsupportedError, match=message):
        jnp.matmul(A, B, precision=preset)


def test_a_preset_drops_imaginary_parts_as_jax_does():
    y = np.complex64([[0, -1j], [1j, 0]])

    def square(y):
        return jnp.matmul(y, y, precision="BF16_BF16_F32_X6")

    with qn.emulate("tpu") as log:
        assert not square(y).any()
    assert "real parts alone" in str(log)
    assert "imaginary" in str(qn.check(square, y, target="tpu"))


@pytest.mark.parametrize("default", [None, "BF16_BF16_F32_X6"])
def test_a_convolution_is_a_product_that_ignores_presets(default):
    with qn.emulate("tpu") as log, jax.default_matmul_precision(default):
        coarse = jnp.convolve(A[0], B[0])
        fine = jnp.convolve(A[0] + 1j * A[1], B[0], precision="highest")
    assert bits(coarse, np.convolve(*(rounded(x[0], jnp.bfloat16) for x in (A, B)))) > 21
    assert bits(fine, np.convolve(np.float64(A[0]) + 1j * A[1], B[0])) > 20
    assert [product.arithmetic for product in log.products] == ["1 bfloat16 pass"]


def test_check_blames_a_convolution():
    diagnosis = qn.check(lambda a, b: jnp.convolve(a, b), A[0], B[0], target="tpu")
    assert "bfloat16 product" in str(diagnosis)


@pytest.mark.parametrize(("k", "is_reduced"), [(24, False), (25, True)])
def test_a_gpu_keeps_a_real_product_in_float32_below_xlas_threshold(k, is_reduced):
    with qn.emulate("gpu") as log:
        jnp.matmul(np.ones((2, k), np.float32), np.ones((k, 2), np.float32))
    assert bool(log.products) == is_reduced


def test_a_pinned_precision_is_said_to_ignore_the_setting():
    with qn.emulate("tpu") as log, jax.default_matmul_precision("highest"):
        jnp.matmul(A, B, precision=lax.Precision.DEFAULT)
    assert "ignores the global setting" in log.products[0].advice
