"""Results that were measured on real devices."""

import json
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn


def test_the_tpu_product_of_jax_issue_9973():
    a = jnp.array([[0.3744, 0.1656], [0.4707, 0.1663]])
    b = jnp.array([[0.3946, 0.1186], [0.1569, 0.3145]])
    with qn.emulate("tpu"):
        printed = [f"{x:.8f}" for x in (a @ b).ravel().tolist()]
    assert printed == ["0.17405128", "0.09669876", "0.21180916", "0.10805416"]


@pytest.mark.parametrize("size", [2, 3, 128])
@pytest.mark.parametrize(
    ("value", "precision", "square"),
    [
        (1.00390625, "default", 1.0),
        (1.00390625, "highest", 1.0078277587890625),
        (1.2, "highest", 1.4400001764297485),
    ],
)
def test_the_tpu_squares_of_the_pytorch_xla_tutorial(size, value, precision, square):
    matrix = np.float32(value) * np.eye(size, dtype=np.float32)
    with qn.emulate("tpu"):
        assert jnp.matmul(matrix, matrix, precision=precision).tolist()[0][0] == square


def test_the_example_gives_the_pattern_of_jax_pull_request_20537(root, capsys):
    runpy.run_path(str(root / "examples/tpu_against_cpu.py"))
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[-1] for line in lines[1:5]] == ["False", "False", "True", "True"]


@pytest.fixture(scope="module")
def h200():
    """Give the cases of some programs, as (name, program, arguments, results by precision)."""
    folder = Path(__file__).parent / "h200"
    programs = runpy.run_path(str(folder / "programs.py"))["PROGRAMS"]
    with np.load(folder / "recordings.npz") as file:
        arrays = dict(file)

    def cases(*wanted):
        found = [
            (
                name,
                programs[case["program"]],
                [arrays[f"{name}/arg{i}"] for i in range(case["args"])],
                {precision: arrays[f"{name}/{precision}"] for precision in ("default", "highest")},
            )
            for name, case in json.loads(str(arrays["index"]))["cases"].items()
            if case["program"] in wanted
        ]
        assert found
        return found

    return cases


def on_emulated_gpu(program, args, precision):
    with qn.emulate("gpu"), jax.default_matmul_precision(precision):
        return np.asarray(jax.jit(program)(*args))


def test_single_products_agree_with_an_h200(h200):
    cases = h200("matmul", "contract")
    assert len(cases) == 29
    for name, program, args, results in cases:
        for precision, device in results.items():
            difference = abs(on_emulated_gpu(program, args, precision) - device).max()
            assert difference <= 1.5e-6 * abs(device).max(), (name, precision)


def test_chains_and_circuits_err_as_much_as_on_an_h200(h200):
    cases = h200("product", "brickwork")
    assert len(cases) == 9
    for name, program, args, results in cases:
        with jax.enable_x64(True):
            exact = np.asarray(jax.jit(program)(args[0].astype(np.complex128)))
        for precision, device in results.items():
            model = on_emulated_gpu(program, args, precision)
            ratio = np.linalg.norm(model - exact) / np.linalg.norm(device - exact)
            assert 0.7 <= ratio <= 1.3, (name, precision)
