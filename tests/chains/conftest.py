import jax
import mpmath
import numpy as np
import pytest

from qnumcheck.circuits.repeat import expanded


@pytest.fixture(scope="session")
def unitaries():
    """Seeded unitary gates for these labels; orthogonal ones for a real dtype."""

    def make(labels, size=2, dtype=np.complex64):
        real, imaginary = np.random.default_rng(size).standard_normal((2, len(labels), size, size))
        matrices = real + 1j * imaginary if np.dtype(dtype).kind == "c" else real
        return dict(zip(labels, np.linalg.qr(matrices)[0].astype(dtype), strict=True))

    return make


@pytest.fixture(scope="session")
def loop():
    """What each chain makes of a vector, one gate at a time, in the arithmetic of the arrays."""

    def run(chains, gates, v):
        results = []
        for chain in chains:
            results.append(v)
            for label in expanded(chain):
                results[-1] = gates[label] @ results[-1]
        return np.array(results)

    return run


@pytest.fixture(scope="session")
def mpmath_loop(loop):
    """The same with 100 digits, sharing no code with the planner or the oracle."""

    def run(chains, gates, v):
        def lift(array):
            return np.frompyfunc(mpmath.mpc, 1, 1)(np.asarray(array, complex))

        with mpmath.workdps(100):
            return loop(chains, {label: lift(gate) for label, gate in gates.items()}, lift(v))

    return run


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["pygsti0.9.6.dataset.txt", "pygsti0.9.7.dataset.txt", "rpe_test_ds.txt"])
def gst_file(shared, request):
    return shared / "data" / "gst" / request.param
