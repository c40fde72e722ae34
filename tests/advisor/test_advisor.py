import json
import math

import fusing_simulator
import jax
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.advisor import measure as advisor
from qnumcheck.advisor.recipes import RECIPES
from qnumcheck.cli import main
from qnumcheck.setups import DOUBLE, FLOAT16, GPU_HIGHEST, SINGLE, TPU_HIGHEST


def circuit(*gates):
    """Four qubits, as the other tests have, so that JAX compiles nothing anew."""
    return qn.Circuit(4, gates)


def rx(angle, wire=0):
    return qn.Gate("rx", (wire,), (angle,))


TURNED = circuit(rx(0.7), qn.Gate("cx", (0, 1)), rx(1.9, 1))


def rerun(given, option, atol, **quantity):
    settings = {"dtype": option.dtype, "target": option.target, "precision": option.precision}
    return qn.verify("jax", given, atol=atol, **settings, **quantity)


@pytest.mark.slow
def test_the_advice_for_every_small_qasmbench_circuit_meets_the_tolerance(shared, monkeypatch):
    # These two come after complex64 and are held to its error, so they would only add compile time.
    cheaper = {s: recipe for s, recipe in RECIPES.items() if s not in (GPU_HIGHEST, TPU_HIGHEST)}
    monkeypatch.setattr(advisor, "RECIPES", cheaper)
    advised, tried = set(), 0
    for path in sorted((shared / "data" / "qasmbench").glob("*.qasm")):
        if path.stat().st_size > 100_000:
            continue
        try:
            given = qn.load(path)
        except qn.Error:
            continue
        if given.qubits > 10:
            continue
        tried += 1
        # Idle wires change no amplitude, and two widths compile in a quarter of the time of nine.
        given = qn.Circuit(4 if given.qubits <= 4 else 10, given.operations)
        for atol in (0.1, 1e-3, 1e-9):
            best = qn.advise(given, atol=atol).best
            assert fusing_simulator.error(given, best) <= atol, (path.name, atol, best)
            advised.add(best.name)
    assert tried >= 33
    assert {"bfloat16", "float16", "TPU high", "complex64", "complex128"} <= advised


@pytest.mark.parametrize(
    ("atol", "name"),
    [
        (0.1, "bfloat16"),
        (0.01, "float16"),
        (1e-3, "TPU high"),
        (1e-5, "complex64"),
        (1e-9, "complex128"),
    ],
)
def test_a_finer_tolerance_gets_a_dearer_arithmetic(atol, name):
    advice = qn.advise(TURNED, atol=atol)
    assert advice
    assert advice.best.name == name
    assert advice.best.error * advice.margin <= atol
    assert advice.best.error == pytest.approx(
        rerun(TURNED, advice.best, atol).worst.error, abs=0, rel=1e-6
    )


def test_the_error_of_half_precision_angles_is_that_of_rounding_them():
    options = {option.name: option for option in qn.advise(circuit(rx(1.1)), atol=1).options}
    shift = abs(float(np.float16(1.1)) - 1.1)
    assert options["float16-angles"].error == pytest.approx(shift / 2, rel=1e-3)


def test_advice_for_one_accelerator_says_so_and_names_what_holds_elsewhere():
    advice = qn.advise(TURNED, atol=1e-3)
    assert advice.best.emulated
    assert advice.portable.name == "complex64"
    assert "Use TPU high (emulated)" in str(advice)
    assert "On any other device, use complex64" in str(advice)


def test_an_arithmetic_that_is_exact_by_luck_is_not_advised():
    advice = qn.advise(circuit(qn.Gate("x", (0,))), atol=1e-10)
    assert {option.error for option in advice.options} == {0}
    assert advice.options[0].verdict == "lucky"
    assert advice.best.name == "complex128"


def test_an_angle_that_overflows_is_a_miss():
    advice = qn.advise(circuit(rx(1e39)), atol=0.1)
    assert {o.error for o in advice.options[:-1]} == {math.inf}
    assert advice.best.name == "complex128"


@pytest.mark.parametrize(
    ("given", "observable", "noise"),
    [
        (circuit(rx(1.0)), "ZIII", math.sin(1.0) / 100),
        (circuit(rx(1.0)), "3*YIII + 7*IIII", 3 * math.cos(1.0) / 100),
        (circuit(rx(1.0)), "ZIII + 2*XIII", math.hypot(math.sin(1.0), 2) / 100),
        (circuit(rx(math.pi / 2)), None, math.sqrt(0.5) / 100),
        (circuit(rx(0.0)), "ZIII", 1e-4),
        (qn.Circuit(2, [qn.Gate("bit_flip", (0,), (0.1,))]), "ZI", 0.6 / 100),
    ],
)
def test_shots_give_the_standard_error_as_the_tolerance(given, observable, noise):
    advice = qn.advise(given, shots=10_000, observable=observable)
    assert advice.tolerance == pytest.approx(noise)
    assert advice.quantity == ("expectation" if observable else "probabilities")


def test_training_judges_other_angles_and_the_gradient(monkeypatch):
    # Each arithmetic's gradient takes seconds to compile.
    monkeypatch.setattr(advisor, "RECIPES", {s: RECIPES[s] for s in (FLOAT16, SINGLE, DOUBLE)})
    # At 0 nothing rounds, but an angle that is used 50 times has a gradient of up to 50.
    given = circuit(qn.Repeat([rx(0.0)], 50))
    assert qn.advise(given, atol=0.01, observable="ZIII").best.name == "float16"
    advice = qn.advise(given, atol=0.01, observable="ZIII", trainable=True)
    half = advice.options[0]
    assert 0 < half.error < half.gradient_error
    assert (half.verdict, advice.best.name, advice.trials) == ("misses", "complex64", 4)
    moved = circuit(qn.Repeat([rx(0.4321)], 50))
    assert rerun(moved, advice.best, 0.01, quantity="gradient", observable="ZIII")


def test_each_line_of_jax_selects_its_arithmetic():
    for setup, recipe in RECIPES.items():
        third = jax.numpy.full(1, 1 / 3, "float32")
        names = {"jax": jax, "jnp": jax.numpy, "z": third + 0j, "angles": third}
        before = {
            key: jax.config.values[key]
            for key in ("jax_enable_x64", "jax_default_matmul_precision")
        }
        try:
            exec(recipe.jax, names)
            precision, is_double = (
                jax.config.jax_default_matmul_precision,
                jax.config.jax_enable_x64,
            )
        finally:
            for key, value in before.items():
                jax.config.update(key, value)
        half, _, part = setup.dtype.partition("-")
        if setup.dtype.startswith("complex"):
            assert is_double if setup == DOUBLE else precision == setup.precision
        elif part == "autocast":
            assert names["cos"].dtype == names["sin"].dtype == half
        else:
            held = names["angles"] if part else names["stored"][0]
            assert float(held[0]) == float(jax.numpy.dtype(half).type(1 / 3))
        compile(recipe.torch, "torch", "exec")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give one tolerance"),
        ({"atol": 1e-3, "shots": 10}, "give one tolerance"),
        *(({"atol": atol}, "atol must be") for atol in (0, -1, math.nan, math.inf, "1e-3")),
        *(({"shots": shots}, "shots must be") for shots in (0, 2.5, True)),
        ({"atol": 1, "observable": "ZZ"}, "one letter for each of 4 qubits"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.advise(TURNED, **options)


def test_a_result_in_place_of_the_model_is_refused():
    with pytest.raises(qn.UsageError, match="cannot take a result"):
        qn.advise(np.ones(2), atol=1e-3)


def test_a_circuit_too_long_to_simulate_is_refused_at_once():
    with pytest.raises(qn.LimitError, match="max_work"):
        qn.advise(circuit(qn.Repeat([rx(0.1)], 10**7)), atol=1e-3)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "[red]turned.qasm"
    path.write_text(TURNED.to_qasm())
    return str(path)


def test_the_command_prints_each_error_the_margin_and_the_line(file, capsys):
    assert main(["advise", file, "--atol", "1e-9"]) == 0
    printed = capsys.readouterr().out
    for option in qn.advise(TURNED, atol=1e-9).options:
        assert any(option.label in x and f"{option.error:.1e}" in x for x in printed.splitlines())
    assert f"{file}: state; tolerance 1e-09, with a margin of 10" in printed
    assert 'jax.config.update("jax_enable_x64", True)' in printed
    assert "torch.set_default_dtype(torch.float64)" in printed


def test_the_status_is_1_when_nothing_suffices(file, capsys):
    assert main(["advise", file, "--atol", "1e-20"]) == 1
    assert "None suffices" in capsys.readouterr().out
    assert main(["advise", file, "--atol", "1e-20", "--format", "json"]) == 1
    assert json.loads(capsys.readouterr().out)["best"] is None


def test_the_command_gives_json(file, capsys):
    assert main(["advise", file, "--shots", "1e6", "--observable", "IZII", "--format", "json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["version"], document["ok"], document["shots"]) == (1, True, 10**6)
    assert document["best"] == next(option for option in document["options"] if option["ok"])
