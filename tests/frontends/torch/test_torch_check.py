"""``check`` and ``evaluate`` on functions of tensors and on modules."""

import copy
import math
import threading

import mpmath
import numpy as np
import pytest

import qnumcheck as qn

torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")
nn = torch.nn


def slow(value):
    return pytest.param(value, marks=pytest.mark.slow)


def line_of(function, offset):
    return function.__code__.co_firstlineno + offset


def hybrid(device="default.qubit"):
    import pennylane as qml

    @qml.qnode(qml.device(device, wires=2), interface="torch")
    def circuit(inputs, weights):
        qml.AngleEmbedding(inputs, range(2))
        qml.StronglyEntanglingLayers(weights, range(2))
        if device == "default.mixed":
            qml.DepolarizingChannel(0.1, 0)
        return [qml.expval(qml.Z(wire)) for wire in range(2)]

    torch.manual_seed(1)
    layer = qml.qnn.TorchLayer(circuit, {"weights": (1, 2, 3)})
    return nn.Sequential(nn.Linear(3, 2), nn.Tanh(), layer, nn.Linear(2, 2)), torch.randn(4, 3)


def classical():
    torch.manual_seed(2)
    layers = nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.ReLU(inplace=True), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(), nn.Linear(8, 2)), torch.randn(
        3, 1, 5, 5
    )


def state_of(model):
    tensors = [*model.state_dict().values(), torch.get_rng_state()]
    gradients = [x.grad if x.grad is None else x.grad.tolist() for x in model.parameters()]
    return [(x.tolist(), x.dtype) for x in tensors], gradients, [x.data_ptr() for x in tensors[:-1]]


class Loses(nn.Module):
    def forward(self, x):
        cosine = torch.cos(x)
        return 1 - cosine


def test_blame_names_the_line_the_module_and_the_rule():
    model = nn.Sequential(nn.Identity(), Loses(), nn.Tanh())
    found = qn.check(nn.Sequential(model), torch.tensor([1e-3]))
    blame = found.blame[0]
    assert (found.framework, found.verdict) == ("torch", "unstable")
    assert (blame.line, blame.module) == (line_of(Loses.forward, 2), "0.1")
    assert blame.hazard == "one-minus-cos"
    assert "in the module 0.1" in str(found)


@pytest.mark.parametrize("device", ["default.qubit", slow("default.mixed")])
def test_a_hybrid_model_is_judged_as_it_runs(device):
    model, batch = hybrid(device)
    assert qn.check(model, batch).ok
    with torch.autocast("cpu", torch.bfloat16):
        before, found, after = model(batch), qn.check(model, batch, rtol=1e-4), model(batch)
    assert torch.equal(before, after)
    assert np.array_equal(found.worst.value.astype(float), after.detach().double())
    assert np.allclose(found.worst.exact, model.double()(batch.double()).detach(), 0, 1e-7)
    assert not found.ok
    assert "bfloat16" in found.blame[0].cause
    assert found.blame[0].module in ("0", "2", "3")


def test_a_small_output_of_a_linear_layer_is_judged_in_norm():
    x, weight = torch.tensor([[0.7]]), torch.tensor([[0.9], [1.0]])
    with torch.autocast("cpu", torch.bfloat16):
        assert qn.check(nn.functional.linear, x, weight, torch.tensor([-0.6301, 0])).ok


@pytest.mark.slow
def test_a_fused_kernel_is_what_is_judged():
    torch.manual_seed(0)
    layer, batch = (
        nn.TransformerEncoderLayer(8, 2, 8, batch_first=True).eval(),
        torch.randn(2, 3, 8),
    )
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            found = qn.check(layer, batch)
            assert found.ok
            assert np.array_equal(found.worst.value, layer(batch))


@pytest.mark.parametrize("is_closed_over", [False, True])
def test_a_model_in_training_is_left_as_it_was(is_closed_over):
    model, batch = classical()
    model[0].weight.grad = torch.ones_like(model[0].weight)

    def step(x):
        model.zero_grad()
        (y := model(x)).sum().backward()
        return y

    before = state_of(model)
    found = qn.check(step if is_closed_over else model, batch)
    assert found.ok
    assert state_of(model) == before
    assert np.array_equal(found.worst.value, model(batch).detach())


def test_a_call_with_no_tensor_among_its_arguments_changes_nothing_either():
    model, batch = classical()
    before = state_of(model)
    assert qn.check(lambda scale: model(batch * scale), 0.5).framework == "torch"
    assert state_of(model) == before


def test_what_cannot_be_replayed_is_estimated():
    found = qn.check(lambda x: 1 - torch.special.bessel_j0(x), torch.tensor([1e-3]))
    assert (found.verdict, found.estimated) == ("unstable", True)
    assert found.error == pytest.approx(abs(found.worst.value[0] - 2.5e-7), rel=1e-3)


def test_an_exception_is_named_and_leaves_nothing_behind():
    model, batch = classical()
    broken, draws = nn.Sequential(model, nn.Linear(7, 1)), torch.Generator()
    before, drawn = state_of(broken), draws.get_state()
    with pytest.raises(qn.Error, match=r"raised RuntimeError.*cannot be multiplied"):
        qn.check(lambda x: broken(x + torch.rand(1, generator=draws)), batch)
    assert state_of(broken) == before
    assert torch.equal(draws.get_state(), drawn)
    assert not nn.modules.module._global_forward_pre_hooks
    assert not torch._C._len_torch_dispatch_stack()


def test_an_argument_that_is_written_to_is_a_copy():
    x = torch.tensor([1e-4, 2e-4])
    assert qn.check(lambda x: x.cos_().neg_().add_(1), x).verdict == "unstable"
    assert x.tolist() == pytest.approx([1e-4, 2e-4])


def on_a_thread(x):
    results = []
    thread = threading.Thread(target=lambda: results.append(x.exp()))
    thread.start()
    thread.join()
    return 2 * results[0]


SMALL = torch.tensor(1e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + (1 - math.cos(x.item())),
        lambda x: x + (1 - math.cos(float(x) * 1e-9)),
        lambda x: x * torch.from_numpy(np.exp(x.numpy()[None])),
        lambda x: x + torch.tensor(sum(x[None].tolist())),
        lambda x: x * round(x.item() * 1e9),
        lambda x: x + (1 - SMALL.cos()).item(),
        lambda x: x.sin().item(),
        on_a_thread,
        lambda x: x * torch.normal(x.item(), 0.01, (2,)),
        lambda x: torch.normal(x, 1.0),
        lambda x: x + torch.special.bessel_y0(x),
    ],
)
def test_work_that_is_not_replayed_is_named_and_is_no_pass(function):
    found = qn.check(function, torch.tensor(0.01))
    assert not found.stable
    assert f"{__file__}:" in str(found)


def validated(x):
    if not torch.allclose(x.norm(), torch.ones(())) or abs(x.norm().item() - 1) > 1e-5:
        raise ValueError("not normalised")
    return x.sin() if x[0] > 0 else x.cos()


@pytest.mark.parametrize(
    "function",
    [
        validated,
        lambda x: x[x > 0.7].log() * (2 if f"{x.sum():.3f}" else 3),
        lambda x: x[x.argmax().item()] * x,
        lambda x: x + torch.randn(2) + np.random.default_rng().random(),
        lambda x: torch.tensor([[x[0].cos(), 1], [0.1, x[1]]]) @ x,
        lambda x: copy.deepcopy(x.exp()) * 2,
        lambda x: {"b": x.max(0), "a": torch.func.vmap(torch.func.grad(torch.sin))(x), "c": "text"},
    ],
)
def test_branches_validation_and_randomness_are_fine(function):
    found = qn.check(function, torch.tensor([0.6, 0.8]))
    assert found.ok, str(found)


def test_arguments_that_are_no_tensors_are_followed():
    x, array = torch.ones(2), np.array([0.1, 0.2])
    assert qn.check(lambda x, t, n: x * (t / n) + torch.tensor(-t), x, 0.3, 4).ok
    assert qn.check(lambda x, a: x * torch.from_numpy(a) + torch.tensor(a), x, array).ok
    assert qn.check(lambda x, t: x * ((1 + t) - 1), x, 1e-17).verdict == "unstable"
    assert not qn.check(lambda x, t: x * (1 - math.cos(t)), x, 1e-9).stable


def test_a_constant_that_torch_narrowed_counts():
    found = qn.check(lambda x: x * torch.tensor(0.1), torch.ones(2, dtype=torch.float64))
    assert (found.verdict, found.blame[0].hazard) == ("unstable", "single-in-double")
    found = qn.check(lambda x: x * torch.tensor(0.1) + x.new_full((), 0.2), torch.ones(()))
    assert found.worst.exact == 0.1 + 0.2


def test_evaluate_gives_more_digits_than_a_double_has():
    x = torch.tensor(1e-9, dtype=torch.float64)
    exact = qn.evaluate(lambda x: {"loss": 1 - torch.cos(x)}, x, digits=30)["loss"]
    with mpmath.workdps(60):
        assert abs(exact.to_mpmath() / (1 - mpmath.cos(1e-9)) - 1) < 1e-29


@pytest.mark.parametrize(
    ("function", "argument", "message"),
    [
        (torch.sin, torch.ones(1, device="meta"), "argument 1 is on the device meta"),
        (nn.Linear(1, 1, device="meta"), torch.ones(1), "parameter weight is on the device meta"),
        (lambda x: x.to("meta") * 2, torch.ones(1), "is on the device meta"),
        (torch.sin, torch.ones(1).to_sparse(), "argument 1 is sparse"),
        (torch.sin, torch.tensor([math.nan]), "argument 1 holds NaN"),
        (torch.argmax, torch.ones(1), "no floating-point output"),
        (nn.LazyLinear(1), torch.ones(1), "Run the module once"),
    ],
)
def test_bad_input_is_named(function, argument, message):
    with pytest.raises(qn.Error, match=message):
        qn.check(function, argument)


def test_a_target_is_refused():
    with pytest.raises(qn.Error, match="computes in torch"):
        qn.check(torch.sin, torch.ones(1), target="tpu-v5e")


class WrongSlope(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(context, gradient):
        return gradient * context.saved_tensors[0].sin()


def test_the_gradient_of_a_custom_function_is_compared_with_the_true_one():
    found = qn.check_gradient(WrongSlope.apply, torch.tensor(0.3))
    assert found.verdict == "wrong-derivative"
    assert found.worst.exact == pytest.approx(math.cos(0.3))
    assert found.blame[0].line == line_of(WrongSlope.backward, 2)


def test_a_backward_pass_in_numpy_is_named():
    def sine(x):
        y = x.sin()
        if y.requires_grad:
            y.register_hook(lambda g: torch.tensor(g.numpy() * 1.0))
        return y * x

    found = qn.check_gradient(sine, torch.tensor(0.3))
    assert f"{__file__}:{line_of(sine, 1)} is computed from the arguments" in str(found)


def test_a_detached_value_is_blamed_for_a_wrong_gradient():
    def square(x):
        frozen = x.detach()
        return x * frozen

    found = qn.check_gradient(square, torch.tensor(0.3))
    assert (found.blame[0].line, found.blame[0].hazard) == (line_of(square, 1), "stopped-gradient")


def test_the_backward_pass_is_charged_to_its_forward_line():
    def length(x):
        squares = (x * x).sum()
        root = squares.sqrt()
        return root * root

    found = qn.check_gradient(length, torch.zeros(2))
    assert (found.verdict, found.blame[0].line) == ("non-finite", line_of(length, 2))


@pytest.mark.parametrize("order", [1, slow(2)])
@pytest.mark.parametrize("x", [torch.tensor([0.3, 0.5]), torch.tensor([0.3 + 0.2j, -0.5j])])
def test_gradients_of_real_and_complex_functions(x, order):
    found = qn.check_gradient(lambda x: x.mul_(2).exp() * x.flip(0).conj() * 1j, x, order=order)
    assert found.ok, str(found)


@pytest.mark.parametrize("make", [slow(hybrid), classical])
def test_a_module_is_differentiated_by_its_parameters(make):
    model, batch = make()
    before = state_of(model)
    found = qn.check_gradient(model, batch)
    assert found.stable, str(found)
    assert state_of(model) == before
    assert "0.weight" in " ".join(output.name for output in found.outputs)


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.round()

    @staticmethod
    def backward(context, gradient):
        return gradient


@pytest.mark.parametrize("custom", [WrongSlope, StraightThrough, None])
def test_check_says_that_it_trusts_a_custom_backward(custom):
    def slope(x):
        y = (custom.apply if custom else torch.sin)(x)
        return torch.autograd.grad(x * y * y, x)

    report = str(qn.check(slope, torch.tensor(0.7, requires_grad=True)))
    assert "(torch):" in report.splitlines()[0]
    assert ("rule is trusted" in report) == bool(custom)
    assert not custom or f"trusted at {__file__}:{line_of(custom.backward, 0)}:" in report
