"""How many faulty formulas ``repair`` mends, and what it costs.

Hamming's formulas are read from the ``.fpcore`` files of Herbie's ``bench/hamming`` (MIT licence),
in ``../shared/data/hamming``.
"""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
from jax.scipy.linalg import expm
from ratios import Ratio

import qnumcheck as qn
from qnumcheck.core.loading import load_function

HAMMING = Path(__file__).resolve().parents[2] / "shared" / "data" / "hamming"
_BAD_INPUTS = {
    "quadp quad2p": (1.0, 1e4, 1.0),
    "quadm quad2m": (1.0, -1e4, 1.0),
    "2sqrt 2isqrt 2frac 2cbrt 2log logs": (3e6,),
    "3frac 2atan": (1e4,),
    "exp2 invcot cos2 tanhf sintan": (3e-4,),
    "expm1 qlog logq sqrtexp": (1e-6,),
    "expq3": (1.0, 2.0, 1e-6),
    "2nthrt": (3e6, 3.0),
    "2sin 2cos 2tan": (1.0, 1e-6),
}
_INPUTS = {name: x for names, x in _BAD_INPUTS.items() for name in names.split()}
_CORPUS = Path(__file__).resolve().parents[1] / "tests" / "accuracy" / "corpus.py"
_NAMES = {"atan": "arctan", "pow": "power"}
_MPMATH = SimpleNamespace(
    **{
        name: getattr(mpmath, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "power")
    },
    arctan=mpmath.atan,
    cbrt=lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
)


def measure() -> Iterator[Ratio]:
    jax.config.update("jax_enable_compilation_cache", False)
    with TemporaryDirectory() as scratch, chdir(scratch):
        patched: list[str] = []
        if HAMMING.is_dir():
            yield from _hamming(HAMMING, patched)
        else:
            print("  Hamming is skipped: the reference data is not in ../shared")
        yield from _corpus(patched)
        command = [sys.executable, __file__, *patched]
        failed = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True
        ).stdout.split()
    title = f"of {len(patched)} diffs: refused by git, or failing in a fresh process"
    yield Ratio(title, len(failed), None, 0, " ".join(failed))


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _applied(name: str, file: Path, diff: str) -> str:
    """Let git patch a copy of a file, in a folder of this name. If it refuses, the fault stays."""
    Path(name).mkdir()
    Path(name, file.name).write_bytes(file.read_bytes())
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=name, check=False)
    return name


def _passes(name: str) -> bool:
    """Check the patched file in a folder."""
    if name in _INPUTS:
        return qn.check(load_function(f"{name}/formula_{name}.py:formula"), *_INPUTS[name]).ok
    function, arguments = _calls(Path(name, _CORPUS.name), "FAULTY")[name]
    return qn.check(function, *arguments).ok


def _hamming(folder: Path, patched: list[str]) -> Iterator[Ratio]:
    missed, worse, costs, warm = [], [], [], []
    for k, (name, source) in enumerate(_functions(folder)):
        (file := Path(f"formula_{name}.py")).write_text(f"import jax.numpy as jnp\n\n\n{source}")
        function, bad = load_function(f"{file}:formula"), _INPUTS[name]
        exec(source, scope := {"jnp": _MPMATH})
        error = partial(_error, scope["formula"])
        jax.clear_caches()
        first, again = (_timed(partial(qn.check, function, *bad))[1] for _ in range(2))
        repair, seconds = _timed(partial(qn.repair, function, *bad))
        costs.append((seconds + first - again) / first)  # Alone, it would make that first check.
        warm.append(seconds / again)
        patched += [_applied(name, file, repair.diff)] if repair.diff else []
        if not (repair.diff and error(repair.function, np.float32(bad)[:, None])[0] < 1e-4):
            missed.append(name)
            continue
        random = np.random.default_rng(k)
        shape = (len(bad), 100)
        others = np.float32(random.choice([-1, 1], shape) * 10 ** random.uniform(-6, 6, shape))
        old, new = error(function, others), error(repair.function, others)
        if count := (new > np.maximum(4 * old, 1e-4)).sum():
            worse.append(f"{name} at {count}")
    mended = len(costs) - len(missed)
    yield Ratio(f"Hamming: mended, of {len(costs)}", mended, 20, detail=" ".join(missed))
    yield Ratio("Hamming: made worse at one of 100 inputs", len(worse), None, 0, ", ".join(worse))
    title = "a repair, in failing checks, each from nothing compiled (median)"
    yield Ratio(title, statistics.median(costs), None, 50, f"at most {max(costs):.0f}")
    title = "a repair after a check, in repeats of that check (median)"
    yield Ratio(title, statistics.median(warm), None, 50)


def _error(exact: Callable[..., Any], function: Callable[..., Any], inputs: Any) -> Any:
    """Return the relative error at each column, or 0 where float32 holds no true value."""
    errors = []
    values = np.asarray(function(*map(jnp.asarray, inputs))).tolist()
    with mpmath.workprec(300):
        for value, column in zip(values, inputs.T.tolist(), strict=True):
            true = exact(*map(mpmath.mpf, column))
            is_held = isinstance(true, mpmath.mpf) and 1e-30 < abs(true) < 1e38
            errors.append(float(abs(value / true - 1)) if is_held else 0)
    return np.nan_to_num(errors, nan=1e300, posinf=1e300)


def _functions(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield each FPCore's short name, and its formula as a function of ``jax.numpy``."""
    text = re.sub(r";.*", "", "".join(x.read_text() for x in sorted(folder.glob("*.fpcore"))))
    stack: list[list[Any]] = [[]]
    for token in re.findall(r'"[^"]*"|[()\[\]]|[^\s()\[\]]+', text):
        if token in "([":
            stack.append([])
        else:
            item = stack.pop() if token in ")]" else token
            stack[-1].append(item)
    for core in stack[0]:
        lines, body = [f"def formula({', '.join(core[1])}):"], core[-1]
        if body[0] == "let":
            lines += [f"    {name} = {_python(value)}" for name, value in body[1]]
            body = body[2]
        name = core[core.index(":name") + 1].strip('"').split()[0]
        yield name, "\n".join([*lines, f"    return {_python(body)}\n"])


def _python(form: Any) -> str:
    if isinstance(form, str):
        return form
    head, operands = form[0], [_python(x) for x in form[1:]]
    if head not in "+-*/":
        return f"jnp.{_NAMES.get(head, head)}({', '.join(operands)})"
    return f"({f' {head} '.join(operands)})" if len(operands) > 1 else f"(-{operands[0]})"


def _calls(file: Path, kind: str) -> dict[str, tuple[Callable[..., Any], list[Any]]]:
    """Return each function of a copy of the corpus, with its arguments."""

    def repeat(step: Callable[[Any], Any], times: int, start: Any) -> Any:
        return jax.lax.fori_loop(0, times, lambda _, value: step(value), start)

    make = load_function(f"{file}:Library")
    library = make(jnp, "float32", expm, jnp.asarray, repeat)
    return {
        name: (partial(case.formula, library), [*map(library.const, case.inputs("float32"))])
        for name, case in getattr(sys.modules[make.__module__], kind).items()
    }


def _corpus(patched: list[str]) -> Iterator[Ratio]:
    (file := Path(_CORPUS.name)).write_bytes(_CORPUS.read_bytes())
    faulty, sound = (
        {name: qn.repair(fn, *args).diff for name, (fn, args) in _calls(file, kind).items()}
        for kind in ("FAULTY", "SOUND")
    )
    mended = [_applied(name, file, diff) for name, diff in faulty.items() if diff]
    patched += mended
    missed = " ".join(name for name in faulty if name not in mended)
    yield Ratio(f"corpus: faulty ones mended, of {len(faulty)}", len(mended), 30, detail=missed)
    changed = [name for name, diff in sound.items() if diff]
    title = f"corpus: sound ones changed, of {len(sound)}"
    yield Ratio(title, len(changed), None, 0, " ".join(changed))


if __name__ == "__main__":  # The fresh process.
    print(*(name for name in sys.argv[1:] if not _passes(name)))
