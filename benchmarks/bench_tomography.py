"""Chains against pyGSTi's map simulator on its standard designs, by CPU time in float64.

It needs ``pip install pygsti``.
"""

import resource
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
from ratios import Ratio, best_time

import qnumcheck as qn

cpu_time = partial(best_time, clock=time.process_time)


def compared(pack: str, length: int, goals: tuple[float, float] | None = None) -> Iterator[Ratio]:
    design = import_module(f"pygsti.modelpacks.{pack}")
    model = design.target_model("full").depolarize(op_noise=0.01, spam_noise=0.01)
    model.sim = "map"
    circuits = list(design.create_gst_experiment_design(length).all_circuits_needing_data)
    layout = model.sim.create_layout(circuits, array_types=("e", "ep"))
    names, povm = list(model.operations), model.povms["Mdefault"]
    indices, outcomes = zip(*map(layout.indices_and_outcomes, circuits), strict=True)
    rows = np.stack([np.r_[each] for each in indices])

    plan = qn.chains.plan([[names.index(layer) for layer in each] for each in circuits])
    gates = jnp.asarray([model.operations[name].to_dense() for name in names])
    state = jnp.asarray(model.preps["rho0"].to_dense())
    effects = jnp.asarray([povm[outcome].to_dense() for (outcome,) in outcomes[0]])
    ours = jax.jit(lambda gates: plan.apply(gates, state) @ effects.T)
    theirs = np.empty(layout.num_elements)
    title = f"{pack}, length {length}, {len(circuits):,} circuits"
    times = (
        cpu_time(lambda: model.sim.bulk_fill_probs(theirs, layout), 10),
        cpu_time(lambda: ours(gates).block_until_ready(), 20),
    )
    np.testing.assert_allclose(ours(gates), theirs[rows], atol=1e-11)
    detail = "{:.3g} s against {:.3g} s".format
    yield Ratio(
        f"{title}: pyGSTi ÷ plan", times[0] / times[1], goals and goals[0], None, detail(*times)
    )
    if len(state) > 4 and not goals:
        return  # pyGSTi would take minutes.

    own = cpu_time(lambda: plan.jacobian(gates, state, effects).block_until_ready(), 3)
    if goals:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        yield Ratio("  the process's peak memory after our Jacobian, GB", peak, at_most=2)
    slopes = np.empty((layout.num_elements, model.num_params))
    times = cpu_time(lambda: model.sim.bulk_fill_dprobs(slopes, layout), 1), own
    jacobian = np.asarray(plan.jacobian(gates, state, effects))
    for index, name in enumerate(names):
        wanted = slopes[:, model.operations[name].gpindices][rows]
        # pyGSTi takes finite differences.
        error = abs(jacobian[:, :, index].reshape(wanted.shape) - wanted).max()
        if error > 1e-4 * abs(wanted).max():
            raise AssertionError(f"{title}: the Jacobians by {name} differ by {error}")
    yield Ratio("  the Jacobian", times[0] / times[1], goals and goals[1], None, detail(*times))


def measure() -> Iterator[Ratio]:
    jax.config.update("jax_enable_x64", True)
    yield from compared("smq2Q_XYICNOT", 16, goals=(1, 5))
    yield from compared("smq1Q_XYI", 16)
    yield from compared("smq1Q_XYI", 256)
    yield from compared("smq2Q_XYICNOT", 256)
