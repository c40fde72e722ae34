"""Adaptive solvers, and the libraries that are built on them."""

import math
import subprocess
import sys
from functools import partial
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.ode import odeint

import qnumcheck as qn

TIMES = jnp.linspace(0, 7.3, 5)
CANNOT_RUN = 77


def library(name):
    try:
        return import_module(name)
    except (AttributeError, ImportError) as error:
        pytest.skip(f"{name} does not work with JAX {jax.__version__}: {error}")


def solved(field, start, solver="Tsit5", end=7.3, **options):
    dx = library("diffrax")
    options.setdefault("stepsize_controller", dx.PIDController(1e-3, 1e-3))
    term, solver = dx.ODETerm(lambda t, y, _: field(y)), getattr(dx, solver)()
    return dx.diffeqsolve(term, solver, 0.0, end, options.pop("dt0", None), start, **options).ys


def turning(rate):
    return lambda y: rate * jnp.array([y[1], -y[0]])


def test_a_loose_tolerance_is_no_loss_of_digits_and_a_meter_no_obstacle(capfd):
    dx = library("diffrax")
    options = {"saveat": dx.SaveAt(ts=TIMES), "progress_meter": dx.TqdmProgressMeter()}
    diagnosis = qn.check(lambda w: solved(turning(w), jnp.array([1.0, 0]), **options), 2.1)
    assert diagnosis.ok
    assert "%|" not in capfd.readouterr().err
    assert 1e-4 < abs(diagnosis.worst.exact[:, 0] - np.cos(2.1 * TIMES)).max() < 0.05


def test_odeint_with_a_loose_tolerance():
    def orbit(rate):
        return odeint(lambda y, _: turning(rate)(y), jnp.array([1.0, 0]), TIMES, rtol=1e-2)

    assert qn.check(orbit, 0.9).ok


def test_a_loss_inside_the_vector_field_is_found():
    def decay(angle):
        return solved(lambda y: -y * (1 - jnp.cos(angle)) / angle**2, 1.0, "Heun", end=1.0)

    diagnosis = qn.check(decay, 1e-3)
    assert diagnosis.verdict == "unstable"
    assert diagnosis.blame[0].hazard == "one-minus-cos"
    assert diagnosis.worst.exact == pytest.approx(math.exp(-0.5), abs=1e-3)


@pytest.mark.slow
def test_a_solve_that_fails_says_why():
    with pytest.raises(qn.UsageError, match="fails on these arguments: The maximum number"):
        qn.check(lambda k: solved(lambda y: -k * y, 1.0, "Heun", max_steps=2), 5.0)


@pytest.mark.slow
def test_the_gradient_through_a_checkpointed_loop():
    fixed = {"dt0": 0.25, "stepsize_controller": library("diffrax").ConstantStepSize()}
    slope = jax.grad(lambda k: solved(lambda y: -k * y, 1.0, "Euler", end=1.0, **fixed)[0])
    assert qn.assert_accurate(slope, 1.0).worst.exact == pytest.approx(-(0.75**3), rel=1e-12)


def test_a_root_finder_with_a_linear_solve():
    optx = library("optimistix")

    def root(square):
        return optx.root_find(lambda y, _: y * y - square, optx.Newton(1e-6, 1e-6), 1.0).value

    assert qn.assert_accurate(root, 2.0).worst.exact == pytest.approx(math.sqrt(2), rel=1e-9)


def test_work_follows_the_passes_that_are_not_skipped():
    def thrice(x):
        def advance(i, y):
            return lax.cond(i < 3, lambda y: y + jnp.full(10**6, y).mean(), lambda y: y, y)

        return lax.fori_loop(0, 30_000, advance, x)

    assert qn.assert_accurate(thrice, 1.0).worst.exact == 8


def test_nested_loops_count_their_totals_and_not_their_maxima():
    def once_long(x):
        def outer(i, y):
            limit = jnp.where(i == 0, 300, 0)
            inner = lambda s: (s[0] + 1, s[1] + jnp.full(10**5, x).max())  # noqa: E731
            return lax.while_loop(lambda s: s[0] < limit, inner, (0, y))[1]

        return lax.fori_loop(0, 1000, outer, x)

    assert qn.assert_accurate(once_long, 1.0).worst.exact == 301


def test_an_endless_inner_loop_is_stopped_once():
    def stuck(x):
        inner = lambda y: lax.while_loop(lambda v: v > 0, jnp.abs, y)  # noqa: E731
        return lax.while_loop(lambda y: y > 0, inner, x)

    with pytest.raises(qn.LimitError, match="100,000 steps"):
        qn.check(stuck, 1.0)


def run_apart(setup, test):
    """These libraries change JAX's settings. ``setup`` also shows that they work on this JAX."""
    program = f"""
import sys, jax, jax.numpy as jnp, numpy as np, qnumcheck as qn
try:
    exec({setup!r})
except (AttributeError, ImportError, TypeError) as error:
    print(repr(error))
    sys.exit({CANNOT_RUN})
{test}"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    if done.returncode == CANNOT_RUN:
        pytest.skip(f"the library does not work with JAX {jax.__version__}: {done.stdout}")
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_dynamiqs_solves_an_oscillator_with_and_without_loss():
    setup = """
import dynamiqs as dq
a, start, times = dq.destroy(16), dq.coherent(16, 1.0), jnp.linspace(0, 1.0, 11)
closed = lambda w: dq.sesolve(w * a.dag() @ a, start, times, exp_ops=[a]).expects[0]
lossy = lambda w: dq.mesolve(w * a.dag() @ a, [a], start, times, exp_ops=[a]).expects[0]
jax.eval_shape(closed, 1.0)
"""
    test = """
for solve, rate in (closed, 1j), (lossy, 1j + 0.5):
    assert abs(qn.assert_accurate(solve, 1.0).worst.exact - np.exp(-rate * times)).max() < 1e-4
"""
    run_apart(setup, test)


@pytest.mark.slow
def test_a_tensorcircuit_vqe_with_a_sparse_hamiltonian():
    setup = """
import tensorcircuit as tc
tc.set_backend("jax")
h = tc.quantum.PauliStringSum2COO([[0, 3], [1, 1]], [1.0, 0.5])
def energy(angle):
    circuit = tc.Circuit(2)
    circuit.ry(0, theta=angle)
    circuit.cnot(0, 1)
    return tc.templates.measurements.operator_expectation(circuit, h)
jax.eval_shape(energy, 0.25)
"""
    test = """
value, slope = qn.assert_accurate(jax.value_and_grad(energy), 0.25).outputs
assert abs(value.exact - np.cos(0.25) - np.sin(0.25) / 2) < 1e-9
assert abs(slope.exact + np.sin(0.25) - np.cos(0.25) / 2) < 1e-9
"""
    run_apart(setup, test)


def decayed(rate, **options):
    return solved(lambda y: -rate * y, 1.0, "Heun", throw=False, **options)


def test_a_solve_that_gives_up_quietly_is_no_pass():
    found = qn.check(lambda k: decayed(k, max_steps=2), 5.0)
    assert (found.verdict, found.estimated) == ("unchecked", False)
    assert "gave up before its end time" in str(found)
    assert found.blame[0].file == __file__


@pytest.mark.slow
@pytest.mark.parametrize("way", ["dtmin", "fixed times", "a batch", "a gradient", "an event"])
def test_a_solve_passes_only_if_it_ends_as_it_was_meant_to(way):
    dx, rates = library("diffrax"), jnp.array([5.0, 0.001])
    coarse = dx.PIDController(1e-6, 1e-6, dtmin=0.5, force_dtmin=False)
    options = {
        "dtmin": {"stepsize_controller": coarse, "dt0": 1.0},
        "fixed times": {"stepsize_controller": dx.StepTo(TIMES), "max_steps": 2},
        "an event": {"event": dx.Event(lambda t, y, args, **_: y < 0.5)},
        "a gradient": {"max_steps": 1},
    }.get(way, {"max_steps": 8})
    solve = partial(decayed, **options)
    check = qn.check_gradient if way == "a gradient" else qn.check
    found = check(jax.vmap(solve), rates) if way == "a batch" else check(solve, 0.9)
    assert found.verdict == ("accurate" if way == "an event" else "unchecked")
    assert ("gave up" in str(found)) != found.ok
