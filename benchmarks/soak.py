"""Look for a false alarm: honest simulators on many generated circuits, too many for CI.

python benchmarks/soak.py [CIRCUITS]
"""

import sys
from pathlib import Path

import qnumcheck as qn

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "reference"))
import numpy_simulator

BATCH = 1000
SETTINGS = {
    "jax, complex64": ("jax", {"dtype": "complex64"}),
    "jax, complex128": ("jax", {"dtype": "complex128"}),
    "NumPy, complex64": (numpy_simulator.run, {"dtype": "complex64"}),
    "NumPy, complex128": (numpy_simulator.run, {"dtype": "complex128"}),
    "jax, emulated tpu-v5e at highest": ("jax", {"target": "tpu-v5e", "precision": "highest"}),
}


def main(circuits: int) -> int:
    for name, (simulator, options) in SETTINGS.items():
        count, worst, seed = 0, 0.0, 0
        while count < circuits:
            result = qn.verify(simulator, examples=BATCH, seed=seed, **options)
            if not result:
                print(result)
                return 1
            count, worst, seed = count + result.examples, max(worst, result.worst.ratio), seed + 1
        print(
            f"{name}: {count:,} circuits passed; the worst used {worst:.0%} of its budget",
            flush=True,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000))
