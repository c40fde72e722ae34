"""Each operation means in a replay what it does in torch.

A case is recorded on one set of seeded inputs, and replayed on another. What the record took as a
constant by mistake would then show.
"""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="torch is not installed: see docs/torch.md")

from qnumcheck.accuracy.replay.call import CheckedCall  # noqa: E402
from qnumcheck.exact.float64 import Float64Engine  # noqa: E402
from qnumcheck.frontends.recording.assembly import captured  # noqa: E402
from qnumcheck.frontends.recording.recorder import Recorder  # noqa: E402
from qnumcheck.frontends.torch import decompositions, moves, operations, twins  # noqa: E402
from qnumcheck.frontends.torch.front_end import TorchFrontEnd  # noqa: E402

F, linalg, aten = torch.nn.functional, torch.linalg, torch.ops.aten
CASES = {}
ROWS, MASK = torch.tensor([2, 0, 2]), torch.tensor([True, False, True])
COLUMNS = torch.tensor([[1, 0, 2], [2, 1, 0]])


def cases(shapes, kinds, **functions):
    """``kinds`` has r for real inputs, c for complex ones, and g to try the backward pass too.

    s is for a kernel that has only single precision.
    """
    CASES.update({name: (function, shapes, kinds) for name, function in functions.items()})


def each(names, shapes, kinds):
    cases(shapes, kinds, **{name: getattr(torch, name) for name in names.split()})


def hermitian(a):
    return a @ a.mH + torch.eye(3, dtype=a.dtype)


def of_levels(a):
    values, vectors = linalg.eigh(hermitian(a), "U")
    return vectors * values.log()[..., None, :] @ vectors.mH


def polar_factor(a):
    u, values, vh = linalg.svd(a, full_matrices=False)
    return u @ vh, values


def squared_by_eig(a):
    values, vectors = linalg.eig(a)
    return vectors * values[..., None, :] ** 2 @ linalg.inv(vectors)


def projector(a):
    q, r = linalg.qr(a[..., :2])
    return q @ q.mH, r.abs()


def written_in_place(x, y):
    z = torch.empty(4, 3, dtype=x.dtype)
    z[:3] = x
    z[3].fill_(0.1).sub_(y[0], alpha=2)
    z.T[1].mul_(0.7).add_(y[1, 1]).neg_()
    z[0, 0] = 0.3
    z.diagonal(-1).zero_()
    return z


def parts_in_place(x, y):
    z = x.clone()
    z.imag.mul_(y.real)
    z.conj()[0] += y[1]
    return z, torch.view_as_complex(torch.view_as_real(z).flip(-1)), z.conj().imag


def assigned(x, y):
    z = x.clone()
    z[ROWS[:2], 1:] = y[0, :2]
    z[y.real > 0.5] = 0.25
    return z


def lstm(x, w):
    state, weights = x[:2].sin(), [w, -w, w[:, 0], w[:, 1], w.cos(), w.sin(), w[:, 1], -w[:, 0]]
    unbiased = torch.lstm(x, (state[:1], -state[1:]), weights[:2], False, 1, 0, True, False, False)
    return torch.lstm(x, (state, -state), weights, True, 1, 0, True, True, False), unbiased[0]


def batch_norm(x, w, training):
    mean, variance = torch.full((2, 4), 0.7, dtype=x.dtype)
    return F.batch_norm(x, mean, variance, w[0], w[1], training)


each(
    """abs acos angle asin asinh atan atanh conj_physical cos cosh exp expm1 log log10 log1p log2
    neg reciprocal rsqrt sgn sigmoid sin sinh sqrt tan tanh exp2 acosh mean prod sum std var""",
    [(2, 3)],
    "rc",
)
each("digamma erf erfc erfinv lgamma sinc logit isnan isinf argmax max min all", [(2, 3)], "r")
each("add sub mul div pow rsub mm eq ne", [(3, 3)] * 2, "rc")
each(
    "atan2 fmod remainder hypot logaddexp maximum minimum ge gt le lt complex polar xlogy",
    [(2, 3), (3,)],
    "r",
)
each("logical_and logical_or clamp_min clamp_max", [(3,), (3,)], "r")
each("dot vdot", [(3,), (3,)], "rcg")
cases(
    [(3, 3)],
    "r",
    whole=lambda x: [f(9 * x - 4) for f in (torch.ceil, torch.floor, torch.round, torch.trunc)],
    signs=lambda x: [(x - 0.5).sign(), x.relu().logical_not(), (x - 0.5).relu().any(0)],
    rounded_quotients=lambda x: [
        torch.div(x - 0.5, 0.1, rounding_mode=m) for m in ("floor", "trunc")
    ],
    ranges=lambda x: (
        x + torch.arange(0.5, 1.1, 0.25) * torch.linspace(-1, 2, 3) + torch.arange(3.0)
    ),
    fills=lambda x: x.new_full((3,), 0.1) + torch.full_like(x, 2) * torch.full((3,), 0.5),
    listed=lambda x: torch.tensor([[x[0, 1], 2], [0.5, x[1, 1]]], dtype=x.dtype),
    fresh_copy=aten.lift_fresh_copy,
    integers=lambda x: x[(x.argmin(0) + 1) % 3] * (5 * x).long().sum(),
    out=lambda x: torch.mul(x, x[0], out=torch.empty(0, dtype=x.dtype)),
    unsafe=lambda x: aten._unsafe_index_put(aten._unsafe_index(x, [ROWS]), [ROWS[:1]], x[1]),
)
cases(
    [(3, 3)],
    "rg",
    clamp=lambda x: x.clamp(0.4, 0.6) + x.clamp(max=0.5),
    extremes=lambda x: [*x.max(1), *x.min(0, True), x.amax((0, 1)), x.amin(-1)],
    sort=lambda x: [*x.sort(0), *x.sort(descending=True), *x.topk(2), *x.topk(1, 0, False)],
    logsumexp=lambda x: x.logsumexp(0),
    softmax=lambda x: [x.softmax(0), x.log_softmax(1)],
    activations=lambda x: [
        f(4 * x - 2)
        for f in (F.relu, F.gelu, F.silu, F.elu, F.leaky_relu, F.softplus, F.mish, F.hardtanh)
    ],
    more_activations=lambda x: [F.logsigmoid(x), F.gelu(x, approximate="tanh"), x.sigmoid().tanh()],
    embedding=lambda x: F.embedding(COLUMNS, x, padding_idx=1),
    cross_entropy=lambda x: F.cross_entropy(x, ROWS, label_smoothing=0.1),
    dropout=lambda x: F.dropout(x, 0.3),
)
cases(
    [(3, 3)],
    "rcg",
    powers=lambda x: [x**2, x**-3, x**0.3, 2**x, 1 - x, 1 / x],
    axes=lambda x: [x.sum(0, True), x.mean(-1), x.prod(1), x.var(0, correction=0), x[0, 0].sum(0)],
    running=lambda x: [x.cumsum(0), x.cumprod(1)],
    norms=lambda x: [linalg.vector_norm(x, p, 0) for p in (0, 1, 2, 2.5, np.inf, -np.inf)],
    casts=lambda x: [x.to(torch.complex128), x.real.clone()],
    rearranged=lambda x: [x.flip(0), x.roll(1, 1), x.repeat(1, 2), x.tril(), x.triu(1), x.trace()],
    picked=lambda x: [
        x[ROWS],
        x[:, MASK],
        x.index_select(1, ROWS),
        x.take(COLUMNS),
        x.gather(1, COLUMNS),
    ],
    sliced=lambda x: [x[1], x[:, ::2], x.diagonal(), x.mH.reshape(-1), x.unfold(0, 2, 1)],
    padded=lambda x: [F.pad(x, (1, -1), value=0.1), x[0].diag_embed(), x.index_fill(0, ROWS, 2.5)],
    masked=lambda x: [x.masked_fill(MASK, 0.1), x.masked_select(MASK), torch.where(MASK, x, 0.1)],
    fft=lambda x: [torch.fft.fft2(x), torch.fft.ifft(x, dim=0), torch.fft.fft(x, norm="ortho")],
    irfft=lambda x: torch.fft.irfft2(torch.fft.rfft2(x.real) * x[:, :2], (3, 3)),
)
cases(
    [(3, 3)] * 2,
    "rcg",
    joined=lambda x, y: [torch.cat([x, y.real]), torch.stack([x, y], 1), torch.block_diag(x, y)],
    scattered=lambda x, y: [
        x.scatter(1, COLUMNS, y[:2]),
        x.scatter_add(0, COLUMNS // 2, y[:2]),
        x.index_add(0, ROWS, y),
        x.index_copy(0, ROWS[:2], y[:2]),
    ],
    products=lambda x, y: [
        x.mH @ y[0],
        torch.addmm(x, x, y.mH, beta=0.5, alpha=2),
        torch.addmv(x[0], x, y[1]),
        torch.baddbmm(x, x[None], y[None], beta=0),
        torch.einsum("ij,kj->ik", x.conj(), y),
        torch.kron(x, y),
    ],
    written_in_place=written_in_place,
    assigned=assigned,
    conjugated=lambda x, y: (x * y).conj_physical_(),
    put=lambda x, y: aten._index_put_impl_(x.clone(), [ROWS], y, True),
)
cases(
    [(3, 3)] * 2,
    "rc",
    overwritten=lambda x, y: [
        x.masked_scatter(MASK, y),
        x.select_scatter(y[0], 0, 1).slice_scatter(y[:1], 0, 2).diagonal_scatter(y[1]),
    ],
    lu_solve=lambda a, b: linalg.lu_solve(*linalg.lu_factor(a), b, adjoint=True),
    bilinear=lambda x, y: F.interpolate((x * y).real[None, None], (2, 7), mode="bilinear"),
)
cases([(3, 3)] * 2, "cg", parts_in_place=parts_in_place)
cases(
    [(3, 3)] * 2,
    "rg",
    losses=lambda x, y: [
        f(x, y)
        for f in (F.mse_loss, F.l1_loss, F.huber_loss, F.smooth_l1_loss, F.binary_cross_entropy)
    ],
    more_losses=lambda x, y: [F.binary_cross_entropy_with_logits(x, y), F.cosine_similarity(x, y)],
)
cases(
    [(2, 3, 3)],
    "rcg",
    eigh=of_levels,
    eigvalsh=lambda a: linalg.eigvalsh(hermitian(a)),
    svd=lambda a: polar_factor(a[..., :2]),
    svdvals=linalg.svdvals,
    eig=squared_by_eig,
    eigvals=lambda a: (linalg.eigvals(a) ** 2).sum(-1) + (aten._linalg_eigvals(a.detach())).sum(-1),
    qr=projector,
    det=lambda a: [linalg.det(a), *linalg.slogdet(a), linalg.det(a.mT), linalg.slogdet(a.mT)[1]],
    inv=linalg.inv,
    pinv=lambda a: [linalg.pinv(a[..., :2]), linalg.pinv(hermitian(a), hermitian=True)],
    cholesky=lambda a: [linalg.cholesky(hermitian(a), upper=up) for up in (False, True)],
    solve=lambda a: [linalg.solve(a, a[0] ** 2, left=False), linalg.solve(a, a[0, 0] ** 2)],
    solve_triangular=lambda a: linalg.solve_triangular(a, a[0] ** 2, upper=True),
    matrix_exp=linalg.matrix_exp,
)
cases(
    [(2, 4, 5, 4), (4, 2, 2, 3)],
    "rg",
    conv2d=lambda x, w: F.conv2d(x, w, w[:, 0, 0, 0], (2, 1), 1, (1, 2), 2),
    conv1d=lambda x, w: F.conv1d(x[:, :2, 0], w[:, :, 0], padding="same"),
    transposed=lambda x, w: F.conv_transpose2d(x, w, None, 2, 1, 1, 2),
)
cases(
    [(2, 4, 5, 4), (2, 4)],
    "rg",
    batch_norm=lambda x, w: [batch_norm(x, w, True), batch_norm(x, w, False)],
    norm_layers=lambda x, w: [
        F.layer_norm(x, (4,), *w),
        F.group_norm(x, 2, *w),
        F.rms_norm(x, (4,), w[0]),
        F.instance_norm(x),
    ],
    attention=lambda x, w: [
        F.scaled_dot_product_attention(x, x.sin(), x.cos(), is_causal=True),
        F.scaled_dot_product_attention(x, x, x, torch.ones(5, 5).bool().triu(1), scale=0.3),
        F.scaled_dot_product_attention(x[0], x[1], x[0] * w[0]),
    ],
)
cases(
    [(1, 4, 5, 4)],
    "rg",
    max_pool=lambda x: [
        F.max_pool2d(x, 2, 2, 1, (2, 1), True),
        F.max_pool3d(x, 2),
        F.max_pool1d(x[0], 2),
    ],
    avg_pool=lambda x: (
        [F.avg_pool2d(x, 3, 2, 1, True, pad) for pad in (True, False)] + [F.avg_pool3d(x, 2)]
    ),
    adaptive_max_pool=lambda x: [F.adaptive_max_pool2d(x, (3, 2)), F.adaptive_max_pool3d(x, 3)],
    adaptive_avg_pool=lambda x: [F.adaptive_avg_pool2d(x, (3, 2)), F.adaptive_avg_pool3d(x, 3)],
    borders=lambda x: [
        F.pad(y, (1, 2) * (y.ndim - 2), mode)
        for y in (x, x[0])
        for mode in ("reflect", "replicate")
    ],
    resampled=lambda x: [
        F.interpolate(x, scale_factor=1.5),
        F.interpolate(x[0], size=7),
        F.unfold(x, 2, padding=1),
        F.pixel_unshuffle(F.pixel_shuffle(x, 2).sin(), 2),
    ],
)
cases([(3, 2, 2), (8, 2)], "sg", lstm=lstm)
VARIANTS = [(name, kind) for name, case in CASES.items() for kind in case[2] if kind != "g"]


def drawn(name, kind, seed):
    random = np.random.default_rng(seed)
    parts = [random.uniform(0.1, 0.9, (*shape, 2)) for shape in CASES[name][1]]
    dtype = {"c": torch.complex128, "r": torch.float64, "s": torch.float32}[kind]
    return [torch.tensor(x @ ([1, 1j] if kind == "c" else [1, 0]), dtype=dtype) for x in parts]


def forward(name):
    return lambda *xs: torch.utils._pytree.tree_leaves(CASES[name][0](*xs))


def backward(name):
    def gradients(*xs):
        ys = [y for y in forward(name)(*(x.requires_grad_() for x in xs)) if y.requires_grad]
        loss = sum((y + 0.3).sin().abs().sum() for y in ys)
        return list(torch.autograd.grad(loss, xs, materialize_grads=True))

    return gradients


def recorded(function, arguments):
    front_end, recorder = TorchFrontEnd(function), Recorder(())
    return recorder, front_end.record(recorder, arguments, front_end.arrays(arguments))


def assert_agrees(function, name, kind):
    capture = captured(*recorded(function, drawn(name, kind, 0)), {})
    others, front_end = drawn(name, kind, 1), TorchFrontEnd(function)
    arrays = front_end.arrays(others)
    with np.errstate(all="ignore"):
        replayed = CheckedCall(capture, arrays).replay(Float64Engine()).outputs
    for exact, own in zip(replayed, front_end.unrecorded(others, arrays), strict=True):
        own, rtol = (own.astype(float), 1e-4) if kind == "s" else (own, 1e-9)
        np.testing.assert_allclose(exact, own, rtol, rtol / 100, strict=True)


@pytest.mark.parametrize(("name", "kind"), VARIANTS)
def test_a_replay_agrees_with_torch(name, kind):
    assert_agrees(forward(name), name, kind)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), [x for x in VARIANTS if "g" in CASES[x[0]][2]])
def test_a_replay_agrees_with_torchs_backward_pass(name, kind):
    assert_agrees(backward(name), name, kind)


def test_the_cases_reach_every_twin_and_every_move(monkeypatch):
    reached, prepared = set(), operations.OperationMode._prepared

    def noting(mode, call):
        reached.add(call.schema.name)
        return prepared(mode, call)

    monkeypatch.setattr(operations.OperationMode, "_prepared", noting)
    for name, (_, _, kinds) in CASES.items():
        kind = kinds.removesuffix("g")[-1]
        recorded((backward if "g" in kinds else forward)(name), drawn(name, kind, 0))
    tables = (
        twins.TWINS,
        twins.arithmetic.RANGES,
        moves.MOVES,
        decompositions.OWN,
        operations.COPIES,
    )
    assert {name for table in tables for name in table} - reached == set()
