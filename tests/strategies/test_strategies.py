import math

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.circuits.repeat import written
from qnumcheck.circuits.table import GATES

KINDS = ["random", "germ", "mirror", "tiny", "ansatz", "qft"]
SEARCH = settings(max_examples=1000)


def exists(strategy, condition):
    return condition(find(strategy, condition, settings=settings(SEARCH, phases=[Phase.generate])))


@pytest.mark.parametrize(
    "condition",
    [
        lambda angle: 0.1 < abs(angle) < 1.5,
        lambda angle: 1.2e-7 < abs(angle) < 1.2e-4,
        lambda angle: 0 < abs(angle) < 2.2e-308,
        lambda angle: 1.4e-45 < abs(angle) < 1.1e-38,
        lambda angle: 0 < abs(abs(angle) - math.pi) <= 3 * math.ulp(math.pi),
        lambda angle: abs(angle) > 1e9,
    ],
    ids=["ordinary", "above eps", "subnormal", "subnormal in single", "near pi", "large"],
)
def test_angles_reach_each_kind(condition):
    assert exists(qst.angles(), condition)


def test_angles_gates_and_circuits_shrink():
    assert find(qst.angles(), lambda angle: angle >= 1, settings=SEARCH) == 1
    assert find(qst.gates(), lambda gate: len(gate.wires) == 2) == qn.Gate("cx", (0, 1))
    deep = qst.circuits(max_depth=100_000, kinds=["germ"])
    (repeat,) = find(deep, lambda circuit: circuit.size >= 5000, settings=SEARCH).operations
    assert repeat.operations == (qn.Gate("x", (0,)),)
    assert repeat.times < 5500


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_shrinks_to_a_few_gates(kind):
    def entangles(circuit):
        return any(len(gate.wires) == 2 for gate in circuit.gates())

    smallest = find(qst.circuits(kinds=[kind], max_depth=200), entangles, settings=SEARCH)
    assert smallest.qubits == 2
    assert smallest.size <= 4


@pytest.mark.filterwarnings("ignore:Generating overly large repr")
@pytest.mark.parametrize(("kind", "depth"), [("germ", 100_000), ("qft", 100_000), ("random", 5000)])
def test_max_depth_is_reached(kind, depth):
    strategy = qst.circuits(max_depth=depth, kinds=[kind], qubits=1)
    assert exists(strategy, lambda circuit: circuit.size == depth)


@given(st.data(), st.sets(st.sampled_from(list(GATES)), min_size=1, max_size=6), st.integers(1, 30))
def test_circuits_keep_to_their_gates_width_and_depth(data, names, depth):
    circuit = data.draw(qst.circuits(qubits=5, gates=names, max_depth=depth))
    assert circuit.qubits == 5
    assert 1 <= circuit.size <= depth
    assert {gate.name for gate, _ in written(circuit.operations)} <= names


@settings(max_examples=150)
@given(qst.circuits())
def test_default_circuits_keep_their_budget_sharp(circuit):
    assert qn.budget(circuit, "complex64", target="tpu") < 0.01


@given(qst.circuits(kinds=["mirror"], max_depth=60))
def test_a_mirror_circuit_returns_to_the_start(circuit):
    assert abs(qn.oracle.state(circuit)[0] - 1) < 1e-14


@given(qst.circuits(kinds=["qft"], qubits=3, max_depth=10))
def test_a_qft_circuit_is_the_fourier_transform(circuit):
    start = sum(4 >> gate.wires[0] for gate in circuit.gates() if gate.name == "x")
    expected = np.fft.ifft(np.eye(8)[start], norm="ortho")
    np.testing.assert_allclose(qn.oracle.state(circuit), expected, rtol=0, atol=1e-15)


@settings(max_examples=100)
@given(st.data(), st.integers(1, 3))
def test_states_unitaries_and_density_matrices_are_valid(data, qubits):
    state, unitary = data.draw(qst.states(qubits)), data.draw(qst.unitaries(qubits))
    density = data.draw(qst.density_matrices(qubits))
    assert state.shape == (2**qubits,)
    assert abs(np.linalg.norm(state) - 1) < 1e-15
    np.testing.assert_allclose(unitary @ unitary.conj().T, np.eye(2**qubits), rtol=0, atol=4e-15)
    assert np.array_equal(density, density.conj().T)
    assert abs(np.trace(density) - 1) < 4e-15
    assert np.linalg.eigvalsh(density).min() > -1e-15
    assert data.draw(qst.states(qubits, dtype="complex64")).dtype == np.complex64


@pytest.mark.parametrize(
    "condition",
    [
        lambda values: values[-1] > 1 - 1e-15,
        lambda values: 1e-12 < 1 - values[-1] < 1e-6,
        lambda values: values[1] < 1e-15 and values[2] > 0.01,
        lambda values: values[0] > 0.2499999,
    ],
    ids=["pure", "nearly pure", "rank 2", "equal eigenvalues"],
)
def test_density_matrices_reach_the_hard_spectra(condition):
    assert exists(qst.density_matrices(2), lambda matrix: condition(np.linalg.eigvalsh(matrix)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qst.circuits(gates=["cnot"]), "unknown gate 'cnot'"),
        (lambda: qst.circuits(gates=[]), "at least one"),
        (lambda: qst.circuits(gates=["ccx"], qubits=2), "needs 3 qubits"),
        (lambda: qst.circuits(gates=["x"], kinds=["qft"]), "no qft circuit"),
        (lambda: qst.circuits(qubits=10_001), "10,000 qubits"),
        (lambda: qst.circuits(max_depth=0), "max_depth"),
        (lambda: qst.angles(kinds=["huge"]), "unknown kind of angle"),
        (lambda: qst.unitaries(11), "limit"),
    ],
)
def test_bad_arguments_are_refused_at_once(make, message):
    with pytest.raises(qn.Error, match=message):
        make()
