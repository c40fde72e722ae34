"""Look for a false alarm: honest simulators on many generated circuits, too many for CI.

Each run is a default ``verify`` with a new seed. An inconclusive one is a false alarm too.

python benchmarks/soak.py [CIRCUITS [SIMULATOR...]]
"""

import sys
from pathlib import Path

import qnumcheck as qn

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "reference"))
import numpy_simulator

SETTINGS = {
    "jax, complex64": ("jax", {"dtype": "complex64"}),
    "jax, complex128": ("jax", {"dtype": "complex128"}),
    "NumPy, complex64": (numpy_simulator.run, {"dtype": "complex64"}),
    "NumPy, complex128": (numpy_simulator.run, {"dtype": "complex128"}),
    "jax, emulated tpu-v5e at highest": ("jax", {"target": "tpu-v5e", "precision": "highest"}),
    **{
        f"{name}, {dtype}": (name, {"dtype": dtype})
        for name in ("pennylane", "lightning", "cirq", "aer")
        for dtype in ("complex64", "complex128")
    },
}


def main(circuits: int, chosen: list[str]) -> int:
    alarms = 0
    for index, (name, (simulator, options)) in enumerate(SETTINGS.items()):
        if chosen and name.partition(",")[0] not in chosen:
            continue
        count, worst, seed = 0, 0.0, index * circuits
        while count < circuits:
            result = qn.verify(simulator, seed=seed, **options)
            if not result:
                alarms += 1
                print(result, flush=True)
            count, worst, seed = count + result.examples, max(worst, result.ratio), seed + 1
        print(f"{name}: {count:,} circuits; the worst used {worst:.0%} of its budget", flush=True)
    print(f"{alarms} false alarms")
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 400, sys.argv[2:]))
