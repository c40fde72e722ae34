import json
from pathlib import Path

import numpy as np
import pytest

from qnumcheck.cli import main

MODEL = 'import jax.numpy as jnp\n\nprint("loaded")\n\n\ndef f(t):\n    return jnp.exp(t) - 1\n'


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("model.py").write_text(MODEL)


def check(*words):
    return main(["check", "model.py:f", *words])


def test_only_fix_writes(capsys):
    assert check("-1e-9", "--diff") == 1
    assert capsys.readouterr().out.startswith("--- a/model.py\n")
    assert Path("model.py").read_text() == MODEL
    assert check("-1e-9", "--fix") == 0
    assert Path("model.py").read_text() == MODEL.replace("exp(t) - 1", "expm1(t)")
    assert check("-1e-9") == 0


def test_json_names_the_line(capsys):
    np.save("t.npy", np.float32([1e-9, 2e-9]))
    assert check("t.npy", "--format", "json") == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["verdict"], report["blame"][0]["line"]) == ("unstable", 7)


def test_lists_gradients_and_saved_results():
    np.save("wrong.npy", np.float32(1.8))
    assert check("[1.0, 2.0]", "--gradient") == 0
    assert check("1.0", "--result", "wrong.npy") == 1
    np.savez("right.npz", np.float32(np.e - 1))
    assert check("1.0", "--result", "right.npz") == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pi"], "neither a Python literal"),
        (["absent.npy"], "absent.npy: cannot be read"),
        (["1.0", "--result", "model.py"], "no whole .npy or .npz file"),
        (["1.0", "--result", "x.npy", "--fix"], "cannot be combined"),
    ],
)
def test_bad_input_is_named(capsys, words, message):
    assert check(*words) == 2
    assert message in capsys.readouterr().err
