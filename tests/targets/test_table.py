import csv
import subprocess
import sys
from types import SimpleNamespace

import jax
import pytest

import qnumcheck as qn
from qnumcheck.targets import (
    FUNCTIONS,
    TARGETS,
    device_target,
    get_target,
    is_emulated,
    resolve_target,
)

LATER = {"bessel_i0e", "bessel_i1e", "log2"}


def test_the_error_bounds_are_the_published_ones(shared):
    with (shared / "data/float32-ulp.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["function"] for row in rows} == set(FUNCTIONS) - LATER
    for row in rows:
        for name, target in TARGETS.items():
            column = name.removesuffix("-float32")
            assert target.ulps(row["function"], row["accuracy"]) == float(row[column])


def test_a_function_with_one_implementation_has_one_bound():
    assert TARGETS["tpu-v5e"].ulps("tanh", "highest") == TARGETS["tpu-v5e"].ulps("tanh")


@pytest.mark.parametrize("alias", ["tpu", "tpu-v2", "tpu-v3", "tpu-v4"])
def test_older_tpus_share_a_row(alias):
    assert get_target(alias) is TARGETS["tpu-v5e"]


@pytest.mark.parametrize("name", ["tpu-v9", "", "TPU", None, 5, len])
def test_an_unknown_target_is_refused_at_once_with_the_known_ones(name):
    with pytest.raises(qn.UsageError, match="cpu, gpu, tpu-v5e, tpu-v5p, tpu-v6e, tpu-7x"):
        qn.emulate(name)


@pytest.mark.parametrize(
    "ask",
    [lambda t: t.ulps("gamma"), lambda t: t.ulps("exp", "best"), lambda t: t.product("best")],
)
def test_a_target_refuses_a_question_it_has_no_answer_to(ask):
    with pytest.raises(qn.UsageError):
        ask(TARGETS["gpu"])


def test_the_table_loads_without_jax_or_numpy():
    code = "import sys, qnumcheck.targets; sys.exit(bool({'jax', 'numpy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_name_means_the_emulation_in_force_and_else_the_device():
    assert resolve_target(None).name == "cpu"
    with qn.emulate("gpu"):
        assert resolve_target(None).name == "gpu"
        assert resolve_target("tpu").name == "tpu-v5e"
        assert device_target().name == "cpu"
        assert is_emulated("gpu")
        assert not is_emulated("cpu")


def pretend_device(monkeypatch, platform, kind, **more):
    device = SimpleNamespace(platform=platform, device_kind=kind, **more)
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr(jax, "devices", lambda backend: [device])


@pytest.mark.parametrize(
    ("platform", "kind", "name"),
    [
        ("gpu", "NVIDIA H200", "gpu"),
        ("gpu", "NVIDIA GeForce RTX 4090", "gpu"),
        ("gpu", "NVIDIA GeForce RTX 2080 Ti", "gpu-float32"),
        ("gpu", "Tesla T4", "gpu-float32"),
        ("tpu", "TPU v4", "tpu-v5e"),
        ("tpu", "TPU v5 lite", "tpu-v5e"),
        ("tpu", "TPU v5", "tpu-v5p"),
        ("tpu", "TPU v5p", "tpu-v5p"),
        ("tpu", "TPU v6 lite", "tpu-v6e"),
        ("tpu", "TPU7x", "tpu-7x"),
        ("tpu", "TPU7", "tpu-7x"),
        ("tpu", "TPU8i", "tpu-7x"),
    ],
)
def test_a_device_is_told_by_its_kind(monkeypatch, platform, kind, name):
    pretend_device(monkeypatch, platform, kind)
    assert device_target().name == name


@pytest.mark.parametrize(
    ("kind", "capability", "products"),
    [
        ("Tesla V100-SXM2-16GB", "7.0", "float32"),
        ("Quadro RTX 6000", "7.5", "float32"),
        ("AMD Instinct MI250X", "gfx90a", "float32"),
        ("A100-SXM4-40GB", "8.0", "TF32"),
        ("Graphics Device", "12.0", "TF32"),
    ],
)
def test_a_gpu_has_tf32_from_compute_capability_8(monkeypatch, kind, capability, products):
    pretend_device(monkeypatch, "gpu", kind, compute_capability=capability)
    assert device_target().product().name == products


def test_an_unknown_device_is_not_taken_for_a_known_one(monkeypatch):
    pretend_device(monkeypatch, "METAL", "Apple M2")
    with pytest.raises(qn.UnsupportedError, match="Apple M2"):
        device_target()


def test_a_real_accelerator_emulates_nothing_but_runs_as_itself(monkeypatch):
    pretend_device(monkeypatch, "gpu", "NVIDIA H200")
    for name in ("tpu", "cpu"):
        with pytest.raises(qn.UnsupportedError, match="real accelerator"), qn.emulate(name):
            pass
    with qn.emulate("gpu") as log:
        assert not log.emulated
