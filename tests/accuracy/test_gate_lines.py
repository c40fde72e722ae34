"""Inside a QNode, a step belongs to the line that made its gate."""

import linecache
import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest

import qnumcheck as qn
from qnumcheck.core.frames import innermost
from qnumcheck.frontends.jax.tracing import Tracer


def lines_of(function, argument, *names):
    """The source text of the lines that steps of some names are charged to."""
    steps = Tracer(function)([argument])[0].program.walk()
    frames = (innermost(step.frames) for step in steps if step.name in names)
    return {linecache.getline(frame.file, frame.line).strip() for frame in frames}


@pytest.mark.parametrize("device", ["default.qubit", "default.mixed"])
@pytest.mark.parametrize("transform", [lambda f: f, jax.jacrev, jax.jit, jax.vmap])
def test_gates_and_templates_keep_their_lines(qml, device, transform):
    @qml.qnode(qml.device(device, wires=["a", "b"]))
    def circuit(t):
        qml.RY(t, "b")
        qml.BasicEntanglerLayers(jnp.ones((1, 2)), wires=["a", "b"])
        qml.adjoint(qml.RX)(t, "a")
        return qml.expval(qml.Z("a"))

    function, batch = transform(circuit), jnp.array([0.1, 0.2])
    jax.eval_shape(function, batch)
    assert lines_of(function, batch, "sin", "cos") == {
        'qml.RY(t, "b")',
        'qml.BasicEntanglerLayers(jnp.ones((1, 2)), wires=["a", "b"])',
        'qml.adjoint(qml.RX)(t, "a")',
    }


def test_what_a_template_and_a_measurement_compute_is_theirs(qml):
    @qml.qnode(qml.device("default.qubit", wires=1))
    def circuit(state):
        qml.MottonenStatePreparation(state, wires=[0])
        return qml.vn_entropy([0])

    state = jnp.array([0.6, 0.8])
    assert lines_of(circuit, state, "asin") == {"qml.MottonenStatePreparation(state, wires=[0])"}
    assert lines_of(circuit, state, "eigh") == {"return qml.vn_entropy([0])"}


def test_the_gate_that_loses_the_digits_is_blamed(qml, blamed):
    @qml.qnode(qml.device("default.qubit", wires=1))
    def circuit(t):
        qml.RY(t, 0)
        qml.Rot(1e5 * t, t, 0.3, 0)
        return qml.expval(qml.Z(0))

    assert blamed(qn.check(circuit, 0.3))[0] == "qml.Rot(1e5 * t, t, 0.3, 0)"


def test_nothing_stays_patched_or_marked_after_an_error(qml):
    owners = [qml.QueuingManager, sys.modules["pennylane.devices.qubit.simulate"]]
    before, gates = [dict(vars(owner)) for owner in owners], []

    def broken(t):
        gates.append(qml.RX(t, 0))
        raise RuntimeError

    with pytest.raises(qn.UsageError):
        qn.check(broken, 0.3)
    assert [dict(vars(owner)) for owner in owners] == before
    assert vars(gates[0]).keys() == vars(qml.RX(0.3, 0)).keys()


@pytest.mark.slow
def test_a_check_does_not_import_pennylane():
    program = "import sys, qnumcheck; qnumcheck.check(abs, 0.3); exit('pennylane' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
