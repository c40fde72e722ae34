"""``advise``: its arguments, and what kind of thing it is asked about."""

from contextlib import nullcontext
from typing import Any

from qnumcheck.advisor.measure import advise_circuits
from qnumcheck.advisor.readouts import Workload, default_readout
from qnumcheck.advisor.result import Advice
from qnumcheck.circuits import as_circuit
from qnumcheck.circuits.frameworks import framework_of
from qnumcheck.circuits.frameworks.observables import as_pauli_terms
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.core import arguments
from qnumcheck.core.errors import UsageError
from qnumcheck.core.loading import is_instance
from qnumcheck.core.progress import Progress, listening


def advise(
    circuit: object,
    *args: Any,
    atol: float | None = None,
    shots: int | None = None,
    observable: ObservableLike | None = None,
    trainable: bool = False,
    max_work: float = MAX_WORK,
    progress: Progress | None = None,
    **kwargs: Any,
) -> Advice:
    """Run a circuit, a QNode or a torch model in each arithmetic, and find the cheapest that does.

    A QNode or a model is called with ``args`` and ``kwargs``. The tolerance is ``atol``, or the
    noise of ``shots`` measurements. It applies to the expectation of ``observable``; without one,
    to PennyLane's own measurements or the model's outputs; failing those, to the state (``atol``)
    or the probabilities (``shots``). ``trainable`` tries other angles as well, and holds the
    gradient to the same tolerance. A model's gradient is judged unless gradients are turned off.
    """
    is_model = is_instance(circuit, "torch.nn", "Module")
    if is_model and (atol is None or shots is not None or observable is not None):
        raise UsageError(
            "a model is judged by its outputs: give atol, the largest error that you accept, as in "
            "advise(model, batch, atol=0.01), and not shots or observable"
        )
    if (atol is None) == (shots is None):
        raise UsageError("give one tolerance: atol (--atol), or shots (--shots) for shot noise")
    if shots is None:
        atol = arguments.tolerance("atol", atol, may_be_zero=False)
    else:
        shots = arguments.whole_number("shots", shots, most=10**18)
    max_work = arguments.limit("max_work", max_work)

    with listening(progress) if progress else nullcontext():
        if not is_model:
            workload = _workload(circuit, args, kwargs, observable, sampled=shots is not None)
            return advise_circuits(workload, atol, shots, trainable, max_work)
        from qnumcheck.advisor.model.search import advise_model

        assert atol is not None
        return advise_model(circuit, args, kwargs, atol, trainable)


def _workload(
    given: object,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    observable: ObservableLike | None,
    sampled: bool,
) -> Workload:
    is_qnode, framework = is_instance(given, "pennylane", "QNode"), framework_of(given)
    if hasattr(given, "__array__") and not framework:
        raise UsageError(
            "advise runs a model or a QNode itself, so it cannot take a result: "
            "write advise(model, batch, atol=...)"
        )
    if not is_qnode and not framework and callable(given):
        raise UsageError(
            "advise takes a circuit, a QNode or a torch.nn.Module, not any other function. "
            "Make it the forward of a Module, or ask qn.check about it"
        )
    if not is_qnode and (args or kwargs):
        extra = f"the argument {next(iter(kwargs))}" if kwargs else "arguments"
        raise UsageError(f"only a QNode or a model is called, so a circuit cannot take {extra}")
    if is_qnode or framework == "pennylane":
        from qnumcheck.advisor import pennylane

        tapes = pennylane.tapes_of(given, args, kwargs) if is_qnode else [given]
        return pennylane.workload(tapes, as_pauli_terms(observable, tapes[0]), sampled)
    circuit = as_circuit(given)
    return Workload((default_readout(circuit, as_pauli_terms(observable, given), sampled),))
