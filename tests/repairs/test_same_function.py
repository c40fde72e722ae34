"""A patch holds beyond the shape, the integers and the real numbers that it was found with."""

import ast

import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.repairs.source.layout import WIDTH, wrapped
from qnumcheck.repairs.trials import Trials

NUMPY = "import numpy as np\n\n\n"
STATES = np.array([0.6, 0.8j]), np.array([np.cos(0.9274), 1j * np.sin(0.9274)])
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("body", "arguments", "assumption"),
    [
        ("1 - np.abs(1 - x) ** 2", (np.float64(1e-15), 0), "x is real"),
        pytest.param("1 / x - 1 / (x + n)", (np.float64(1e9), 1e-3), "n is finite", marks=slow),
        pytest.param(
            "np.sum(x + n) - np.sum(x)",
            (np.array([1e9, 2e9]), np.array([1e-3, 3e-4])),
            "x and n keep their shapes",
            marks=slow,
        ),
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


def difference(a, b):
    return np.exp(a) - np.exp(b)


@pytest.mark.parametrize(
    "is_spoilt",
    [
        lambda a, b: b == 1,
        lambda a, b: a == -b,
        lambda a, b: (a == 0) & (a != 0).any(),
        lambda a, b: abs(a).max() > 1e3 * abs(a).min() > 0,
    ],
    ids=["an edge of the second argument", "a tie", "one zero", "unequal sizes"],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_trial_finds_what_chance_does_not(is_spoilt):
    given = np.arange(1, 7, dtype="f4") / 1e9, np.arange(1, 7, dtype="f4") / 3e9
    trials = Trials(difference, qn.check(difference, *given), None)
    assert trials.is_no_worse(difference, False)
    assert not trials.is_no_worse(lambda a, b: difference(a, b) + is_spoilt(a, b), False)


@pytest.mark.parametrize("instead", [np.nan, 0])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_true_infinity_is_kept(instead):
    trials = Trials(np.log, qn.check(np.log, np.float64(2)), None)
    assert not trials.is_no_worse(lambda x: np.where(x == 0, instead, np.log(x)), False)


def test_a_whole_number_may_be_negative_next_time(written):
    function = written("def f(g, d):\n    return np.sqrt(d**2 + g**2) - d\n", NUMPY)
    assert qn.repair(function, 0.5, 10**8).function(0.5, -(10**8)) == pytest.approx(2e8)


@slow
@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        ("return 1 - np.clip(abs(np.vdot(x, y)) ** 2, 1e-6, 1)", STATES),
        ("return np.sqrt(y - x**2)", (np.array([0.5, 1.001]), 1.0)),
        (
            "w = np.exp(x)\n    if y:\n        np.put(w, 0, 0)\n    return w / w.sum()",
            (np.array([800.0, 801]), False),
        ),
    ],
    ids=["a floor", "outside the domain", "changed under a flag"],
)
def test_what_is_part_of_the_function_is_not_rewritten_away(written, code, arguments):
    repair = qn.repair(written(f"def f(x, y):\n    {code}\n", NUMPY), *arguments)
    assert (repair.ok, repair.diff) == (False, "")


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
        ("np.exp(x)[-1] / np.exp(x).sum()", [900.0, 900.0], 0.5),
        ("np.exp(x) @ x / np.exp(x).sum()", [900.0, 900.0], 900),
        ("-np.dot(x, np.log2(x))", [0.5, 0, 0.5], 1),
        ("1 - (1 - x[0]) ** 3.5 * (1 - x[1]) ** 6.5", [2e-17, 4e-17], 3.3e-16),
        ("(x**2).sum() - x.sum() ** 2 / len(x)", [3e9, 3e9 + 1], 0.5),
    ],
)
def test_forms_with_axes_and_edges_are_mended(written, body, bad, right):
    repair = qn.repair(written(f"def f(x, k=0):\n    return {body}\n", NUMPY), np.array(bad))
    np.testing.assert_allclose(repair.function(np.array(bad)), right, rtol=1e-10)


@slow
@pytest.mark.parametrize("overlap", ["np.einsum('i,i', a.conj(), b)", "(a.conj() @ b).item()"])
def test_an_overlap_is_known_in_any_spelling(written, overlap):
    repair = qn.repair(
        written(f"def f(a, b):\n    return 1 - abs({overlap}) ** 2\n", NUMPY), *STATES
    )
    right = np.sin(0.9274 - np.arctan2(0.8, 0.6)) ** 2
    assert repair.function(*STATES) == pytest.approx(right, rel=1e-10, abs=0)


@slow
def test_a_nan_that_a_comparison_swallows_is_mended(written):
    code = """
    def f(x):
        concurrence = 2 * abs(x[0] * x[3] - x[1] * x[2])
        weight = (1 + np.sqrt(1 - concurrence**2)) / 2
        return sum((-p * np.log2(p) for p in (weight, 1 - weight) if 0 < p < 1), 0.0)
    """
    function, x = written(code, NUMPY), np.sqrt([0.5, 0, 0, 0.5])
    with np.errstate(invalid="ignore"):
        assert function(x) == 0
    repair = qn.repair(function, x)
    assert repair.function(x) == 1
    assert "only by rounding" in repair.assumptions[0]


@slow
def test_a_gibbs_state_that_overflows_in_every_basis_is_mended(written):
    code = "def f(h):\n    rho = expm(-h)\n    return rho / np.trace(rho)\n"
    function, h = written(code, f"from scipy.linalg import expm\n{NUMPY}"), np.diag([-800.0, -799])
    assert qn.repair(function, h).function(h)[1, 1] == pytest.approx(1 / (1 + np.e), rel=1e-12)


def test_a_long_branch_of_single_numbers_is_laid_out():
    text = f"{'near' * 12} if {'small' * 8} else {'far' * 16}"
    laid_out = wrapped(text, 11, "    ")
    assert max(map(len, laid_out.split("\n"))) <= WIDTH
    assert ast.unparse(ast.parse(laid_out)) == text
