"""``verify``: is this simulator as accurate as its dtype promises?"""

from collections.abc import Iterable, Iterator, Mapping

from hypothesis.strategies import SearchStrategy
from numpy.typing import DTypeLike

from qnumcheck import budgets, dtypes, strategies
from qnumcheck.circuits import Circuit, as_circuit
from qnumcheck.circuits.frameworks import framework_of
from qnumcheck.circuits.frameworks.observables import as_pauli_terms
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core import context
from qnumcheck.core.arguments import limit
from qnumcheck.core.errors import UsageError
from qnumcheck.core.hazards import Cause
from qnumcheck.core.progress import Progress, listening
from qnumcheck.emulation import arithmetic
from qnumcheck.search import chosen_seed, effort
from qnumcheck.simulators import Simulator, SimulatorLike, load_simulator
from qnumcheck.targets import Target, get_target, resolve_target
from qnumcheck.verification import peers, plan
from qnumcheck.verification.causes import of_circuits
from qnumcheck.verification.comparison import Comparison
from qnumcheck.verification.cures import tried
from qnumcheck.verification.harness import Harness
from qnumcheck.verification.result import Verification, worst_of


def verify(
    simulator: SimulatorLike = "jax",
    circuits: object = None,
    *,
    dtype: DTypeLike | None = None,
    target: str | Target | None = None,
    precision: str | None = None,
    examples: int | None = None,
    seed: int | None = None,
    atol: float | None = None,
    up_to_phase: bool = False,
    bit_order: str = "big",
    quantity: str = "state",
    observable: ObservableLike | None = None,
    wires: Iterable[int] | None = None,
    indices: Iterable[int] | None = None,
    max_work: float = MAX_WORK,
    progress: Progress | None = None,
) -> Verification:
    """Run a simulator on circuits, and hold each result against the oracle and its budget.

    ``circuits`` is a strategy, a list, a mapping from names, or one circuit; left out, ``examples``
    (100) are generated. A generated failure is shrunk. ``progress(label, done, total)`` is called
    before each circuit.
    """
    # Joined processes must all draw the same circuits.
    seed = chosen_seed(0 if seed is None and peers.are_joined() else seed)
    examples = effort(examples)
    dtype_name = dtypes.in_force(dtype)
    with arithmetic(dtype_name):  # A module's constants are made when it is imported.
        loaded = load_simulator(simulator)
    if dtype_name is None and "dtype" in loaded.options:
        dtype_name = "complex64"
    device = _target_for(loaded, target)
    device.product(precision or "default")
    budgets.check_dtype(dtype_name or "complex64", device)
    if isinstance(circuits, Iterator):
        circuits = list(circuits)
    asked = Quantity(quantity, as_pauli_terms(observable, _first(circuits)), wires, indices)
    if asked.name == "amplitudes" and not (loaded.distribution or "indices" in loaded.options):
        asked.indices()  # None can be chosen for a simulator that cannot be told of them.
    bit_order = loaded.bit_order if bit_order == "big" else bit_order
    comparison = Comparison(asked, device, atol, up_to_phase, bit_order)
    harness = Harness(loaded, comparison, dtype_name, precision, limit("max_work", max_work))

    circuits = strategies.circuits() if circuits is None else circuits
    with listening(progress):
        if not isinstance(circuits, SearchStrategy):
            ran = plan.run_given(harness, _named(circuits))
        else:
            ran = plan.StrategyRun(harness, circuits, examples, seed).results()
    harness.require_jax()

    causes: tuple[Cause, ...] = ()
    outcomes = ran.witnesses[:1] or [group.worst for group in ran.groups]
    worst = worst_of(outcomes) if outcomes else None
    if ran.witnesses and not ran.witnesses[0].problem:
        products = harness.log_of(ran.witnesses[0].circuit).products if harness.emulated else ()
        passed = [group.worst for group in ran.groups if group.worst.ok]
        found = of_circuits(
            ran.witnesses, comparison, products, inferred=not dtype_name, passed=passed
        )
        causes = tuple(tried(cause, ran.witnesses, harness) for cause in found)
    result = Verification(
        results=tuple(ran.groups),
        worst=worst,
        causes=causes,
        simulator=loaded.name,
        quantity=asked.name,
        dtype=(dtype_name or "complex64") if worst is None else worst.dtype,
        dtype_inferred=dtype_name is None and worst is not None and not worst.problem,
        target=device.name,
        emulated=harness.emulated,
        precision=precision,
        seed=seed if isinstance(circuits, SearchStrategy) else None,
        untested=ran.untested,
        notes=harness.log.caveats,
    )
    if worst is not None:
        subject = f"{asked.name} of {loaded.name}"
        worst.announce("verify", subject, worst.status, worst.dtype, device.name, harness.emulated)
    return result


def _target_for(simulator: Simulator, name: str | Target | None) -> Target:
    if simulator.may_use_jax:
        return resolve_target(name)
    target = get_target(name or context.current().target or "cpu")
    if target.name != "cpu":
        raise UsageError(
            f"the target {target} cannot apply to the simulator {simulator.name}, which computes "
            "on the CPU without JAX. Leave the target out, or use the simulator jax or pennylane."
        )
    return target


def _named(circuits: object) -> dict[str, Circuit]:
    if isinstance(circuits, Mapping):
        return {str(name): as_circuit(circuit) for name, circuit in circuits.items()}
    if framework_of(circuits) or isinstance(circuits, str) or not isinstance(circuits, Iterable):
        return {"circuit": as_circuit(circuits)}
    return {f"circuit {index}": as_circuit(circuit) for index, circuit in enumerate(circuits)}


def _first(circuits: object) -> object:
    """Return the first of the circuits given, whose qubits an observable may name."""
    members = list(circuits.values()) if isinstance(circuits, Mapping) else circuits
    return next(iter(members), None) if isinstance(members, list | tuple) else members
