"""States that are spread over devices and processes. JAX fixes its devices as it starts."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

pytestmark = pytest.mark.slow

START = """
import os, sys, time, jax, numpy as np, pytest, qnumcheck as qn
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from qnumcheck import strategies as qst
from qnumcheck.simulators.jax_sharded import run
from qnumcheck.verification import peers

gates = [qn.Gate("ry", (wire,), (1.0 + wire,)) for wire in range(8)]
circuit = qn.Circuit(8, [*gates, qn.Gate("crx", (0, 7), (0.4,)), qn.Gate("cx", (5, 1))])
exact = np.asarray(qn.oracle.state(circuit)).astype("complex64")

def faulty(state, device):
    parts = [s.data * (1 + 1e-3 * (s.device == device)) for s in state.addressable_shards]
    return jax.make_array_from_single_device_arrays(state.shape, state.sharding, parts)
"""

DEVICES = """
jax.config.update("jax_num_cpu_devices", 8)
state = run(circuit)
assert {shard.data.shape for shard in state.addressable_shards} == {(32,)}
assert np.allclose(np.concatenate([s.data for s in state.addressable_shards]), exact, 0, 1e-6)
mesh = Mesh(np.array(jax.devices()).reshape(2, 2, 2), ("a", "b", "c"))
layouts = [PartitionSpec(None, "c", None, None, "a"), PartitionSpec()]
others = [jax.device_put(exact.reshape([2] * 8), NamedSharding(mesh, each)) for each in layouts]

whole = type(state)._value
def never_gathered(array):
    assert len(array.sharding.device_set) == 1, "gathered"
    return whole.fget(array)
type(state)._value = property(never_gathered)

for each in (state, *others):
    assert qn.assert_matches(each, circuit, up_to_phase=True)
    with pytest.raises(AssertionError, match="failed.*on device 5"):
        qn.assert_matches(faulty(each, jax.devices()[5]), circuit)
assert qn.verify(run, circuit, quantity="probabilities")
assert qn.verify(run, qst.circuits(qubits=8, gates=["h", "cx"], max_depth=20), examples=3, seed=0)
assert qn.verify(run, circuit, target="tpu-v5e").status == "failed"
"""

JOINED = """
port, me = sys.argv[1], int(sys.argv[2])
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(
    f"127.0.0.1:{port}", 2, me, coordinator_bind_address=f"127.0.0.1:{port}",
    cluster_detection_method="deactivate", heartbeat_timeout_seconds=20,
)
assert qn.verify(run, circuit)
result = qn.verify(lambda circuit: faulty(run(circuit), jax.devices()[3]), circuit)
assert result.status == "failed", result
print("error", result.error, flush=True)
with pytest.raises(qn.UsageError, match="different circuits"):
    qn.assert_matches(run(circuit), qn.Circuit(8, gates[me:]))

state = run(circuit)
if me:
    os._exit(0)
for attempt in (lambda: qn.assert_matches(state, circuit), lambda: qn.verify(run, circuit)):
    with pytest.raises(qn.UnsupportedError, match="peer process was lost"):
        attempt()
print("told", flush=True)
os._exit(0)
"""


def test_eight_devices():
    subprocess.run([sys.executable, "-c", START + DEVICES], check=True, timeout=300)


def test_two_processes_agree_and_a_lost_one_ends_the_run():
    if not socket.gethostbyname(socket.gethostname()).startswith("127."):
        pytest.skip("JAX's collectives would listen on this host's address, and not on loopback")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    with ExitStack() as stack:
        processes = []
        for me in "01":
            command = [sys.executable, "-c", START + JOINED, port, me]
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            stack.callback(processes[-1].kill)
        first, second = (each.communicate(timeout=300)[0].splitlines() for each in processes)
    assert first[-2:] == [second[-1], b"told"]
