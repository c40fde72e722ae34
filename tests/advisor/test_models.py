"""``advise`` on torch models: its code, applied afresh, does what it says."""

import copy
import math
import random
import re
import textwrap

import numpy as np
import pennylane as qml
import pytest

import qnumcheck as qn

torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")
nn = torch.nn


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(3)
    yield
    torch.set_default_dtype(torch.float32)


class Formula(nn.Module):
    def __init__(self, formula, **parts):
        super().__init__()
        self.formula = formula
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs, **keywords):
        return self.formula(self, *inputs, **keywords)


def hybrid():
    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(2))
        qml.StronglyEntanglingLayers(weights, range(2))
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    layer = qml.qnn.TorchLayer(circuit, {"weights": (2, 2, 3)})
    return nn.Sequential(nn.Linear(3, 2), layer, nn.Linear(2, 1)), torch.randn(8, 3)


def rows(*args, **options):
    return {option.name: option for option in qn.advise(*args, **options).options}


def printed_code(advice):
    return textwrap.dedent(str(advice).partition("to measure it:")[2])


def test_the_manual_answers_in_ten_lines_and_its_answer_holds(root, capsys):
    page = (root / "docs" / "stability.md").read_text("utf-8")
    code, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.S).groups()
    assert sum(map(bool, code.splitlines())) <= 10
    exec(code, names := {})
    printed = capsys.readouterr().out
    assert re.search("Use .*", shown)[0] in printed
    truth = copy.deepcopy(names["model"]).double()(names["batch"].double())
    exec(printed_code(printed), names := names | {"inputs": [names["batch"]]})
    assert names["output"].dtype == torch.bfloat16
    assert (names["output"] - truth).abs().max() < 0.03


def test_the_printed_advice_meets_its_tolerance_in_a_real_run():
    model, batch = hybrid()
    truth = copy.deepcopy(model).double()(batch.double())
    advised = []
    for atol in (1, 3e-3, 1e-4, 1e-10):
        advice = qn.advise(model, batch, atol=atol)
        names = {"torch": torch, "model": copy.deepcopy(model), "inputs": (batch,)}
        exec(printed_code(advice), names)
        error = (names["output"] - truth).abs().max().item()
        assert error <= atol / advice.margin
        assert error == pytest.approx(advice.best.error, rel=1e-6, abs=1e-15)
        advised.append(advice.best.name)
    assert advised[0] == "bfloat16 autocast"
    assert advised[1].startswith("float16 autocast but for")
    assert advised[2:] == ["float32", "float64"]
    assert "float16 autocast: it raised NotImplementedError" in str(advice)
    assert not qn.advise(model, batch, atol=1e-20)


def test_the_gradient_of_a_loss_is_its_own():
    model = Formula(lambda m, x: m.layer(x).float().square().mean(), layer=nn.Linear(5, 3))
    batch, twin = torch.randn(6, 5), copy.deepcopy(model).double()
    found = rows(model, batch, atol=1)["bfloat16 autocast"].gradient_error
    twin.layer(batch.double()).square().mean().backward()
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(batch)
    loss.backward()
    pairs = zip(model.parameters(), twin.parameters(), strict=True)
    assert found == pytest.approx(max((a.grad - b.grad).abs().max().item() for a, b in pairs))
    with torch.no_grad():
        assert qn.advise(model, batch, atol=1).best.gradient_error is None
        assert qn.advise(model, batch, atol=1, trainable=True).best.gradient_error > 0


def test_a_gradient_alone_can_miss():
    # A large input makes a large gradient, even where a tiny weight keeps the output small.
    model = nn.Linear(4, 1, bias=False)
    model.weight.data *= 1e-6
    option = rows(model, 1e3 * torch.randn(3, 4), atol=1e-2)["bfloat16 autocast"]
    assert option.error < 1e-4
    assert option.verdict == "misses"


def test_only_the_modules_that_matter_are_kept():
    def weighted(m, x):
        return sum(w * part(x).float() for w, part in zip((1e-4, 1, 1e-4), m.parts, strict=True))

    inner = Formula(weighted, parts=nn.ModuleList(nn.Linear(4, 4) for _ in range(3)))
    model = Formula(
        lambda m, x: {"y": m.inner(x) + m.big(x) + 1e-4 * m.small(x).float()},
        small=nn.Linear(4, 4),
        inner=inner,
        unused=nn.Linear(4, 4),
        big=nn.Linear(4, 4),
    )
    advice = qn.advise(model, x=torch.randn(5, 4), atol=1e-4)
    assert advice.best.name == "bfloat16 autocast but for 2 modules"
    assert advice.best.kept == ("inner.parts.1", "big")
    assert "not every" not in str(advice)


def test_autocast_that_does_nothing_is_no_advice():
    advice = qn.advise(nn.Tanh(), torch.randn(4), atol=1e-4)
    assert advice.best.name == "float32"
    assert "gives the very numbers of float32" in str(advice)
    model = Formula(lambda m, x: m.act(x @ m.w), act=nn.Tanh(), w=nn.Parameter(torch.randn(4, 4)))
    assert "own forward loses too much" in str(qn.advise(model, torch.randn(2, 4), atol=1e-4))


def noisy(m, x):
    m.calls += 1
    m.log.append(x)
    x += random.random() + np.random.rand()
    hidden = m.net(x)
    noise = torch.rand(hidden.shape, generator=m.generator) + torch.empty_like(hidden).normal_()
    return hidden + torch.randn_like(hidden) + noise


def test_all_runs_draw_alike_and_nothing_is_changed():
    net = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 4))
    model = Formula(noisy, net=net, calls=0, log=[], generator=torch.Generator())
    batch = torch.randn(16, 3)
    pending = model(batch).sum()
    pending.backward(retain_graph=True)

    def state():
        tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters()), batch]
        tensors += [torch.get_rng_state(), model.generator.get_state()]
        return (
            [(each.dtype, each.tolist()) for each in tensors],
            [(sorted(vars(m)), m.training) for m in model.modules()],
            [id(each) for each in (*model.parameters(), *model.buffers())],
            (model.calls, len(model.log), torch.get_default_dtype()),
            (random.getstate(), np.random.get_state()[2]),
        )

    before = state()
    with torch.autocast("cpu", torch.float16):
        found = rows(model, batch, atol=0.05)
    assert state() == before
    assert found["float64"].error < 1e-14
    assert found["float32"].error < 1e-5
    assert 10 * found["float32"].error < found["float16 autocast"].error < 0.02
    assert found["float16 autocast"].error < found["bfloat16 autocast"].error < 0.2
    pending.backward()


def test_a_cast_in_the_model_does_not_spoil_the_reference():
    model = Formula(lambda m, x: m.last((1 - x.float().cos()) * 1e8), last=nn.Linear(1, 1))
    found = rows(model, torch.full((1, 1), 2.0**-13), atol=1e-3)
    lost = 2e8 * math.sin(2.0**-14) ** 2 * abs(model.last.weight.item())
    assert found["float32"].error == pytest.approx(lost, rel=1e-5)
    assert "raised RuntimeError" in found["float64"].problem
    assert not any(option.ok for option in found.values())


def test_a_model_in_double_with_complex_parts_is_narrowed():
    model = Formula(lambda m, x: m.u @ (1j * x).exp(), u=nn.Parameter(torch.randn(3, 3).cdouble()))
    found = rows(model, torch.randn(3).double(), atol=1e-4)
    assert 1e-9 < found["float32"].error < 1e-6
    assert model.u.dtype == torch.complex128


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: nn.Linear(3, 1), {"atol": 1}, "the model raised RuntimeError.*shapes"),
        (lambda: nn.Linear(2, 1, device="meta"), {"atol": 1}, "on the device meta"),
        (lambda: nn.LazyLinear(1), {"atol": 1}, "lazy parameters"),
        (nn.Tanh, {"shots": 10}, "give atol"),
        (lambda: Formula(lambda m, x: "text"), {"atol": 1}, "returned no tensor"),
        (lambda: Formula(lambda m, x: (-x).sqrt()), {"atol": 1}, "output holds NaN"),
        (
            lambda: Formula(lambda m, x: x + np.random.default_rng().random()),
            {"atol": 1},
            "other numbers each time",
        ),
    ],
)
def test_bad_input_is_named(make, options, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.advise(make(), torch.ones(2), **options)
