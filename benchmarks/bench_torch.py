"""Checking a hybrid model and its gradient, against a plain training step. It needs torch."""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

from ratios import Ratio, best_time

import qnumcheck as qn

QUBITS, LAYERS, BATCH = 4, 2, 8


def hybrid() -> Any:
    import pennylane as qml
    import torch

    @qml.qnode(qml.device("default.qubit", wires=QUBITS), interface="torch")
    def circuit(inputs: Any, weights: Any) -> Any:
        qml.AngleEmbedding(inputs, range(QUBITS))
        qml.StronglyEntanglingLayers(weights, range(QUBITS))
        return [qml.expval(qml.Z(wire)) for wire in range(QUBITS)]

    torch.manual_seed(0)
    layer = qml.qnn.TorchLayer(circuit, {"weights": (LAYERS, QUBITS, 3)})
    return torch.nn.Sequential(torch.nn.Linear(3, QUBITS), layer, torch.nn.Linear(QUBITS, 1))


def measure() -> Iterator[Ratio]:
    if not find_spec("torch"):
        print("  skipped: torch is not installed")
        return
    import torch

    torch.set_num_threads(1)
    model, small, large = hybrid(), torch.randn(BATCH, 3), torch.randn(10 * BATCH, 3)
    optimiser = torch.optim.SGD(model.parameters(), 1e-3)

    def train() -> None:
        optimiser.zero_grad()
        model(small).square().mean().backward()
        optimiser.step()

    def seconds(batch: Any, repeats: int) -> float:
        def both() -> None:
            assert qn.check(model, batch).stable
            assert qn.check_gradient(model, batch).stable

        return best_time(both, repeats, time.process_time)

    step = best_time(train, 10, time.process_time)
    first, usual, wide = seconds(small, 1), seconds(small, 2), seconds(large, 2)
    name = f"check and check_gradient of a {QUBITS}-qubit model, in training steps"
    yield Ratio(name, usual / step, at_most=100, detail=f"{usual:.2f} s against {step:.3f} s")
    yield Ratio("the same, the first time in a process", first / step, detail=f"{first:.2f} s")
    yield Ratio("ten times the batch", wide / usual, at_most=10, detail=f"{wide:.2f} s")
