"""Every rule's fix, run beside the code that it replaces."""

import sys
import warnings
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from qnumcheck.rules import RULES

HEAD = """import math, scipy.special, jax, jax.numpy as jnp, jax.scipy.special, numpy as np
"""
# Far enough out that a form which cancels, overflows or changes its branch shows it.
REAL = [-700.0, -40.0, -20.0, -3.5, -0.4, 0.0, 0.3, 0.99, 2.0, 10.9, 60.0, 1e6]
INPUTS = {
    "real": np.array(REAL),
    "complex": np.array([3 + 0j, complex(-3, -0.0), -3 + 0j, 0.3 - 2j, -40 + 1j, 1 + 9j]),
    "integer": np.array([-50, -3, 0, 1, 2, 90]),
    "unsigned": np.array([0, 2, 3, 9], "uint64"),
}
# The value of a function of x. Those of JAX are differentiated too.
SAFE = {
    "exp-minus-one": ["1 - np.exp(x)", "np.exp(x) - 1", "1 - math.exp(x)"],
    "one-minus-cos": ["1 - np.cos(x)", "jnp.cos(x) - 1", "1 - math.cos(x)"],
    "log-one-plus": ["math.log(1 - x)", "np.log(1 + x.real)", "jnp.log(1 - x.real / 2)"],
    "one-plus-erf": [
        "1 - scipy.special.erf(x)",
        "1 + scipy.special.erf(-x / 2)",
        "1 + math.erf(-float(x))",
        "jax.scipy.special.erf(x) - 1",
    ],
}
# These differ on some input, so their fix must not count as safe.
DIFFERING = ["1 - jnp.exp(x)", "np.log(1 - x)", "np.log(1 + x)", "1 + scipy.special.erf(-x)"]

UNIT = "a, b = x / np.linalg.norm(x), x[::-1] / np.linalg.norm(x[::-1])\n"
SQUARE = "a = np.outer(x, x[::-1]) + np.diag(x) + 5 * np.eye(len(x))\n"
# The body of a function of an array x, and the kinds of input that the fix is meant for. These
# fixes change what goes wrong at an edge, and must agree everywhere else.
UNSAFE = {
    "abs-squared-hessian": (
        "g = lambda t: jnp.abs(jnp.vdot(psi, psi * t + 1j)) ** 2\npsi = jnp.asarray(x) / 1e3\n"
        "return g(0.5), jax.hessian(g)(0.5)",
        "complex integer",
    ),
    "angle-wrap": (
        "return abs(np.angle(x + 800) - np.angle(800 + 9j)), x % (2 * np.pi) < 1e-9",
        "real integer",
    ),
    "arccos-domain": (UNIT + "return np.arccos(abs(np.vdot(a, b)))", "all"),
    "arctan-quotient": ("return np.arctan(x / (x + 800))", "real integer"),
    "complex-into-real": ("m = np.zeros(len(x))\nm[:] = x * 1j * 1j\nreturn m", "real integer"),
    "eig-for-hermitian": (
        SQUARE + "return np.sort(np.linalg.eigvals((a + a.conj().T) / 2))",
        "all",
    ),
    "eigenvalue-domain": (
        SQUARE + "return np.sqrt(np.linalg.eigvalsh(a @ a.conj().T))",
        "complex integer",
    ),
    "exp-overflow": (
        "w = np.exp(x / 1e4)\nreturn w / w.sum(), np.log(1 + np.exp(x / 1e4))",
        "real integer",
    ),
    "hidden-rtol": ("return np.isclose(x, 2, atol=1e-12)", "all"),
    "int-truncation": ("dt = 1.0\nreturn [int(t / dt) for t in x]", "real integer"),
    "matmul-precision-default": (
        SQUARE + "gate, unitary = a, a.T\nreturn jnp.matmul(gate, unitary)",
        "all",
    ),
    "matmul-precision-lowered": (
        SQUARE + "gate, rho = a, a.T\nreturn jnp.matmul(gate, rho, precision='tensorfloat32')",
        "all",
    ),
    "one-minus-power": ("return 1 - np.power(1 - x / 2e6, 1000)", "all"),
    "preset-on-complex": ("psi = x\nreturn jnp.dot(psi, psi, precision='F32_F32_F32')", "real"),
    "product-overflow": (
        SQUARE + "return np.log(abs(np.linalg.det(a))), np.log(abs(np.prod(x - 7)))",
        "all",
    ),
    "real-det-root": (
        SQUARE + "u = a @ a\nreturn u / np.linalg.det(u) ** (1 / len(u))",
        "complex integer",
    ),
    "sample-unnormalised": (
        "psi = x / np.linalg.norm(x)\n"
        "return np.random.default_rng(0).choice(len(x), 9, p=np.abs(psi) ** 2)",
        "all",
    ),
    "single-where": (
        "g = lambda t: jnp.where(t != 0, jnp.sin(t) / t, 1.0).sum()\n"
        "return g(x), jax.grad(g)(x + 0.25)",
        "real integer",
    ),
    "small-int-math": ("return np.sqrt(x.astype(np.int16))", "unsigned"),
    "sqrt-of-difference": (
        "y = x[::-1]\nc = np.dot(x, y) / (np.linalg.norm(x) * np.linalg.norm(y))\n"
        "return np.sqrt(1 - c**2)",
        "real integer",
    ),
    "truncated-constant": ("return 3.14159265 * x", "all"),
    "variance-by-moments": ("return np.mean(x**2) - np.mean(x) ** 2", "all"),
    "x-log-x": ("p = x - x.min() + x.max()\nreturn p * np.log(p)", "all"),
}
# A fix of these changes a setting of the process, so each form is run against a stand-in for JAX.
SWITCHES = {
    "x64-not-enabled": "y = jax.numpy.zeros(2, 'float64')",
    "x64-too-late": "y = jax.numpy.zeros(2)\njax.config.update('jax_enable_x64', True)",
}


def test_every_rule_with_a_fix_is_run_here():
    tiers = {"safe": set(SAFE), "unsafe": {*UNSAFE, *SWITCHES}}
    assert tiers == {tier: {rule.name for rule in RULES if rule.fix == tier} for tier in tiers}


def as_module(body):
    return f"{HEAD}def f(x):\n    " + body.replace("\n", "\n    ") + "\n"


def both_forms(code, fixed):
    forms = {}, {}
    exec(code, forms[0])
    exec(fixed(code), forms[1])
    return [names["f"] for names in forms]


def outcomes(f, formula):
    """Return the value at every input, a NaN where it raises, and for JAX the slopes too."""

    def attempt(x):
        try:
            return f(x)
        except (TypeError, ValueError, OverflowError):
            return np.nan * np.ones(np.shape(x))

    if formula.startswith("math") or " math" in formula:
        return [attempt(x.item()) for values in INPUTS.values() for x in values]
    found = [attempt(values) for values in INPUTS.values()]
    if "jax" in formula or "jnp" in formula:
        slopes = jax.jvp(f, [INPUTS["real"]], [np.ones(len(REAL))])[1]
        # As logarithms, so that a slope of 1e-18 is not taken for one of 0.
        found += np.log(np.abs(slopes)), np.sign(slopes)
    return np.concatenate(found)


def agree(formula, fixed):
    forms = both_forms(as_module(f"return {formula}"), fixed)
    with warnings.catch_warnings(action="ignore"), jax.enable_x64():
        before, after = (outcomes(f, formula) for f in forms)
    assert np.isfinite(before).sum() > 8
    return np.allclose(after, before, rtol=1e-12, atol=1e-14, equal_nan=True)


@pytest.mark.parametrize(("rule", "formula"), [(rule, f) for rule in SAFE for f in SAFE[rule]])
def test_a_safe_fix_keeps_every_value_and_gradient(rule, formula, lint, fixed):
    code = as_module(f"return {formula}")
    assert [(finding.rule, finding.fix_is_safe) for finding in lint(code)] == [(rule, True)]
    assert not lint(fixed(code))
    assert agree(formula, fixed)


@pytest.mark.parametrize("formula", DIFFERING)
def test_a_fix_that_differs_somewhere_is_not_safe(formula, lint, fixed):
    [finding] = lint(as_module(f"return {formula}"))
    assert finding.fix
    assert not finding.fix_is_safe
    # Later versions of JAX than 0.10 keep the slope of expm1.
    is_mended = "jnp" in formula and jax.grad(jax.numpy.expm1)(-40.0) != 0
    assert agree(formula, fixed) == bool(is_mended)


@pytest.mark.parametrize("rule", UNSAFE)
def test_an_unsafe_fix_keeps_what_was_right_and_brings_no_finding(rule, lint, fixed):
    body, kinds = UNSAFE[rule]
    code = as_module(body)
    assert {(finding.rule, bool(finding.fix)) for finding in lint(code)} == {(rule, True)}
    assert not lint(fixed(code))
    forms = [jax.jit(f) if "jax." in body else f for f in both_forms(code, fixed)]
    for kind in ("real", "complex", "integer") if kinds == "all" else kinds.split():
        with warnings.catch_warnings(action="ignore"), jax.enable_x64():
            before, after = (np.hstack(jax.tree.leaves(f(INPUTS[kind]))) for f in forms)
        size = np.abs(before).max() if rule == "eig-for-hermitian" else 0
        np.testing.assert_allclose(after, before, 1e-6, 1e-12 * size, equal_nan=False, err_msg=kind)


@pytest.mark.parametrize("rule", SWITCHES)
def test_a_fix_turns_x64_on_before_the_first_array(rule, lint, fixed, monkeypatch):
    code = f"import jax\n{SWITCHES[rule]}\n"
    assert [finding.rule for finding in lint(code)] == [rule]
    assert not lint(fixed(code))
    for text, expected in ((code, {}), (fixed(code), {"jax_enable_x64": True})):
        settings, names = {}, {}
        stand_in = SimpleNamespace(
            config=SimpleNamespace(update=settings.__setitem__),
            numpy=SimpleNamespace(zeros=lambda *_, settings=settings: dict(settings)),
        )
        monkeypatch.setitem(sys.modules, "jax", stand_in)
        exec(text, names)
        assert names["y"] == expected


@pytest.mark.parametrize(
    "formula",
    [
        "1 - np.exp(-x / 3)",
        "2 / (np.exp(x) - 1) ** 2",
        "3 / (1 - np.cos(x - 0.1))",
        "x / (np.cos(-x if x else x) - 1)",
        "np.subtract(1, np.cos(x)) ** 2",
        "2 ** np.subtract(1, np.exp(x)) / np.subtract(1, np.cos(x))",
        "np.log(1 - (x - 0.1)) * np.log(x**2 + 1)",
        "-math.log(1 - x * x)",
        "(1 + math.erf(-(x - 1))) * (math.erf(x) - 1)",
        "1 - np.cos(y := x + 1)",
    ],
)
def test_a_fix_keeps_the_precedence_of_its_neighbours(formula, lint, fixed):
    code = f"import math\nimport numpy as np\nresult = {formula}\n"
    assert not lint(fixed(code))
    before, after = {"x": 0.7}, {"x": 0.7}
    exec(code, before)
    exec(fixed(code), after)
    assert fixed(code) != code
    assert after["result"] == pytest.approx(before["result"], rel=1e-13)


@pytest.mark.parametrize(
    "code",
    [
        "from math import exp\ny = 1 - exp(x)",
        "from numpy import cos\nfrom sympy import sin\ny = 1 - cos(x)",
        "y = 1 - np.exp(x, dtype=np.float32)",
        "y = 1 - float(np.exp(x))",
        "y = 1 - np.cos([a, b])",
        "c = np.cos(x)\nx = 0\ny = 1 - c",
        "y = jax.grad(lambda x: 1 - jnp.exp(x))",
        "y = 1 - math.pow(1 - p, n)",
        "y = np.log(np.linalg.det(m))",
        "y = np.log(np.prod(p))",
        "y = np.log(abs(np.prod(p).real))",
        "y = np.linalg.eigvals(hamiltonian)",
        "h = a + a.conj().T\nnp.fill_diagonal(h, loss)\ny = np.linalg.eigvals(h)",
        "y = np.arccos(np.dot(a, b))",
        "y = np.arccos(np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(c)))",
        "y = np.sqrt(np.linalg.eigvalsh(rho))",
        "y = np.sqrt(1 - concurrence**2)",
        "y = rng.multinomial(9, np.abs(psi) ** 2)",
        "y = np.mean(w * x**2) - np.mean(w * x) ** 2",
        "w = np.exp(x)\ny = w / w.sum(axis=1)",
        "w = np.exp(x)\nz = w.sum()\ny = w / z, z",
        "r = a % (2 * np.pi)\ny = r < 1e-9, np.sin(r)",
        "y = (np.arange(9) * t / dt).astype(int)",
        "y = jax.hessian(lambda x: jnp.abs(jnp.vdot(psi, noisy(x))) ** 2)",
        "y = (1  # a remark\n - np.cos(x))",
    ],
)
def test_no_fix_is_offered_that_could_change_the_meaning(code, lint):
    found = lint(code if "import" in code else HEAD + code)
    assert found
    assert not any(finding.fix for finding in found)
