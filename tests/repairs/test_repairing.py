import math
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck.core.loading import load_function
from qnumcheck.repairs.trials import Trials

VERSINE = "def f(t):\n    return 1 - jnp.cos(t)\n"
slow = pytest.mark.slow


def added(repair):
    return [line[1:].strip() for line in repair.diff.splitlines()[2:] if line.startswith("+")]


@pytest.mark.parametrize(
    ("body", "bad", "right"),
    [
        ("jnp.sqrt(x**2 + 1) - x", 1e4, 5e-5),
        ("-jnp.sum(x * jnp.log(x))", np.float32([0.25, 0.75, 0]), 0.5623351),
        pytest.param("1 - (1 - x) ** 300.0", 1e-9, 3e-7, marks=slow),
        pytest.param("(jnp.sinh(x) - x) / x**3", 1e-3, 1 / 6, marks=slow),
        pytest.param("(x**2).mean() - x.mean() ** 2", np.float32([8191, 8193]), 1, marks=slow),
        pytest.param("jnp.exp(x) / jnp.exp(x).sum()", np.float32([200, 200]), 0.5, marks=slow),
        pytest.param(
            "jax.scipy.linalg.expm(1j * x * jnp.diag(jnp.array([1, -1])))[0, 0].imag",
            700.0,
            math.sin(700),
            marks=slow,
        ),
    ],
)
def test_a_formula_gets_its_true_value(written, body, bad, right):
    repair = qn.repair(written(f"def f(x):\n    return {body}\n"), jnp.asarray(bad))
    assert repair.ok
    assert not repair.before.ok
    np.testing.assert_allclose(repair.function(jnp.asarray(bad)), right, rtol=1e-5)


def test_the_patch_keeps_comments_and_line_ends_and_applies_with_git(written):
    code = """
    def f(θ):
        c = jnp.cos(θ)  # the overlap
        kept = c**2
        return 1 - kept  # what is lost
    """
    repair = qn.repair(written(code, newline="\r\n"), 1e-4)
    subprocess.run(["git", "apply"], input=repair.diff.encode(), check=True)
    ending = "def f(θ):\r\n    # the overlap\r\n    return jnp.sin(θ) ** 2  # what is lost\r\n"
    assert Path("model.py").read_bytes().endswith(ending.encode())
    assert qn.check(load_function("model.py:f"), 1e-4).ok


def test_two_lines_are_mended_behind_jit_and_vmap_and_the_original_stays(written):
    code = """
    @jax.jit
    def decay(t):
        return 1 - jnp.exp(-t)

    def rate(p):
        return -jnp.log(1 - p)

    f = jax.vmap(lambda t: rate(decay(t)))
    """
    function, times = written(code), jnp.array([1e-9, 3e-9])
    repair = qn.repair(function, times)
    assert added(repair) == ["return -jnp.expm1(-t)", "return -jnp.log1p(-p)"]
    np.testing.assert_allclose(repair.function(times), times, rtol=1e-6)
    assert not function(times).any()


@pytest.mark.parametrize("by_option", [False, pytest.param(True, marks=slow)])
def test_a_discarded_branch_is_guarded(written, by_option):
    function = written("def f(x):\n    return jnp.where(x > 0, jnp.sqrt(x), 2 * x)\n")
    repair = qn.repair(function if by_option else jax.grad(function), -1.0, gradient=by_option)
    assert (jax.grad(repair.function) if by_option else repair.function)(-1.0) == 2


def test_a_guard_that_gives_a_wrong_slope_is_refused(written):
    repair = qn.repair(jax.grad(written("def f(x):\n    return jnp.cos(jnp.sqrt(x))\n")), 0.0)
    assert not repair.diff or repair.function(0.0) == pytest.approx(-0.5)


@slow
def test_an_assumption_is_stated(written):
    code = """
    def f(t):
        a, b = jnp.array([1.0, 0]), jnp.stack([jnp.cos(t), jnp.sin(t)])
        return 1 - jnp.abs(jnp.vdot(a, b)) ** 2
    """
    repair = qn.repair(written(code), 1e-4)
    assert repair.function(1e-4) == pytest.approx(1e-8, rel=1e-5)
    assert "# This assumes that the states are unit vectors of one shape." in added(repair)


def test_a_product_of_exact_numbers_is_not_raised(written):
    function = written("def f(u):\n    return (jnp.sign(u) @ jnp.eye(2) * u) @ u\n")
    repair = qn.repair(function, jnp.array([[0.6, 0.8], [0.7, 0.3]]), target="tpu-v5e")
    assert added(repair) == [
        'return jnp.matmul(jnp.sign(u) @ jnp.eye(2) * u, u, precision="highest")'
    ]


@pytest.mark.parametrize("library", ["numpy", pytest.param("torch", marks=slow)])
def test_other_libraries_keep_their_names(written, library):
    module = pytest.importorskip(library)
    function = written("def f(x):\n    return 1 - xp.exp(-x)\n", f"import {library} as xp\n")
    repair = qn.repair(function, module.asarray([1e-20, 2e-20]))
    assert (repair.before.framework, added(repair)) == (library, ["return -xp.expm1(-x)"])


@slow
def test_code_that_validates_a_concrete_argument_is_mended(written):
    code = """
    def f(t):
        if not isinstance(t, jax.core.Tracer) and jnp.isnan(t):
            raise ValueError
        return 1 - jnp.cos(t)
    """
    assert qn.repair(written(code), 1e-4).function(1e-4) == pytest.approx(5e-9, rel=1e-5)


def test_a_missing_import_is_added(written):
    function = written("def f(x):\n    return 1 - exp(-x)\n", "from jax.numpy import exp\n")
    repair = qn.repair(function, 1e-9)
    assert repair.apply() == [Path("model.py").resolve()]
    assert load_function("model.py:f")(1e-9) == pytest.approx(1e-9)


def test_a_name_that_changes_is_not_seen_through(written):
    code = """
    def f(t):
        c = jnp.cos(t)
        t = 2 * t
        return (1 - c) * t
    """
    repair = qn.repair(written(code), 1e-4)
    assert not repair.diff or repair.function(1e-4) == pytest.approx(1e-12, rel=1e-5, abs=0)


@slow
def test_a_strategy_is_searched_again(written):
    repair = qn.repair(written(VERSINE), st.floats(1e-6, 1), examples=10, seed=0)
    assert repair.ok
    assert repair.after.examples > 1


@pytest.mark.parametrize(
    "candidate",
    [
        lambda t: t**2 / 2,
        lambda t: jnp.sin(t) ** 2 / (1 + jnp.cos(t)) * t / t,
        lambda t: jax.lax.stop_gradient(2 * jnp.sin(t / 2) ** 2),
    ],
    ids=["true only near the input", "NaN at zero", "no gradient"],
)
def test_a_trial_refuses_what_is_worse_elsewhere(written, candidate):
    function = written(VERSINE)
    trials = Trials(function, qn.check(function, 1e-4), None)
    assert qn.check(candidate, 1e-4).ok
    assert not trials.is_no_worse(candidate, False)


def test_only_a_fault_is_patched(written):
    sound = qn.repair(written(VERSINE), 1.0)
    hopeless = qn.repair(written("def f(t):\n    return jnp.cos(3e5 * t)\n"), 0.7)
    assert (sound.ok, sound.diff, hopeless.ok, hopeless.diff) == (True, "", False, "")
    with pytest.raises(qn.UsageError, match="nothing to apply"):
        hopeless.apply()


def test_code_without_source_gets_the_advice():
    repair = qn.repair(eval("lambda t: 1 - jnp.cos(t)"), 1e-4)
    assert not repair.diff
    assert "no source file" in str(repair)
    assert "2 * sin(x / 2) ** 2" in str(repair)


def test_an_installed_package_is_not_patched(written):
    Path("site-packages").mkdir()
    Path("site-packages/library.py").write_text(f"import jax.numpy as jnp\n{VERSINE}")
    repair = qn.repair(load_function("site-packages/library.py:f"), 1e-4)
    assert not repair.diff
    assert "library.py:3" in repair.notes[-1]


def test_a_file_that_has_changed_is_not_overwritten(written):
    repair = qn.repair(written(VERSINE), 1e-4)
    Path("model.py").write_text("# mine\n")
    with pytest.raises(qn.InputError, match="has changed"):
        repair.apply()
    assert Path("model.py").read_text() == "# mine\n"


def test_a_patch_that_is_only_stable_is_offered_under_its_own_tolerance(written):
    f = written(
        """
        def state(angle):
            return np.array([np.cos(angle), np.sin(angle)], complex)


        def f(a, b):
            return 1 - abs(np.vdot(state(a), state(b))) ** 2
        """,
        head="import numpy as np\n\n\n",
    )
    a, b = np.float32(0.7), np.float32(0.70002)
    refused = qn.repair(f, a, b)
    assert not refused.diff
    atol = float(re.search(r"atol=(\S+)", refused.notes[1])[1])
    repair = qn.repair(f, a, b, atol=atol)
    assert repair.ok
    assert atol < 1e-10
    assert repair.function(a, b) == pytest.approx(np.sin(float(b) - float(a)) ** 2, abs=atol)
