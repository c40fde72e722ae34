#!/usr/bin/env python3
"""Set up a private environment, then show qnumcheck at work or run its tests.

    python3 run.py demo              the README's questions, each asked and answered
    python3 run.py test [OPTION...]  the tests; options go to pytest
    python3 run.py bench [NAME...]   the benchmarks, each ratio beside its goal
    python3 run.py COMMAND [...]     any qnumcheck command, such as: verify --target gpu

The environment is .venv beside this file, or the folder that QNUMCHECK_VENV names.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# Each question, and its commands with the exit statuses that they should have.
DEMO = {
    "Which line of my function loses its digits?": {"python examples/first_look.py": 0},
    "Is mixed precision safe for my circuit?": {
        "qnumcheck advise examples/ansatz.qasm --atol 1e-3": 0
    },
    "Why do my TPU and CPU differ?": {
        "qnumcheck verify --target tpu-v5e": 1,
        "qnumcheck verify --target tpu-v5e --precision highest": 0,
    },
    "Will my library's tests survive a TPU?": {
        "pytest examples/downstream -k loss -q --tb=no --qnum-target=tpu-v5e --qnum-triage": 1
    },
    "How do I multiply thousands of ragged chains of gates?": {"python examples/fit_gates.py": 0},
}


def environment(extras: str) -> str:
    """Install the project with some extras, unless that is done, and return its Python."""
    folder = Path(os.environ.get("QNUMCHECK_VENV") or ROOT / ".venv").resolve()
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = (ROOT / "pyproject.toml").read_bytes() + f"{ROOT}{extras}".encode()
    stamp = folder / f"installed-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not stamp.exists():
        print(
            f"Installing into {folder}; this takes a few minutes, once.",
            file=sys.stderr,
            flush=True,
        )
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        if subprocess.call([python, "-m", "pip", "install", "-q", "-e", f".{extras}"], cwd=ROOT):
            sys.exit("The installation failed; pip's message is above.")
        stamp.touch()
    return str(python)


def demo() -> int:
    python = environment("")
    for question, commands in DEMO.items():
        print(f"\n# {question}")
        for command, expected in commands.items():
            print(f"\n$ {command}", flush=True)
            words = f"-m {command}".removeprefix("-m python").split()
            if (status := subprocess.call([python, *words], cwd=ROOT)) != expected:
                print(f"Its status should have been {expected}, not {status}.", file=sys.stderr)
                return status or 1
    return 0


def main(words: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("qnumcheck needs Python 3.11 or later.")
    if not words or words[0] in ("-h", "--help"):
        print(__doc__)
        return 0
    command, *rest = words
    if command == "demo":
        return demo()
    if command == "test":
        spread = ["-n", "auto", "--dist", "worksteal"]
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # Each core has a worker already.
        return subprocess.call([environment("[dev]"), "-m", "pytest", *spread, *rest], cwd=ROOT)
    if command == "bench":
        return subprocess.call([environment("[dev]"), "benchmarks/run.py", *rest], cwd=ROOT)
    return subprocess.call([environment(""), "-m", "qnumcheck", *words])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
