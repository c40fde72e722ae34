"""Advice holds for code other than that on which it was measured."""

import fusing_simulator
import numpy as np
import pytest

import qnumcheck as qn


def layers(count):
    angles = iter(np.random.default_rng(count).uniform(-3, 3, 8 * count))
    for _ in range(count):
        for wire in range(4):
            yield from (qn.Gate(name, (wire,), (next(angles),)) for name in ("ry", "rz"))
            yield qn.Gate("cx", (wire, (wire + 1) % 4))


# Four qubits, as the advisor's other tests have, so that JAX compiles nothing anew.
CIRCUITS = {
    "one layer": qn.Circuit(4, layers(1)),
    "five layers": qn.Circuit(4, layers(5)),
    "a germ": qn.Circuit(4, [qn.Repeat([qn.Gate("rx", (0,), (0.3,)), qn.Gate("cx", (0, 1))], 30)]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CIRCUITS)
def test_the_margin_covers_another_simulator_at_the_tightest_tolerance(name):
    circuit, advised = CIRCUITS[name], set()
    first = qn.advise(circuit, atol=1)
    # The autocast rows are held against PennyLane itself.
    options = [option for option in first.options if "autocast" not in option.name]
    errors = {option.name: fusing_simulator.error(circuit, option) for option in options}
    for atol in {1.001 * first.margin * option.error for option in options}:
        for option in qn.advise(circuit, atol=atol).options:
            if option.ok and option.name in errors:
                assert errors[option.name] <= atol, option
                advised.add(option.name)
    assert advised == errors.keys()


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    before = torch.get_default_dtype(), torch.get_float32_matmul_precision()
    yield torch
    torch.set_default_dtype(before[0])
    torch.set_float32_matmul_precision(before[1])


def test_each_line_of_torch_selects_its_arithmetic(torch):
    options = qn.advise(CIRCUITS["one layer"], atol=1).options
    # The lines for a TPU need torch_xla.
    for option in (option for option in options if not option.target.startswith("tpu")):
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("medium")
        x = torch.full((1, 1), 1 / 3)
        names = {"torch": torch, "x": x, "z": x + 0j, "net": lambda x: x @ torch.ones(1, 1)}
        names["circuit"] = torch.cos
        exec(option.torch, names)
        if option.dtype == "complex128":
            assert torch.tensor(1j).dtype == torch.complex128
        elif option.dtype == "complex64":
            # What JAX calls "default" on a GPU is TF32, which torch calls "high".
            is_tf32 = (option.target, option.precision) == ("gpu", "default")
            assert torch.get_float32_matmul_precision() == ("high" if is_tf32 else "highest")
        elif option.dtype.endswith("-autocast"):
            assert f"{names['result'].dtype}-autocast" == f"torch.{option.dtype}"
        else:
            half, _, angles = option.dtype.partition("-")
            held = names[angles or "stored"]
            assert held.dtype == getattr(torch, "float32" if angles else half)
            assert held.flatten()[0].item() == {"bfloat16": 171 / 512, "float16": 1365 / 4096}[half]
