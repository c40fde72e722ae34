import subprocess
import sys

import jax.numpy as jnp

import qnumcheck as qn
from qnumcheck.emulation import arithmetic

PROGRAM = """
import sys, jax, jax.numpy as jnp
from jax._src import pjit, stages
from jax._src.interpreters import mlir, pxla

def hooked_places():
    return [mlir.lower_jaxpr_to_module, pxla.ExecuteReplicated.__call__,
            pjit._get_fastpath_data, stages.Compiled.__call__]

before = hooked_places()
import qnumcheck as qn
circuit = qn.Circuit(1, [qn.Gate("h", (0,))])
assert qn.check(jnp.sin, 0.5) and qn.check(jnp.sin, 0.5, target="cpu")
assert qn.verify("jax", circuit) and qn.verify("jax", circuit, target="cpu")
qn.emulate("cpu")(jnp.sin)(0.5)
assert hooked_places() == before and "qnumcheck.emulation.state" not in sys.modules

with qn.emulate("gpu"):
    once = hooked_places()
assert not set(once) & set(before)
with qn.emulate("tpu"):
    assert hooked_places() == once
"""


def test_only_an_emulation_hooks_into_jax_and_only_once():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_the_real_device_suspends_an_emulation_and_no_target_leaves_it(telltale):
    with qn.emulate("tpu"):
        with arithmetic("complex64", "cpu"):
            assert (telltale @ telltale)[0, 0] == (1 + 2**-8) ** 2
        with arithmetic("complex64"):
            assert (telltale @ telltale)[0, 0] == 1
        with arithmetic(None, precision="highest"):
            assert (telltale @ telltale)[0, 0] == (1 + 2**-8) ** 2


def test_the_dtype_sets_x64():
    with arithmetic("complex128"):
        assert jnp.zeros(1).dtype == "float64"
    assert jnp.zeros(1).dtype == "float32"


def test_the_log_of_the_real_device_still_tells_what_ran(telltale):
    with qn.emulate("cpu") as log:
        telltale + telltale
    assert (log.ran, log.computed, log.emulated) == (True, True, False)
