import subprocess
import sys

import pytest

from qnumcheck.cli import main

SQUARE = """\
import jax.numpy as jnp
def square():
    a = (1 + 2**-8) * jnp.eye(2, dtype="float32")
    return float((a @ a)[0, 0])
"""


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path, capsys):
    """Run a script in this process, and return its status, output and report."""

    def run(source, *words, target="tpu"):
        (tmp_path / "script.py").write_bytes(source.encode())
        return main(["run", "--target", target, "script.py", *words]), *capsys.readouterr()

    return run


def in_new_process(*words):
    command = [sys.executable, "-m", "qnumcheck", "run", "--target", "tpu", *words]
    return subprocess.run(command, capture_output=True, text=True)


def test_it_lists_products_and_what_is_not_modelled(run, tmp_path, telltale):
    status, output, report = run(SQUARE + "print(square())\njnp.fft.fft(jnp.ones(4))\n")
    assert (status, output) == (0, "1.0\n")
    assert f"{tmp_path / 'script.py'}:4: float32 (2, 2) by (2, 2) in 1 bfloat16 pass" in report
    assert "jax_default_matmul_precision" in report
    assert "script.py:6: fft" in report
    assert (telltale @ telltale)[0, 0] != 1


def test_the_script_sees_its_own_arguments_name_and_folder(run, tmp_path):
    (tmp_path / "neighbour_of_script.py").write_text("word = 'found'")
    source = "\ufeffimport sys, neighbour_of_script as n\r\nprint(__name__, n.word, sys.argv)\r\n"
    before = list(sys.argv), list(sys.path), sys.modules["__main__"]
    words = ["--target", "x", "-m", "--", "-h"]
    assert run(source, *words)[1] == f"__main__ found {['script.py', *words]}\n"
    assert (sys.argv, sys.path, sys.modules["__main__"]) == before


@pytest.mark.parametrize(
    ("end", "status", "said"),
    [
        ("raise SystemExit(7)", 7, ""),
        ("raise SystemExit", 0, ""),
        ("raise SystemExit('no data')", 1, "no data"),
        ("1 / 0", 1, 'script.py", line 6, in <module>'),
        ("raise KeyboardInterrupt", 130, "interrupted"),
    ],
)
def test_the_exit_status_is_kept_and_the_report_still_comes(run, end, status, said):
    ended, _, report = run(f"{SQUARE}square()\n{end}\n")
    assert ended == status
    assert said in report
    assert "1 bfloat16 pass" in report
    assert "cli/run.py" not in report


def test_it_says_when_nothing_was_emulated(run):
    assert "Nothing was emulated" in run("import numpy; numpy.eye(2) @ numpy.eye(2)")[2]
    _, output, report = run(SQUARE + "print(square())", target="cpu")
    assert output == "1.0078277587890625\n"
    assert "Nothing was emulated for cpu" in report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "tpu", "absent.py"], "absent.py: cannot read the script"),
        (["--target", "tpu", "."], "cannot read the script"),
        (["--target", "tpu", "-m", "absent.module"], "no module named 'absent.module'"),
        (["--target", "tpu", "-m", "json.absent"], "json.absent"),
        (["--target", "tpu"], "nothing to run"),
        (["--target", "npu", "absent.py"], "The targets are cpu, gpu"),
    ],
)
def test_bad_usage_gets_a_message(words, message, capsys):
    assert main(["run", *words]) == 2
    report = capsys.readouterr().err
    assert message in report
    assert len(report.splitlines()) == 1


def test_a_module_is_emulated_in_threads_that_outlive_it(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").write_text(SQUARE)
    (tmp_path / "package/__main__.py").write_text(
        "import sys, threading, package\n"
        "def late(words):\n"
        "    threading.main_thread().join()\n"
        "    print(package.square(), words)\n"
        "threading.Thread(target=late, args=(sys.argv[1:],)).start()\n"
        "sys.exit(3)\n"
    )
    ended = in_new_process("-m", "package", "--flag")
    assert (ended.returncode, ended.stdout) == (3, "1.0 ['--flag']\n")
    assert "__init__.py:4: float32" in ended.stderr


def test_settings_made_before_importing_jax_hold_and_float64_is_refused(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os\n"
        "os.environ['JAX_ENABLE_X64'] = '1'\n"
        "import jax\n"
        "jax.config.update('jax_num_cpu_devices', 3)\n"
        "print(jax.device_count())\n"
        "jax.numpy.sin(1.0)\n"
    )
    ended = in_new_process("script.py")
    assert (ended.returncode, ended.stdout) == (2, "3\n")
    assert "script.py:6: sin in float64 cannot run on tpu-v5e" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_a_notebook_is_a_usage_error(tmp_path, capsys):
    (tmp_path / "study.ipynb").write_text("{}")
    assert main(["run", "--target", "tpu", "study.ipynb"]) == 2
    assert "is a notebook" in capsys.readouterr().err
