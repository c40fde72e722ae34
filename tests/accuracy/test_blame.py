"""Each function marks its guilty line with ``# guilty``, and a harmless one with ``# innocent``."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.ode import odeint
from jax.scipy.linalg import expm

import qnumcheck as qn

CASES = []


def blames(cause, *arguments, verdict="unstable", rule=None, transform=lambda f: f, target=None):
    def register(function):
        case = (transform(function), arguments, target, verdict, cause, rule)
        CASES.append(pytest.param(*case, id=function.__name__))
        return function

    return register


@blames("cancellation", 1e-4, 1e-6, rule="QNC601")
def behind_a_harmless_cancellation(t, x):
    small = 1 - jnp.cos(t)  # innocent
    grown = jnp.exp(x)
    return (small + 2) * (grown - 1)  # guilty


@blames("cancellation", 1e-4, 1e-6, rule="QNC601")
def the_lesser_of_two(t, x):
    first = (1 - jnp.cos(t)) / t**2
    second = (jnp.exp(x) - 1) / x  # guilty
    return first + second


@blames("cancellation", 1e-4, np.r_[1.0, -0.7, 0.3], rule="QNC601")
def under_an_error_that_drops_out(t, x):
    shift = (1 - jnp.cos(t)) * 1e8  # innocent
    logits = (jnp.exp(t * x) - 1) * 1e4  # guilty
    return jax.nn.softmax(logits + shift)


@blames("cancellation", 100 + np.linspace(0, 0.01, 9), rule="QNC602")
def variance(x):
    mean = jnp.mean(x)
    return jnp.mean(x**2) - mean**2  # guilty


@blames("cancellation", 1e-3, rule="QNC603")
def infidelity(t):
    state = jnp.array([jnp.cos(t), 1j * jnp.sin(t)])
    overlap = jnp.abs(jnp.vdot(jnp.array([1, 0j]), state)) ** 2
    return 1 - overlap  # guilty


@blames("cancellation", 1e-4, transform=jax.grad)
def opposed_slopes(t):
    wave = jnp.sin(t)
    return wave - t  # guilty


@blames("cancellation", 1e-4, rule="QNC605", transform=jax.jit)
def inside_control_flow(t):
    def loss(t):
        return 1 - jnp.cos(t)  # guilty

    def step(total, _):
        return total + lax.cond(t > 0, jax.checkpoint(loss), jnp.sin, t), None

    return lax.scan(step, 0.0, length=3)[0]


@blames("cancellation", np.linspace(0, 1, 4))
def before_a_masked_softmax(x):
    raised = x + 1e4
    logits = raised - 1e4  # guilty
    return jax.nn.softmax(jnp.where(x > 0, logits, -jnp.inf))


@blames("cancellation", 1e-3, rule="QNC605")
def inside_an_adaptive_solver(w):
    def slope(y, _):
        return -(1 - jnp.cos(w)) / w**2 * y  # guilty

    return odeint(slope, 1.0, jnp.array([0, 2.0]))[-1]


@blames("cancellation", 1e-6, rule="QNC601")
def before_a_blameless_expm(x):
    angle = (jnp.exp(x) - 1) * 1e6  # guilty
    return expm(-1j * angle * jnp.eye(2)[::-1])  # innocent


@blames("cancellation", 0.5)
def late_in_a_long_loop(x):
    def step(value, offset):
        raised = value + offset
        return raised - offset, None  # guilty

    return lax.scan(step, x / 3, jnp.zeros(300).at[200].set(1e5))[0]


@blames("absorption", 1e-6)
def logarithm(x):
    near_one = 1 + x  # guilty
    return jnp.log(near_one)


@blames("absorption", 0.1)
def clock(tick):
    def step(_, time):
        return time + tick  # guilty

    return lax.fori_loop(0, 8000, step, 0.0)


@blames("rounding in", 1e-3, verdict="accumulated")
def repeated_gate(t):
    gate = jnp.array([[jnp.cos(t), -jnp.sin(t)], [jnp.sin(t), jnp.cos(t)]])  # guilty
    return lax.fori_loop(0, 3000, lambda _, state: gate @ state, jnp.array([1.0, 0]))


@blames("overflow", np.r_[100.0, 99], verdict="non-finite", rule="QNC306")
def softmax(x):
    weights = jnp.exp(x)  # guilty
    return weights / weights.sum()


@blames("underflow", np.full(200, 0.5), verdict="non-finite", rule="QNC307")
def likelihood(p):
    product = jnp.prod(p)  # guilty
    return jnp.log(product)


@blames("domain edge", 1e-3, rule="QNC303")
def angle(t):
    cosine = jnp.cos(t)
    return jnp.arccos(cosine)  # guilty


@blames("domain edge", np.r_[0.5, 0, 0.5], verdict="non-finite", rule="QNC304")
def entropy(p):
    return -jnp.sum(p * jnp.log(p))  # guilty


@blames("domain edge", np.ones(3), verdict="non-finite", rule="QNC402", transform=jax.grad)
def distance(x):
    gap = x - 1  # innocent
    return jnp.linalg.norm(gap) ** 2  # guilty


@blames("domain edge", 0.0, verdict="non-finite", rule="QNC404", transform=jax.grad)
def degenerate(t):
    _, vectors = jnp.linalg.eigh(jnp.array([[1, t], [t, 1]]))  # guilty
    return vectors[0, 0]


@blames("a branch went the other way", 1e-4)
def selection(t):
    has_turned = jnp.cos(t) < 1  # guilty
    return jnp.where(has_turned, 1.0, 2.0)


@blames("a branch went the other way", 1e-4)
def condition(t):
    has_turned = jnp.cos(t) < 1  # guilty
    return lax.cond(has_turned, jnp.cos, jnp.sin, t)


@blames("TF32", np.full((2, 2), 0.3 + 0.7j), rule="QNC201", target="gpu")
def gate_product(gate):
    product = gate @ gate  # guilty
    return jnp.abs(product)


@blames("cast to bfloat16", 1.7, rule="QNC202")
def half_precision(t):
    narrow = t.astype(jnp.bfloat16)  # guilty
    return jnp.cos(narrow.astype(jnp.float32))


@pytest.mark.slow
@pytest.mark.parametrize(("function", "arguments", "target", "verdict", "cause", "rule"), CASES)
def test_the_guilty_line_is_named_with_its_cause(
    function, arguments, target, verdict, cause, rule, blamed
):
    diagnosis = qn.check(function, *arguments, target=target)
    assert diagnosis.verdict == verdict
    lines = blamed(diagnosis)
    assert not any(line.endswith("# innocent") for line in lines)
    [guilty] = (
        b for b, line in zip(diagnosis.blame[:3], lines, strict=False) if "# guilty" in line
    )
    assert cause in guilty.cause
    assert (guilty.rule and guilty.rule.split()[0]) == rule


def test_both_the_origin_and_the_amplifier_are_named(blamed):
    diagnosis = qn.check(angle, 1e-3)
    assert blamed(diagnosis) == ["return jnp.arccos(cosine)  # guilty", "cosine = jnp.cos(t)"]
    assert [blame.arose for blame in diagnosis.blame] == [False, True]


def test_check_and_the_linter_name_the_same_hazard_with_the_same_cure():
    from qnumcheck.rules import RULES

    [blame, *_] = qn.check(lambda angle: 1 - jnp.cos(angle / 2) ** 2, 1e-4).blame
    [rule] = (rule for rule in RULES if rule.code == "QNC603")
    assert blame.rule == f"{rule.code} {rule.name}"
    assert rule.hazard.message.endswith(blame.cure)
