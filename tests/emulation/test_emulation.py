import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import qnumcheck as qn
from qnumcheck.core import context

NATIVE = (1 + 2**-8) ** 2


def square(a):
    return a @ a


def corner(a):
    return np.asarray(a).ravel()[0]


@jax.custom_jvp
def with_custom_jvp(a):
    return a


with_custom_jvp.defjvp(lambda primals, tangents: (primals[0], primals[0] @ tangents[0]))


@jax.custom_vjp
def with_custom_vjp(a):
    return a


with_custom_vjp.defvjp(lambda a: (a, a), lambda a, cotangent: (a @ cotangent,))

custom_square = jax.custom_jvp(square)
custom_square.defjvp(lambda primals, tangents: (square(*primals), *tangents))

WAYS_TO_SQUARE = {
    "eager": square,
    "jit": jax.jit(square),
    "nested jit": jax.jit(lambda a: jax.jit(square)(a)),
    "vmap": lambda a: jax.vmap(square)(a[None]),
    "grad": lambda a: jax.grad(lambda b: jnp.sum((a @ b) * a))(a),
    "scan": lambda a: lax.scan(lambda c, _: (c @ c, None), a, length=1)[0],
    "while_loop": lambda a: lax.while_loop(
        lambda c: c[0] < 1, lambda c: (c[0] + 1, square(c[1])), (0, a)
    )[1],
    "cond": lambda a: lax.cond(a[0, 0] > 0, square, jnp.negative, a),
    "checkpoint": jax.jit(jax.checkpoint(square)),
    "custom_jvp": jax.jit(lambda a: jax.jvp(with_custom_jvp, (a,), (a,))[1]),
    "inside custom_jvp": jax.jit(custom_square),
    "custom_vjp": jax.jit(lambda a: jax.vjp(with_custom_vjp, a)[1](a)[0]),
    "custom_linear_solve": lambda a: lax.custom_linear_solve(lambda x: x, a, lambda _, b: a @ b),
    "ahead of time": lambda a: jax.jit(square).lower(a).compile()(a),
}


@pytest.mark.parametrize("way", WAYS_TO_SQUARE)
def test_it_holds_under_every_transformation_and_leaves_nothing_behind(way, telltale):
    function = WAYS_TO_SQUARE[way]
    assert corner(function(telltale)) == NATIVE
    with qn.emulate("tpu") as log:
        assert corner(function(telltale)) == 1
    assert log.products
    assert corner(function(telltale)) == NATIVE


@pytest.mark.parametrize(
    "setting",
    [
        jax.disable_jit,
        lambda: jax.enable_x64(True),
        lambda: jax.debug_nans(True),
        lambda: jax.numpy_dtype_promotion("strict"),
        lambda: jax.numpy_rank_promotion("raise"),
    ],
)
def test_it_holds_under_jax_settings(setting, telltale):
    with setting(), qn.emulate("tpu"):
        assert corner(square(telltale)) == 1
        assert corner(jax.nn.sigmoid(telltale)) == pytest.approx(0.7318259, abs=2e-5)


def test_blocks_nest_and_the_real_device_is_native_again(telltale):
    with qn.emulate("tpu"):
        with qn.emulate("cpu") as log:
            assert (corner(square(telltale)), context.current().target.name) == (NATIVE, "cpu")
        assert (corner(square(telltale)), context.current().target.name) == (1, "tpu-v5e")
    assert log.ran
    assert not log.products
    assert context.current().target is None


def test_an_exception_ends_the_block(telltale):
    with pytest.raises(KeyError), qn.emulate("tpu"):
        raise KeyError
    assert corner(square(telltale)) == NATIVE


def test_it_decorates_and_can_be_entered_again(telltale):
    tpu = qn.emulate("tpu")
    decorated = tpu(square)
    with tpu, tpu:
        assert corner(decorated(telltale)) == 1
    assert (corner(decorated(telltale)), decorated.__name__) == (1, "square")
    assert corner(square(telltale)) == NATIVE


def test_it_refuses_to_decorate_what_would_run_after_the_block():
    def generator():
        yield

    async def coroutine():
        pass

    for function in (generator, coroutine):
        with pytest.raises(qn.UsageError, match="cannot decorate"):
            qn.emulate("tpu")(function)


def test_it_refuses_to_begin_inside_a_trace_where_it_would_do_nothing(telltale):
    inside = jax.jit(qn.emulate("tpu")(square))
    with pytest.raises(qn.UsageError, match=r"above @jax\.jit"):
        inside(telltale)
    with qn.emulate("tpu"):
        assert corner(inside(telltale)) == 1


def test_a_block_belongs_to_its_thread(telltale):
    barrier = threading.Barrier(2, timeout=60)
    function = jax.jit(square)

    def work(target):
        with qn.emulate(target) as log:
            barrier.wait()
            values = {corner(function(telltale)) for _ in range(20)}
            barrier.wait()
        return values, len(log.products)

    with ThreadPoolExecutor(2) as pool, qn.emulate("tpu") as outer:
        assert list(pool.map(work, ["tpu", "cpu"])) == [({1}, 1), ({NATIVE}, 0)]
        assert corner(pool.submit(square, telltale).result()) == NATIVE
    assert not outer.ran


def test_a_later_block_compiles_nothing_anew(telltale, caplog):
    function = jax.jit(lambda a: jnp.sin(a @ a))
    compiled = []
    for _ in range(2):
        caplog.clear()
        with qn.emulate("tpu"), jax.log_compiles():
            function(telltale)
        compiled.append("Compiling" in caplog.text)
    assert compiled == [True, False]


def test_float64_is_refused_on_a_tpu_with_the_reason_and_the_line():
    with jax.enable_x64(True), qn.emulate("tpu"):
        assert (jnp.asarray(np.ones(2), jnp.float32) * 2.0).dtype == jnp.float32
        for work in (jnp.sin, jax.jit(lambda x: 1j * x), lambda x: lax.map(jnp.square, x)):
            with pytest.raises(qn.UnsupportedError, match=r"test_emulation\.py:\d+: .* no float64"):
                work(np.ones(2))


def test_a_model_is_not_exported_or_lowered_for_an_accelerator(telltale):
    with qn.emulate("tpu"):
        with pytest.raises(qn.UnsupportedError, match="Export outside"):
            jax.export.export(jax.jit(square))(telltale)
        with pytest.raises(qn.UnsupportedError, match="real accelerator"):
            jax.jit(square).trace(telltale).lower(lowering_platforms=("tpu",))


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype", "ignore::DeprecationWarning")
def test_a_pennylane_qnode_and_its_gradient(monkeypatch):
    qml = pytest.importorskip("pennylane")
    if not hasattr(jax.core, "is_concrete"):  # PennyLane 0.45 needs it, and JAX 0.12 has none.

        def is_concrete(tracer):
            return tracer.to_concrete_value() is not None

        monkeypatch.setattr(jax.core, "is_concrete", is_concrete, raising=False)

    @qml.qnode(qml.device("default.qubit", wires=3), interface="jax")
    def node(angle):
        qml.RX(angle, 0)
        qml.IsingXX(angle, [0, 1])
        qml.CNOT([1, 2])
        return qml.expval(qml.Z(0))

    function = jax.jit(jax.value_and_grad(node))
    exact = np.array([np.cos(0.7) ** 2, -np.sin(1.4)])
    with qn.emulate("tpu") as log:
        assert 1e-4 < abs(np.array(function(0.7)) - exact).max() < 5e-2
        assert 1e-4 < abs(node(jnp.float32(0.7)) - exact[0]) < 5e-2
        with jax.default_matmul_precision("highest"):
            assert abs(np.array(function(0.7)) - exact).max() < 5e-6
    assert {product.file for product in log.products} == {__file__}


def test_an_optax_loop_stalls_at_the_rounding_of_the_target():
    optax = pytest.importorskip("optax")
    random = np.random.default_rng(0)
    inputs = np.linalg.qr(random.standard_normal((8, 4)))[0].astype(np.float32)
    truth = random.standard_normal((4, 3)).astype(np.float32)
    optimiser = optax.sgd(0.25, momentum=0.3)

    @jax.jit
    def step(weights, state):
        gradient = jax.grad(lambda w: jnp.sum((inputs @ w - inputs @ truth) ** 2))(weights)
        updates, state = optimiser.update(gradient, state)
        return optax.apply_updates(weights, updates), state

    def error():
        weights = jnp.zeros_like(truth)
        state = optimiser.init(weights)
        for _ in range(60):
            weights, state = step(weights, state)
        return abs(weights - truth).max()

    with qn.emulate("tpu"):
        assert 1e-4 < error() < 5e-2
    assert error() < 1e-6


def python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )


def test_results_outside_a_block_are_bit_for_bit_as_before_and_devices_may_be_many():
    ended = python(
        """
import jax, jax.numpy as jnp, numpy as np
x = np.random.default_rng(0).standard_normal((8, 8), dtype=np.float32)
f = lambda a: jnp.tanh(a @ a) + jnp.matmul(jnp.exp(1j * a), a, precision="high").real
before = jax.jit(f)(x), jax.jit(f).lower(x).as_text()

import qnumcheck as qn
with qn.emulate("tpu"):
    emulated = jax.jit(f)(x)
    with jax.set_mesh(jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Explicit,))):
        rows = jax.device_put(x, jax.P("x"))
        spread = jax.jit(lambda a: jnp.matmul(jnp.exp(1j * a), x, precision="high").real
                         + jnp.tanh(a @ x))(rows)
assert abs(emulated - before[0]).max() > 1e-4
assert abs(np.asarray(spread) - np.asarray(emulated)).max() < 2e-4
jax.clear_caches()
assert (jax.jit(f)(x) == before[0]).all() and jax.jit(f).lower(x).as_text() == before[1]
""",
        JAX_NUM_CPU_DEVICES="2",
    )
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize(
    "move",
    [
        "del pjit._get_fastpath_data",
        # The name is still there, but JAX no longer calls it.
        "pxla.mlir = types.SimpleNamespace(**vars(pxla.mlir))",
    ],
)
def test_moved_internals_give_a_clear_error_every_time(move):
    ended = python(
        f"""
import types, qnumcheck as qn
from jax._src import pjit
from jax._src.interpreters import pxla
{move}
for _ in range(2):
    try:
        with qn.emulate("tpu"):
            print("entered")
    except qn.UnsupportedError as error:
        print(error)
"""
    )
    assert ended.stdout.count("whose internals have changed") == 2, ended
