"""``check(..., result=...)`` on what an H200 computed, and on arithmetic done by hand."""

import re
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st

import qnumcheck as qn

H200 = Path(__file__).parents[1] / "emulation/h200"
A, B = np.random.default_rng(0).normal(size=(2, 8, 8)).astype(np.float32)


def product(a, b):
    return jnp.matmul(a, b)


def recorded(name, program, precision):
    with np.load(H200 / "recordings.npz") as file:
        arguments = [file[key] for key in sorted(file) if key.startswith(f"{name}/arg")]
        function = jax.jit(runpy.run_path(str(H200 / "programs.py"))["PROGRAMS"][program])
        return qn.check(function, *arguments, result=file[f"{name}/{precision}"])


def leading_piece(x):
    return x.astype(jnp.bfloat16).astype(np.float32)


def test_a_gpus_product_is_known_by_its_values():
    diagnosis = recorded("matmul-float32-8x8x8", "matmul", "default")
    assert (diagnosis.target, diagnosis.precision, diagnosis.emulated) == ("gpu", "default", True)
    assert "TF32" in diagnosis.blame[0].cause
    assert "blame is emulated" in str(diagnosis)


def test_a_gpus_product_at_highest_precision_is_accurate():
    diagnosis = recorded("matmul-float32-8x512x8", "matmul", "highest")
    assert diagnosis.ok
    assert re.search(r"gpu\b[^;]* at highest precision", str(diagnosis))


@pytest.mark.slow
def test_a_long_chain_is_known_by_the_size_of_its_error():
    diagnosis = recorded("product-16x16-fresh100", "product", "default")
    assert (diagnosis.target, diagnosis.precision) == ("gpu", "default")


def test_three_bfloat16_passes_are_a_tpu_at_high_precision():
    a, b = leading_piece(A).astype(float), leading_piece(B).astype(float)
    saved = a @ b + leading_piece(A - a) @ b + a @ leading_piece(B - b)
    diagnosis = qn.check(product, A, B, result=saved.astype(np.float32), rtol=1e-6)
    assert (diagnosis.target, diagnosis.precision) == ("tpu-v5e", "high")
    assert "3 bfloat16 passes" in diagnosis.blame[0].cause


def test_a_named_target_is_the_only_one_tried():
    saved = leading_piece(A) @ leading_piece(B)
    assert qn.check(product, A, B, result=saved, target="tpu-v6e").target == "tpu-v6e"
    assert not qn.check(product, A, B, result=saved, target="gpu").blame


def test_this_cpus_own_rounding_is_a_candidate():
    def loss(t):
        return {"small": 1 - jnp.cos(t), "count": jnp.sum(t > 0)}

    diagnosis = qn.check(loss, 1e-3, result=loss(1e-3))
    assert (diagnosis.verdict, diagnosis.target, diagnosis.emulated) == ("unstable", "cpu", False)
    assert diagnosis.blame[0].hazard == "one-minus-cos"


@pytest.mark.parametrize(
    "saved",
    [(A @ B).T, A @ B * np.float32(1.003), np.where(np.eye(8), np.nan, A @ B), np.zeros((8, 8))],
    ids=["transposed", "as far off as bfloat16", "NaN", "zeros"],
)
def test_a_mistake_is_not_put_down_to_rounding(saved):
    diagnosis = qn.check(product, A, B, result=saved)
    assert (diagnosis.stable, diagnosis.blame, diagnosis.precision) == (False, [], None)
    assert "No rounding explains" in str(diagnosis)
    assert np.array_equal(diagnosis.worst.value, saved, equal_nan=True)


def test_a_result_is_taken_as_files_give_it_back(tmp_path):
    np.savez(tmp_path / "saved.npz", negative=-A, same=A)
    with np.load(tmp_path / "saved.npz") as file:
        assert qn.check(lambda a: {"same": a, "negative": -a}, A, result=file).ok
    assert qn.check(lambda a: (a, -a), A, result=[A.tolist(), -A]).ok


def test_unnamed_arrays_of_an_npz_file_and_bfloat16(tmp_path):
    half = jnp.asarray(A, jnp.bfloat16)
    for function, arrays in {jnp.negative: [-half], (lambda a: (a, -a)): [half, -half]}.items():
        np.savez(tmp_path / "saved.npz", *arrays)
        with np.load(tmp_path / "saved.npz") as file:
            assert qn.check(function, half, result=file, target="cpu").ok


def test_another_dtype_is_pointed_out():
    assert "saved in float64" in str(qn.check(jnp.sqrt, 2.0, result=np.sqrt(2), target="cpu"))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (A, "structure"),
        ((A,), "structure"),
        ((A, B[0]), r"result\[1\] has shape \(8,\), but the function gives \(8, 8\)"),
        ((A, 1j * B), "is complex64"),
        ((A, "b.npy"), "array of numbers.*np.load"),
        ((A, [[1.0], [2.0, 3.0]]), "no array"),
    ],
)
def test_bad_input(result, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.check(lambda a: (a, -a), A, result=result)


def test_a_saved_result_belongs_to_one_call():
    with pytest.raises(qn.UsageError, match="strategy"):
        qn.check(jnp.sin, st.floats(), result=0.5)
