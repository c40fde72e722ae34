"""A patch holds beyond the shape, the integers and the real numbers that it was found with."""

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.repairs.trials import Trials

NUMPY = "import numpy as np\n\n\n"
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("body", "arguments", "assumption"),
    [
        ("1 - np.abs(1 - x) ** 2", (np.float64(1e-15), 0), "x is real"),
        pytest.param(
            "np.sum(x * x) / n - (np.sum(x) / n) ** 2",
            (3e8 + np.array([0.3, 0.4]), 2),
            "the divisor is the number of samples",
            marks=slow,
        ),
    ],
)
def test_what_held_by_chance_is_stated(written, body, arguments, assumption):
    repair = qn.repair(written(f"def f(x, n):\n    return {body}\n", NUMPY), *arguments)
    assert repair.assumptions == (assumption,)
    assert f"# This assumes that {assumption}." in repair.diff


@slow
@pytest.mark.parametrize("body", ["x.exp() / x.exp().sum()", "x.exp().sum().log()"])
def test_a_sum_over_all_axes_stays_so_in_torch(written, body):
    torch = pytest.importorskip("torch")
    function = written(f"def f(x):\n    return {body}\n", "import torch\n")
    repair, matrix = qn.repair(function, torch.tensor([120.0, 121])), torch.rand(2, 3)
    assert repair.ok
    torch.testing.assert_close(repair.function(matrix), function(matrix))


@pytest.mark.parametrize(
    "candidate",
    [
        lambda x: -np.expm1(-x).sum(-1),
        lambda x: np.where(abs(x) < 1e-6, x * 1.01, -np.expm1(-x)).sum(),
    ],
    ids=["another axis", "another function where both are wrong"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_trial_refuses_another_function(candidate):
    def function(x):
        return (1 - np.exp(-x)).sum()

    trials = Trials(function, qn.check(function, np.float32([1e-9, 2e-9])), None)
    assert trials.is_no_worse(lambda x: -np.expm1(-x).sum(), False)
    assert not trials.is_no_worse(candidate, False)


@slow
def test_a_patch_does_not_divide_a_python_number_by_zero(written):
    function = written("def f(x, n):\n    return jnp.power(x + 1, n) - jnp.power(x, n)\n")
    repair = qn.repair(function, 2e6, 0.25)
    assert repair.diff
    assert repair.function(0.0, 0.25) == 1


@slow
def test_the_fidelity_of_pure_states_is_found_by_singular_values(written):
    code = """
    def f(rho, sigma):
        w = np.linalg.eigvals(rho @ sigma).real
        return np.sqrt(np.maximum(w, 0)).sum() ** 2
    """
    a, b = (x / np.linalg.norm(x) for x in np.random.default_rng(3).normal(size=(2, 4)))
    states = np.outer(a, a), np.outer(b, b)
    repair = qn.repair(written(code, NUMPY), *states)
    assert repair.diff
    assert repair.function(*states) == pytest.approx((a @ b) ** 2, rel=1e-12)


@slow
@pytest.mark.parametrize(
    ("body", "bad", "right"),
    [
        ("1 - np.prod(1 - x, axis=k)", [1e-17, 3e-17], 4e-17),
        ("-x * np.log(x) - (1 - x) * np.log(1 - x)", [0.0, 1.0], 0),
        ("np.sqrt(1 - np.exp(-x))", [4e-18], 2e-9),
        ("np.exp(x) / np.exp(x).sum(axis=1)[:, None]", [[900.0, 900.0]], 0.5),
    ],
)
def test_forms_with_axes_and_edges_are_mended(written, body, bad, right):
    repair = qn.repair(written(f"def f(x, k=0):\n    return {body}\n", NUMPY), np.array(bad))
    np.testing.assert_allclose(repair.function(np.array(bad)), right, rtol=1e-10)
