"""Train one hybrid PennyLane and torch model in four arithmetics, and print what each costs.

    python benchmarks/mixed_precision.py [--steps N] [--seeds N] [--half bfloat16|float16]

It needs torch, which nothing else in qnumcheck does. Everything runs on the CPU.
"""

import argparse
import copy
import math
import statistics
import sys
import time
from dataclasses import dataclass

import pennylane as qml

try:
    import torch
except ModuleNotFoundError:
    sys.exit("this experiment needs torch: pip install torch")

QUBITS, LAYERS, HIDDEN, POINTS = 4, 3, 16, 128
LEARNING_RATE = 0.03
COLUMNS = {
    "Gradient error, first step": ".1e",
    "Gradient error, last step": ".1e",
    "‖ψ‖² off by": ".1e",
    "Final loss": ".2e",
    "CPU ms a step": ".0f",
}


@dataclass(frozen=True)
class Mode:
    name: str
    dtype: torch.dtype
    classical_autocast: bool = False
    quantum_autocast: bool = False


MODES = (
    Mode("float64", torch.float64),
    Mode("float32", torch.float32),
    Mode("autocast, whole model", torch.float32, True, True),
    Mode("autocast, classical layers", torch.float32, True),
)


@qml.qnode(qml.device("default.qubit", wires=QUBITS), interface="torch", diff_method="backprop")
def circuit(angles, weights):
    qml.AngleEmbedding(angles, range(QUBITS))
    qml.StronglyEntanglingLayers(weights, range(QUBITS))
    return [*(qml.expval(qml.Z(wire)) for wire in range(QUBITS)), qml.state()]


class Hybrid(torch.nn.Module):
    """A network makes four angles, a circuit turns them into four ⟨Z⟩, a layer weighs those."""

    def __init__(self, mode, half):
        super().__init__()
        self.mode, self.half_dtype = mode, half
        self.encoder = torch.nn.Sequential(
            torch.nn.Linear(2, HIDDEN), torch.nn.Tanh(), torch.nn.Linear(HIDDEN, QUBITS)
        )
        self.weights = torch.nn.Parameter(2 * math.pi * torch.rand(LAYERS, QUBITS, 3))
        self.decoder = torch.nn.Linear(QUBITS, 1)
        self.to(mode.dtype)

    def forward(self, points):
        """Return the mean squared error of a fit to sin(2x)·cos(y), and the circuit's states."""
        mode = self.mode
        points = points.to(mode.dtype)
        with torch.autocast("cpu", self.half_dtype, enabled=mode.classical_autocast):
            angles = self.encoder(points)
            with torch.autocast("cpu", self.half_dtype, enabled=mode.quantum_autocast):
                angles = angles if mode.quantum_autocast else angles.to(mode.dtype)
                *values, states = circuit(angles, self.weights)  # noqa: QNC202
            predicted = self.decoder(torch.stack(values, 1).to(mode.dtype)).squeeze(1)
        wanted = torch.sin(2 * points[:, 0]) * torch.cos(points[:, 1])
        return torch.nn.functional.mse_loss(predicted.to(mode.dtype), wanted), states.detach()

    def gradient(self):
        return torch.cat([parameter.grad.double().ravel() for parameter in self.parameters()])

    def in_float64(self, points):
        """Return the loss and the gradient that float64 gives for the present weights."""
        twin = copy.deepcopy(self).double()
        twin.mode = MODES[0]
        twin.zero_grad()
        loss, _ = twin(points)
        loss.backward()
        return loss.item(), twin.gradient()


def train(mode, half, seed, steps):
    """Return one figure for each of COLUMNS, and the dtype that PennyLane kept the state in."""
    torch.manual_seed(seed)
    points = (2 * torch.rand(POINTS, 2) - 1).double()
    model = Hybrid(mode, half)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    errors, times = [], []
    for step in range(steps):
        start = time.process_time()
        optimiser.zero_grad()
        loss, states = model(points)
        loss.backward()
        times.append(time.process_time() - start)
        if step in (0, steps - 1):
            _, exact = model.in_float64(points)
            errors.append(((model.gradient() - exact).norm() / exact.norm()).item())
        optimiser.step()
        schedule.step()
    drift = (states.abs().square().sum(1) - 1).abs().max().item()
    final_loss, _ = model.in_float64(points)
    return (errors[0], errors[-1], drift, final_loss, 1000 * statistics.median(times)), states.dtype


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--half", choices=("bfloat16", "float16"), default="bfloat16")
    arguments = parser.parse_args()
    if min(arguments.steps, arguments.seeds) < 1:
        parser.error("--steps and --seeds must be at least 1")
    torch.set_num_threads(1)
    print(f"PennyLane {qml.__version__}, torch {torch.__version__}, autocast to {arguments.half}.")
    print(f"{arguments.steps} steps of Adam; each figure is the median of {arguments.seeds} seeds.")
    print("Gradient errors are relative, against float64 at the same weights.\n")
    print(f"| Arithmetic | {' | '.join(COLUMNS)} | State |\n{'|---' * (len(COLUMNS) + 2)}|")
    half = getattr(torch, arguments.half)
    for mode in MODES:
        runs = [train(mode, half, seed, arguments.steps) for seed in range(arguments.seeds)]
        medians = map(statistics.median, zip(*(figures for figures, _ in runs), strict=True))
        cells = " | ".join(map(format, medians, COLUMNS.values()))
        print(f"| {mode.name} | {cells} | {str(runs[0][1]).removeprefix('torch.')} |", flush=True)


if __name__ == "__main__":
    main()
