"""What ``--qnum-triage`` costs, against plain runs of the same tests under the target."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ratios import Ratio

CANDIDATES = 30
SUITE = """
import jax.numpy as jnp, library
def test_passes():
    assert library.products(jnp.eye(2), jnp.eye(2))[0, 0] == 1
def test_fails():
    assert library.products(jnp.eye(2), jnp.eye(2) * (1 + 2**-8))[0, 0] > 1 + {count} * 0.0039
"""


def cpu_time(folder: Path, *options: str) -> float:
    before = os.times()
    command = [sys.executable, "-m", "pytest", "--qnum-target=tpu-v5e", *options]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def measure() -> Iterator[Ratio]:
    for lossy in ([11], [7, 22], [4, 13, 25]):
        with TemporaryDirectory() as name:
            folder = Path(name)
            # A product is exact unless it is given `step`.
            rows = [
                f"    total = total * (one @ {'step' if n in lossy else 'one'})"
                for n in range(CANDIDATES)
            ]
            source = ["def products(one, step):", "    total = one", *rows, "    return total"]
            (folder / "library.py").write_text("\n".join(source))
            (folder / "test_it.py").write_text(SUITE.format(count=len(lossy)))
            if len(lossy) == 1:
                runs = [
                    [cpu_time(folder, "-k", "passes", *x) for x in ([], ["--qnum-triage"])]
                    for _ in range(2)
                ]
                plain, triaged = map(min, zip(*runs, strict=True))
                yield Ratio("no failure, triage ÷ a plain run", triaged / plain, at_most=1.1)
            plain = cpu_time(folder, "-k", "fails")
            triaged = cpu_time(folder, "-k", "fails", "--qnum-triage", "--qnum-report=r.json")
            found = [
                line["line"] - 3 for line in json.loads((folder / "r.json").read_text())["lines"]
            ]
            if found != lossy:
                raise AssertionError(f"triage found the products {found}, and not {lossy}")
            title = f"{len(lossy)} of {CANDIDATES} lines at fault, reruns' CPU time ÷ a plain run"
            yield Ratio(title, triaged / plain - 1, at_most=15)
