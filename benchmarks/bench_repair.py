"""How many faulty formulas ``repair`` mends, and what it costs.

Hamming's formulas are read from the ``.fpcore`` files of Herbie's ``bench/hamming`` (MIT licence),
in ``../shared/data/hamming``.
"""

import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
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
_NAMES = {"atan": "arctan", "pow": "power"}
_MPMATH = SimpleNamespace(
    **{
        name: getattr(mpmath, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "power")
    },
    arctan=mpmath.atan,
    cbrt=lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
)


def measure() -> Iterator[Ratio]:
    if HAMMING.is_dir():
        yield from _hamming(HAMMING)
    else:
        print("  Hamming is skipped: the reference data is not in ../shared")
    yield from _corpus()


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _hamming(folder: Path) -> Iterator[Ratio]:
    inputs = {name: x for names, x in _BAD_INPUTS.items() for name in names.split()}
    missed, worse, costs, warm = [], [], [], []
    with TemporaryDirectory() as scratch:
        for k, (name, source) in enumerate(_functions(folder)):
            (file := Path(scratch, f"formula_{k}.py")).write_text(
                f"import jax.numpy as jnp\n\n\n{source}"
            )
            function, bad = load_function(f"{file}:formula"), inputs[name]
            exec(source, scope := {"jnp": _MPMATH})
            error = partial(_error, scope["formula"])
            first, again = (_timed(partial(qn.check, function, *bad))[1] for _ in range(2))
            repair, seconds = _timed(partial(qn.repair, function, *bad))
            costs.append(seconds / first)
            warm.append(seconds / again)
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
    yield Ratio("a repair, in first failing checks (median)", statistics.median(costs), None, 50)
    yield Ratio("a repair, in repeated failing checks (median)", statistics.median(warm), None, 50)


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


def _corpus() -> Iterator[Ratio]:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "accuracy"))
    from corpus import FAULTY, SOUND, Library

    def repeat(step: Callable[[Any], Any], times: int, start: Any) -> Any:
        return jax.lax.fori_loop(0, times, lambda _, value: step(value), start)

    library = Library(jnp, "float32", expm, jnp.asarray, repeat)

    def is_changed(case: Any) -> bool:
        arguments = map(library.const, case.inputs("float32"))
        return bool(qn.repair(partial(case.formula, library), *arguments).diff)

    missed = [name for name, case in FAULTY.items() if not is_changed(case)]
    mended = len(FAULTY) - len(missed)
    yield Ratio(
        f"corpus: faulty ones mended, of {len(FAULTY)}", mended, 30, detail=" ".join(missed)
    )
    changed = [name for name, case in SOUND.items() if is_changed(case)]
    yield Ratio(
        f"corpus: sound ones changed, of {len(SOUND)}", len(changed), None, 0, " ".join(changed)
    )
