"""What is measured on some wires, from the groups in their light cone."""

import copy
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from qnumcheck.circuits import Circuit, Gate, Operation, Repeat
from qnumcheck.circuits.observable import Observable
from qnumcheck.circuits.repeat import written
from qnumcheck.exact import Fixed, mp_context
from qnumcheck.oracle import forms, observables, spectra
from qnumcheck.oracle.classical import without_known_controls
from qnumcheck.oracle.derivatives import pull_back
from qnumcheck.oracle.evolution import check_bytes
from qnumcheck.oracle.groups import Group, is_kept_whole, light_cone, separated, whole
from qnumcheck.oracle.state import HeldState
from qnumcheck.oracle.steps import Wires, gathered


class Terms(NamedTuple):
    """Some terms of an observable, and the groups that they depend on."""

    terms: Sequence[tuple[float, str]]
    groups: list[Group]


def groups_for(circuit: Circuit, wires: Wires, *, as_written: bool = False) -> list[Group]:
    """Return the groups that some wires depend on. ``as_written`` keeps each gate as it is."""
    if is_kept_whole(circuit):
        return [whole(circuit)]
    settled = circuit if as_written else without_known_controls(circuit)
    return separated(light_cone(settled, wires), wires)


def terms_for(circuit: Circuit, observable: Observable, *, as_written: bool = False) -> list[Terms]:
    """Give all the terms one light cone, or each its own, whichever is less work."""

    def cone(terms: Sequence[tuple[float, str]]) -> Terms:
        wires = {wire for _, paulis in terms for wire, letter in enumerate(paulis) if letter != "I"}
        return Terms(
            terms, groups_for(circuit, tuple(sorted(wires)) or (0,), as_written=as_written)
        )

    def work(groups: Sequence[Group]) -> int:
        return sum(forms.whole_work(group.circuit) for group in groups)

    together = cone(observable.terms)
    joint = work(together.groups)
    if len(observable.terms) == 1 or joint <= forms.QUICK_WORK >> 7 or is_kept_whole(circuit):
        return [together]
    apart = [cone([term]) for term in observable.terms]
    single = sum(work(each.groups) for each in apart)
    if single > forms.QUICK_WORK and not as_written:
        whole_ones = [group for group in together.groups if not forms.is_compact(group.circuit)]
        joint = work(whole_ones)
    return apart if single < joint else [together]


def joined(parts: Sequence[tuple[Wires, Fixed]], wires: Wires) -> Fixed:
    """Return the tensor product of flat arrays, each indexed by its wires, in the order given."""
    count = min(len(array.limbs) for _, array in parts)
    check_bytes(1 << len(wires), min(array.bits for _, array in parts))
    arrays = [Fixed(array.limbs[:count]) for _, array in parts]
    product = reduce(lambda a, b: a.reshape(-1, 1) * b.reshape(1, -1), arrays)
    return gathered(product, tuple(wire for own, _ in parts for wire in own), wires)[:, 0]


def probabilities(circuit: Circuit, wires: Wires, bits: int, in_double: bool) -> Fixed:
    parts = _each_group(circuit, wires, bits, in_double, lambda state, own: state.marginal(own))
    result = joined(list(parts), wires)
    # A probability of zero may have come out one last place below it.
    result.limbs[:, np.signbit(result.to_numpy())] = 0
    return result


def density_matrix(circuit: Circuit, wires: Wires, bits: int, in_double: bool) -> Fixed:
    def doubled(rows: Wires) -> Wires:
        return (*rows, *(wire + circuit.qubits for wire in rows))

    parts = _each_group(circuit, wires, bits, in_double, lambda state, own: state.reduced(own))
    flat = joined([(doubled(own), matrix) for own, matrix in parts], doubled(wires))
    return flat.reshape(1 << len(wires), -1)


def entropy(circuit: Circuit, wires: Wires, bits: int, in_double: bool) -> Any:
    # An error of 2**-bits in an eigenvalue near zero is `bits` times that in the entropy.
    bits += spectra.MAX_SPECTRUM_QUBITS + bits.bit_length()
    parts = _each_group(circuit, wires, bits, in_double, lambda s, own: s.with_spectrum_of(own))
    return mp_context(bits).fsum(spectra.von_neumann(matrix) for own, matrix in parts if own)


def expectation(circuit: Circuit, observable: Observable, bits: int, in_double: bool) -> Any:
    bits += len(observable.terms).bit_length()
    mp = mp_context(bits + circuit.qubits.bit_length() + 1)
    values: list[Any] = []
    for terms, groups in terms_for(circuit, observable):
        factors = [
            _values(forms.held(group.circuit, _bits(bits, group, groups), in_double), group, terms)
            for group in groups
        ]
        values += map(mp.fprod, zip([weight for weight, _ in terms], *factors, strict=True))
    return mp.fsum(values)


def gradient(circuit: Circuit, observable: Observable, bits: int) -> list[Any]:
    # A repeat multiplies its angles' derivatives, and their errors, by its count.
    bits += len(observable.terms).bit_length() + circuit.size.bit_length()
    mp = mp_context(bits + circuit.qubits.bit_length() + 1)
    marked = Circuit(circuit.qubits, _distinct(circuit.operations))
    slopes = {id(gate): [mp.zero] * len(gate.angles) for gate, _ in written(marked.operations)}
    for terms, groups in terms_for(marked, observable, as_written=True):
        states = [forms.held_whole(each.circuit, _bits(bits, each, groups)) for each in groups]
        # By the product rule, each group sees each term weighted by all the other groups.
        factors = [
            _values(state, group, terms) if len(groups) > 1 else [1] * len(terms)
            for state, group in zip(states, groups, strict=True)
        ]
        weights = [
            _products_of_the_others(mp.mpf(weight), row)
            for (weight, _), *row in zip(terms, *factors, strict=True)
        ]
        for state, group, *own in zip(states, groups, *weights, strict=True):
            evolution, strings = state.evolution, (_letters(p, group) for _, p in terms)
            column, exponent = observables.costate(
                evolution, state.final, list(zip(own, strings, strict=True))
            )
            operations, start = group.circuit.operations, evolution.start()
            found = iter(pull_back(evolution, operations, start, column, evolution.wires)[0])
            for gate, _ in written(group.operations):
                slopes[id(gate)] = [
                    x + mp.ldexp(next(found), exponent + 1) for x in slopes[id(gate)]
                ]
    return [slope for own in slopes.values() for slope in own]


def _each_group(
    circuit: Circuit,
    wires: Wires,
    bits: int,
    in_double: bool,
    measure: Callable[[HeldState, Wires], Fixed],
) -> Iterator[tuple[Wires, Fixed]]:
    groups = groups_for(circuit, wires)
    # The norm of the answer may be as small as 2**(-wires / 2).
    bits += min(len(wires), forms.MAX_DOUBLE_QUBITS) // 2 * (len(groups) > 1)
    for group in groups:
        own = group.own(wires)
        state = forms.held(group.circuit, _bits(bits, group, groups), in_double)
        yield tuple(group.wires[place] for place in own), measure(state, own)


def _bits(bits: int, group: Group, groups: Sequence[Group]) -> int:
    """Leave room for the errors that sums over a group gather, and for the other groups'."""
    return bits + min(len(group.wires), forms.MAX_DOUBLE_QUBITS) + (len(groups) - 1).bit_length()


def _letters(paulis: str, group: Group) -> str:
    return "".join(paulis[wire] for wire in group.wires)


def _values(state: HeldState, group: Group, terms: Sequence[tuple[float, str]]) -> list[Any]:
    strings = [_letters(paulis, group) for _, paulis in terms]
    values = {string: state.expectation(string) for string in dict.fromkeys(strings)}
    return [values[string] for string in strings]


def _products_of_the_others(weight: Any, factors: Sequence[Any]) -> list[Any]:
    before = accumulate(factors[:-1], operator.mul, initial=weight)
    after = [*accumulate(factors[:0:-1], operator.mul, initial=weight * 0 + 1)][::-1]
    return [a * b for a, b in zip(before, after, strict=True)]


def _distinct(operations: Sequence[Operation]) -> list[Operation]:
    """Copy the operations, so that each gate as written is an object of its own."""
    return [
        copy.copy(item)
        if isinstance(item, Gate)
        else Repeat(_distinct(item.operations), item.times)
        for item in operations
    ]
