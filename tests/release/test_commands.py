"""The commands of the release: their flags, exit statuses and JSON."""

import json
import re
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest

COMMANDS = ("verify", "lint", "explain", "run", "probe", "advise", "atlas")
SIMULATORS = """
import numpy as np
import qnumcheck as qn

def right(circuit, dtype):
    return np.asarray(qn.oracle.state(circuit)).astype(dtype)

def turned(circuit):
    return 1j * right(circuit, "complex64")

def broken(circuit):
    raise RuntimeError("broken")

def interrupted(circuit):
    raise KeyboardInterrupt
"""


@pytest.fixture(autouse=True)
def _files(command):
    Path("mine.py").write_text(SIMULATORS)
    Path("rx.qasm").write_text('OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[1];\nrx(0.3) q[0];\n')


def document(result, status):
    assert result[0] == status
    parsed = json.loads(result[1])
    assert parsed["version"] == 1
    return parsed


def test_every_flag_and_choice_is_offered(command, assert_kept):
    facts = []
    for name in ("", *COMMANDS):
        status, text = command(f"{name} --help")
        assert status == 0
        # From Python 3.13, argparse prints "-o FILE, --output FILE" as "-o, --output FILE".
        text = re.sub(r"(?m)^  (-\w), (--[\w-]+)( [A-Z]\S*)", r"  \1\3, \2\3", text)
        pattern = r"(?:^  |, )(--?[a-z][\w-]*)(?: (\{.*?\}|\[?[A-Z]))?"
        for flag, value in re.findall(pattern, text, re.MULTILINE):
            choices = value[1:-1].split(",") if value.startswith("{") else []
            facts.append(f"{name} {flag}{' VALUE' if value else ''}".strip())
            facts += [f"{name} {flag} {choice}" for choice in choices]
    assert_kept("flags", facts)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("--version", 0),
        ("", 2),
        *((f"{name} --no-such-flag", 2) for name in COMMANDS),
        ("verify rx.qasm --simulator mine.py:turned --up-to-phase --bit-order little", 0),
        ("verify rx.qasm --simulator mine.py:turned --atol 1.5 --max-work 1e11", 0),
        ("verify rx.qasm --quantity expectation --observable 0.5*Z --dtype complex128", 0),
        ("verify rx.qasm --quantity probabilities --wires 0 --target gpu --precision highest", 0),
        ("verify rx.qasm --simulator mine.py:interrupted", 130),
        ("verify absent.qasm", 2),
        ("advise rx.qasm", 2),
        ("advise absent.qasm --atol 1e-3", 2),
        ("explain QNC601", 0),
        ("explain exp-minus-one", 0),
        ("explain QNC000", 2),
        ("lint mine.py", 0),
        ("lint absent.py", 2),
        ("probe --target abacus", 2),
        ("run --target abacus mine.py", 2),
        ("atlas --quick -o nowhere/atlas.html", 2),
    ],
)
def test_exit_statuses(command, line, status):
    assert command(line)[0] == status


@pytest.mark.parametrize("script", [["leave.py"], ["-m", "leave"]])
def test_run_ends_with_the_status_of_the_script(script):
    Path("leave.py").write_text("import sys\nsys.exit(int(sys.argv[2]))\n")
    words = [sys.executable, "-m", "qnumcheck", "run", "--target", "tpu", *script, "--status", "7"]
    assert subprocess.run(words, capture_output=True).returncode == 7


def test_the_command_is_installed():
    (script,) = entry_points(group="console_scripts", name="qnumcheck")
    assert callable(script.load())


def test_the_json_of_verify(command, assert_keys_kept):
    start = "verify --format json --simulator mine.py"
    generated = "--examples 4 --seed 0 --gates h,rx --qubits 1-2 --max-depth 3 --precision highest"
    documents = [
        document(command(f"{start}:right {generated}"), 0),
        document(command(f"{start}:turned rx.qasm"), 1),
        document(command(f"{start}:broken rx.qasm"), 1),
    ]
    assert [each["status"] for each in documents] == ["passed", "failed", "failed"]
    assert_keys_kept("verify", *documents)


def test_the_json_of_advise(command, assert_keys_kept):
    start = "advise rx.qasm --format json"
    assert_keys_kept(
        "advise",
        document(command(f"{start} --shots 1e3 --observable Z --trainable --max-work 1e11"), 0),
        document(command(f"{start} --atol 1e-30"), 1),
    )


def test_the_json_of_probe(command, assert_keys_kept):
    printed = document(command("probe --format json --json saved.json"), 0)
    assert json.loads(Path("saved.json").read_text("utf-8")) == printed
    assert_keys_kept("probe", printed)
