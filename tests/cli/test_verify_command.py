import json
import os
import signal
import subprocess
import sys

import pytest

from qnumcheck.cli import COMMANDS, main

BELL = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\nh q[0];\ncx q[0], q[1];\n'
QUICK = ["verify", "--gates", "h,ry", "cx", "--qubits", "2-3", "--examples", "16", "--seed", "1"]
COMMAND = [sys.executable, "-m", "qnumcheck"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "bell.qasm").write_text(BELL)
    return tmp_path


def test_a_pass_shows_error_and_budget_for_each_kind(capsys):
    assert main(QUICK) == 0
    output = capsys.readouterr().out
    for word in ("budget", "random", "germ", "mirror", "tiny", "ansatz", "passed: 16 circuits"):
        assert word in output


def test_a_tpu_fails_and_its_cure_works(capsys):
    assert main([*QUICK, "--target", "tpu-v5e"]) == 1
    assert "qn.Circuit(2, [qn.Gate(" in capsys.readouterr().out
    assert main([*QUICK, "--target", "tpu-v5e", "--precision", "highest"]) == 0


def test_a_users_simulator_is_loaded_from_its_file(root, folder):
    assert main([*QUICK, "--simulator", f"{root / 'examples' / 'my_sim.py'}:run"]) == 0


def test_json_is_strict_and_alone_on_standard_output(folder, capsys):
    (folder / "noisy.py").write_text(
        "def run(c):\n    print('hi')\n    return [float('nan')] * 4\n"
    )
    assert main(["verify", "bell.qasm", "--simulator", "noisy:run", "--format", "json"]) == 1
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    (entry,) = report["results"]
    assert (report["ok"], report["version"]) == (False, 1)
    expected = {"name": "bell.qasm", "status": "failed", "qubits": 2, "gates": 2, "error": None}
    assert expected.items() <= entry.items()


def test_a_quantity_is_chosen_by_flags(folder, capsys):
    flags = ["--quantity", "density-matrix", "--wires", "1", "--dtype", "complex128"]
    assert main(["verify", "bell.qasm", *flags]) == 0
    assert "density matrix, complex128" in capsys.readouterr().out


def test_a_files_name_stays_text(folder, capsys):
    name = "[red]\x1b[2J.qasm"
    (folder / name).write_text(BELL)
    assert main(["verify", name]) == 0
    assert r"[red]\x1b[2J.qasm" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bell.qasm", "bad.qasm"], "bad.qasm:6: unknown gate 'cnot'"),
        (["absent.qasm"], "absent.qasm: cannot be read"),
        (["bell.qasm", "--max-work", "4"], "bell.qasm: 2 gates"),
        (["bell.qasm", "--qubits", "3"], "--qubits shapes generated circuits"),
        (["--simulator", "broken.py:run"], "cannot load broken.py: SyntaxError"),
    ],
)
def test_bad_input_is_one_message_and_status_2(folder, capsys, arguments, message):
    (folder / "bad.qasm").write_text(BELL + "cnot q[0], q[1];\n")
    (folder / "broken.py").write_text("def run(:\n")
    assert main(["verify", *arguments]) == 2
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "qnumcheck", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "qnumcheck.cli" in loaded
    assert not loaded & {"jax", "numpy", "hypothesis", "libcst", "mpmath", "matplotlib"}


def test_running_out_of_memory_is_no_verdict(folder, monkeypatch, capsys):
    monkeypatch.setattr("qnumcheck.oracle.answers.answer", lambda *_, **options: bytearray(10**18))
    assert main(["verify", "bell.qasm"]) == 2
    assert "out of memory" in capsys.readouterr().err


def test_a_closed_pipe_ends_cleanly(folder):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "verify", "bell.qasm"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_an_interrupt_ends_cleanly(folder):
    (folder / "slow.py").write_text(
        "import signal, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.\n"
        "def run(c, dtype):\n    print('started', flush=True)\n    time.sleep(60)\n"
    )
    with subprocess.Popen(
        [*COMMAND, "verify", "--simulator", "slow.py:run", "--examples", "1"],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "qnumcheck: interrupted\n"
    assert process.returncode == 130


def test_an_interrupt_that_python_ignores_is_repeated_and_no_file_is_left(folder):
    (folder / "deaf.py").write_text(
        "import signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "class Garbage:\n    def __del__(self):\n        raise KeyboardInterrupt\n"
        "def run(c, dtype):\n    Garbage()\n    for _ in range(10**9):\n        pass\n"
    )
    command = [*COMMAND, "verify", "--simulator", "deaf.py:run", "--examples", "1"]
    environment = {key: value for key, value in os.environ.items() if "HYPOTHESIS" not in key}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (130, "qnumcheck: interrupted\n")
    assert not (folder / ".hypothesis").exists()
