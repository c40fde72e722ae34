"""The linter on PennyLane, cold and after one edit, and at ten times the size."""

import ast
import importlib.util
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ratios import Ratio, Usage, growth

_RETURN = re.compile(rb"(?m)^ +return (?!not |lambda)(?=\w)")
_GAP = re.compile(rb"\n\n\n(?=def |class |@)")
_FUNCTION = """
def step_{0}(rho, theta, p):
    values = np.linalg.eigvalsh(rho)
    return np.sqrt(values[values > 1e-12]).sum() + (1 - np.cos(theta * {0})) / p
"""
_FILES_EDITED = 7


def _at_random(pattern: re.Pattern[bytes], new: bytes) -> Callable[[bytes], bytes]:
    """Return an edit that inserts some code after one match of a pattern, chosen with a seed."""

    def edit(code: bytes) -> bytes:
        end = random.Random(len(code)).choice(list(pattern.finditer(code))).end()
        return code[:end] + new + code[end:]

    return edit


_EDITS = {
    "an edit in a function": _at_random(_RETURN, b"1 * "),
    "a new function": _at_random(_GAP, _FUNCTION.format(1).encode()),
    "a new import and constant": _at_random(_GAP, b"from cmath import tau\nHALF_TAU = tau / 2\n"),
}


def _lint(path: Path, cache: Path) -> Usage:
    return _python(cache, "-m", "qnumcheck", "lint", str(path))


def _import_libcst(cache: Path) -> Usage:
    return _python(cache, "-c", "import libcst")


def _python(cache: Path, *words: str) -> Usage:
    """Run Python, and return the CPU time of all its processes and the peak of the largest."""
    command = [sys.executable, *words]
    environment = {**os.environ, "QNUMCHECK_CACHE_DIR": str(cache)}
    # Both sides run from bytecode, as an installed package does.
    environment["PYTHONPYCACHEPREFIX"] = str(cache.with_name("bytecode"))
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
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


def _warm(project: Path, cache: Path) -> Iterator[Ratio]:
    """Edit files of evenly spread sizes in turn, and lint the whole project each time."""
    codes = {file: file.read_bytes() for file in project.rglob("*.py")}
    having = (file for file, code in codes.items() if _RETURN.search(code) and _GAP.search(code))
    files = sorted(having, key=lambda file: (len(codes[file]), file))
    step = len(files) // _FILES_EDITED
    for offset, (label, edit) in enumerate(_EDITS.items()):
        ratios = []
        for file in files[step // 2 + offset :: step]:
            file.write_bytes(edit(codes[file]))
            ratios.append(_lint(project, cache).seconds / _import_libcst(cache).seconds)
        yield Ratio(
            f"lint PennyLane after {label} / import libcst (median)",
            statistics.median(ratios),
            at_most=3,
            detail="by the file's size: " + ", ".join(f"{ratio:.1f}" for ratio in ratios),
        )
    program = (
        "import sys; from qnumcheck.cli import main; main(['lint', sys.argv[1]]);"
        " sys.exit(2 * ('libcst' in sys.modules))"
    )
    unchanged = _python(cache, "-c", program, str(project))
    yield Ratio(
        "lint PennyLane unchanged, which imports no libcst / import libcst (CPU time)",
        unchanged.seconds / _import_libcst(cache).seconds,
        at_most=3,
    )


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cache = scratch / "cache"
        spec = importlib.util.find_spec("pennylane")
        if spec is None or spec.origin is None:
            sys.exit("this benchmark reads the installed PennyLane")
        pennylane = scratch / "pennylane"
        others = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(Path(spec.origin).parent, pennylane, ignore=others)
        _lint(_generated(scratch / "first", 1, 1), cache)  # This writes the bytecode.
        # The baseline is taken before and after, since a machine's speed drifts.
        before, cold = _parse_and_walk(pennylane), _lint(pennylane, cache)
        baseline = (before + _parse_and_walk(pennylane)) / 2
        yield Ratio(
            "lint PennyLane, cold cache / ast.parse + ast.walk (CPU time)",
            cold.seconds / baseline,
            at_most=10,
            detail=f"{cold.seconds:.1f} s / {baseline:.1f} s, {cold.memory >> 20} MB",
        )
        yield from _warm(pennylane, cache)

        usual = _lint(_generated(scratch / "usual", 1, 200), cache)
        for label, files, functions in (("files", 10, 200), ("functions in a file", 1, 2000)):
            large = _lint(_generated(scratch / str(files), files, functions), cache)
            yield from growth(f"10 times the {label}", usual, large, 12, 12)
