"""How long the atlas takes, as a share of its allowance: a minute if quick, else ten.

The allowances are for two cores. CPU time is reported as well, since a busy machine hardly
changes it. The full atlas is timed only where QNUMCHECK_FULL_ATLAS is set.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from ratios import Ratio

CORES = 2


def measure() -> Iterator[Ratio]:
    yield from timed("quick atlas", 60, "--quick")
    if os.environ.get("QNUMCHECK_FULL_ATLAS"):
        yield from timed("full atlas", 600)


def timed(name: str, allowance: int, *options: str) -> Iterator[Ratio]:
    before = os.times()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qnumcheck", "atlas", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    _, _, user, system, wall = (b - a for a, b in zip(before, os.times(), strict=True))
    yield Ratio(
        f"{name}: time / {allowance} s", wall / allowance, at_most=1, detail=f"{wall:.0f} s"
    )
    yield Ratio(
        f"{name}: CPU time / ({CORES} cores × {allowance} s)",
        (user + system) / (CORES * allowance),
        at_most=1,
        detail=f"{user + system:.0f} s",
    )
