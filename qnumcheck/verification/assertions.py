"""``assert_matches``: is this one result as accurate as its dtype promises?"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from qnumcheck import dtypes
from qnumcheck.circuits import as_circuit
from qnumcheck.circuits.frameworks.observables import as_pauli_terms
from qnumcheck.circuits.limits import MAX_WORK
from qnumcheck.circuits.observable import ObservableLike
from qnumcheck.circuits.quantity import Quantity
from qnumcheck.core.wording import device_label, printable
from qnumcheck.targets import Target, is_being_emulated, resolve_target
from qnumcheck.verification.causes import of_circuits
from qnumcheck.verification.comparison import Comparison, Outcome
from qnumcheck.verification.result import explanation


def assert_matches(
    value: object,
    circuit: object,
    *,
    dtype: DTypeLike | None = None,
    target: str | Target | None = None,
    atol: float | None = None,
    up_to_phase: bool = False,
    bit_order: str = "big",
    quantity: str = "state",
    observable: ObservableLike | None = None,
    wires: Iterable[int] | None = None,
    indices: Iterable[int] | None = None,
    max_work: float = MAX_WORK,
) -> Outcome:
    """Raise ``AssertionError`` unless a value is within a budget that is narrow enough to tell."""
    __tracebackhide__ = True
    converted, asked = (
        as_circuit(circuit),
        Quantity(quantity, as_pauli_terms(observable, circuit), wires, indices),
    )
    if asked.name == "amplitudes":
        asked.indices()
    dtype_name = dtypes.in_force(dtype)
    device = resolve_target(target)
    comparison = Comparison(asked, device, atol, up_to_phase, bit_order)
    comparison.check(converted, max_work, dtype_name)
    outcome = comparison.judge(value, converted, dtype_name)
    emulated = is_being_emulated(device)
    subject = f"{asked.name}, {converted.qubits} qubits, {converted.size} gates"
    outcome.announce(
        "assert_matches", subject, outcome.status, outcome.dtype, device.name, emulated
    )
    if outcome.ok:
        return outcome

    setting = outcome.dtype + ", inferred from the value" * (dtype_name is None)
    lines = [
        f"{outcome.status}: {printable(str(outcome))}",
        f"{asked.name.replace('_', ' ')} in {setting}, on {device_label(device, emulated)}",
    ]
    if outcome.value is not None:
        exact = comparison.exact(converted, outcome.dtype)
        gaps = np.abs(comparison.difference(outcome.value, exact))
        index = tuple(map(int, np.unravel_index(gaps.argmax(), gaps.shape)))
        got, wanted = np.real_if_close([outcome.value[index], exact[index]], tol=1e-300)
        place = f" at {list(index)}" if index else ""
        lines.append(f"largest difference{place}: got {got}, exact {wanted}")
    causes = of_circuits([outcome], comparison, inferred=dtype_name is None)
    raise AssertionError("\n".join(lines + explanation(outcome, causes, "circuit")))
