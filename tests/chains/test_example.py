import runpy

import numpy as np
import pytest


@pytest.fixture(scope="module")
def example(root):
    return runpy.run_path(str(root / "examples" / "fit_gates.py"))


def test_the_tilt_and_the_over_rotation_are_fitted_back(example):
    # Shot noise at 1,000 shots and 512 repeats is about 1e-5.
    found = example["calibrate"](theta=-0.015, epsilon=0.02)
    assert found == pytest.approx([-0.015, 0.02], abs=1e-4)


def test_a_gate_set_fits_published_counts_to_their_shot_noise(example, shared):
    # For 450 sequences and 31 free parameters, χ² for each is 0.93 ± 0.06.
    assert 0.75 < example["tomography"](shared / "data/gst/pygsti0.9.7.dataset.txt") < 1.15


@pytest.mark.parametrize(
    ("label", "unitary"),
    [
        ("[]", np.eye(4)),
        ("Gcnot:Q1:Q0", np.eye(4)[[0, 3, 2, 1]]),
        ("Gcphase:Q0:Q1", np.diag([1, 1, 1, -1])),
        ("Gix", np.kron(np.eye(2), [[1, -1j], [-1j, 1]]) / 2**0.5),
        ("[Gxpi:Q0Gympi2:Q1]", np.kron([[0, -1j], [-1j, 0]], [[1, 1], [-1, 1]]) / 2**0.5),
    ],
)
def test_the_labels_of_two_qubits_are_understood(example, label, unitary):
    np.testing.assert_allclose(example["ideal"](label, ["Q0", "Q1"]), unitary, atol=1e-15)
