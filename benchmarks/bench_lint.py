"""The linter against ``ast`` on PennyLane, with a warm cache, and at ten times the size."""

import ast
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ratios import Ratio, Usage, growth

_FUNCTION = """
def step_{0}(rho, theta, p):
    values = np.linalg.eigvalsh(rho)
    return np.sqrt(values[values > 1e-12]).sum() + (1 - np.cos(theta * {0})) / p
"""


def _lint(path: Path, cache: Path) -> Usage:
    """Run the command, and return the CPU time of all its processes and the peak of the largest."""
    command = [sys.executable, "-m", "qnumcheck", "lint", str(path)]
    environment = {**os.environ, "QNUMCHECK_CACHE_DIR": str(cache)}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise subprocess.CalledProcessError(process.returncode, command)
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)


def _parse_and_walk(folder: Path) -> float:
    start = time.process_time()
    for file in folder.rglob("*.py"):
        for _ in ast.walk(ast.parse(file.read_bytes())):
            pass
    return time.process_time() - start


def _generated(folder: Path, files: int, functions: int) -> Path:
    folder.mkdir()
    for number in range(files):
        body = "".join(_FUNCTION.format(number + index) for index in range(functions))
        (folder / f"module_{number}.py").write_text(f"import numpy as np\n{body}")
    return folder


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cache = scratch / "cache"
        spec = importlib.util.find_spec("pennylane")
        if spec is None or spec.origin is None:
            sys.exit("this benchmark reads the installed PennyLane")
        pennylane = Path(spec.origin).parent
        # They take turns, and the best of each counts, since a machine's speed drifts.
        rounds = [(_parse_and_walk(pennylane), _lint(pennylane, cache / run)) for run in "abc"]
        baseline = min(seconds for seconds, _ in rounds)
        cold = min((used for _, used in rounds), key=lambda used: used.seconds)
        warm = _lint(pennylane, cache / "a")
        yield Ratio(
            "lint PennyLane, cold cache / ast.parse + ast.walk (CPU time)",
            cold.seconds / baseline,
            at_most=8,
            detail=f"{cold.seconds:.1f} s / {baseline:.1f} s; the aim is 3",
        )
        yield Ratio(
            "lint PennyLane, cold cache / warm cache (CPU time)",
            cold.seconds / warm.seconds,
            at_least=5,
            detail=f"{warm.seconds:.1f} s warm",
        )

        usual = _lint(_generated(scratch / "usual", 1, 200), cache)
        for label, files, functions in (("files", 10, 200), ("functions in a file", 1, 2000)):
            large = _lint(_generated(scratch / str(files), files, functions), cache)
            yield from growth(f"10 times the {label}", usual, large, 12, 12)
