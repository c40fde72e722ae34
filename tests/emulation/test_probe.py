import json
from dataclasses import replace

import pytest

import qnumcheck as qn
from qnumcheck.cli import main
from qnumcheck.emulation.probe import FunctionReading, Probe, ProductReading, probe
from qnumcheck.report.probe import show
from qnumcheck.report.terminal import console


@pytest.mark.slow
@pytest.mark.parametrize("target", ["gpu", "tpu-v5e", "tpu-v5p", "tpu-v6e", "tpu-7x"])
def test_it_names_each_emulated_target_from_measurements_alone(target, monkeypatch):
    if target not in ("gpu", "tpu-v5e"):  # All TPUs multiply alike, and that compiles slowly.
        monkeypatch.setattr("qnumcheck.emulation.probe._SIZES", [(8, 8, 8)])
    with qn.emulate(target):
        result = probe()
    assert replace(result, emulation=None).closest.name == target
    assert all(reading.fits(result.closest) for reading in result.products + result.functions)
    assert f"emulated {target}" in str(result)


def test_the_command_measures_the_cpu_and_saves_json(tmp_path, capsys):
    assert main(["probe", "--json", str(tmp_path / "cpu.json")]) == 0
    printed = capsys.readouterr().out
    assert "Closest model: cpu" in printed
    assert "emulated" not in printed
    assert "Subnormal results: flushed to zero" in printed
    saved = json.loads((tmp_path / "cpu.json").read_text())
    assert (saved["version"], saved["closest"], saved["emulation"]) == (1, "cpu", None)
    assert all(21 < product["bits"] < 27 for product in saved["products"])
    (sqrt,) = (each["ulps"] for each in saved["functions"] if each["function"] == "sqrt")
    assert 0.49 < sqrt <= 0.5  # IEEE 754 has it correctly rounded.


@pytest.mark.parametrize(("keeps", "name"), [(False, "cpu"), (True, "gpu-float32")])
def test_subnormals_tell_a_cpu_from_a_gpu_without_tf32(keeps, name):
    product = ProductReading("float32", (128, 128, 128), "default", 2**-23)
    function = FunctionReading("sin", "default", 1.4)
    assert Probe("a chip", "1.0", None, (product,), (function,), keeps).closest.name == name


def test_readings_that_no_model_accounts_for_are_marked(capsys):
    product = ProductReading("float32", (64, 64, 1), "default", 2**-8)
    function = FunctionReading("sin", "default", 100)
    show(Probe("a chip", "1.0", None, (product,), (function,), True), console())
    printed = capsys.readouterr().out
    assert "8.0 (float32) differs" in printed
    assert "100.00 differs" in printed


def test_the_command_takes_a_target_and_reports_a_file_it_cannot_write(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("qnumcheck.emulation.probe._SIZES", [(8, 8, 8)])
    words = ["probe", "--target", "gpu", "--format", "json", "--json", str(tmp_path / "no/x.json")]
    assert main(words) == 2
    printed = capsys.readouterr()
    assert json.loads(printed.out)["emulation"] == "gpu"
    assert "cannot write" in printed.err
