"""Work that a script puts on the CPU by name, beside the emulated device."""

import jax
import jax.numpy as jnp
import pytest

import qnumcheck as qn
from qnumcheck.emulation import arithmetic


def on(device, a):
    with jax.default_device(device):
        return a @ a


def put(device, a):
    a = jax.device_put(a, device)
    return jax.jit(jnp.matmul)(a, a)


@pytest.mark.parametrize(
    ("work", "is_native"),
    [
        (lambda a: on("cpu", a), True),
        (lambda a: on(jax.devices("cpu")[0], a), True),
        (lambda a: put(jax.local_devices(backend="cpu")[0], a), True),
        (lambda a: on(jax.devices()[0], a), False),
        (lambda a: put(jax.devices("tpu")[0], a), False),
        (lambda a: put(jax.devices(jax.default_backend())[0], a), False),
        (lambda a: put(jax.devices()[0], jax.device_put(a, jax.devices("cpu")[0])), False),
    ],
)
def test_only_work_put_on_the_cpu_by_name_is_native(work, is_native, telltale):
    with arithmetic(None, "tpu", lists=True, beside_host=True) as log:
        assert telltale @ telltale is not None
        results = [float(work(telltale)[0, 0]) for _ in range(2)]
        assert (telltale @ telltale)[0, 0] == 1
    assert results == [(1 + 2**-8) ** 2 if is_native else 1] * 2
    assert ("put on the CPU" in str(log)) == is_native


def test_a_block_of_emulate_covers_the_cpu_too(telltale):
    with qn.emulate("tpu"):
        assert on("cpu", telltale)[0, 0] == on(jax.devices("cpu")[0], telltale)[0, 0] == 1
    assert jax.devices("cpu") == jax.devices()
