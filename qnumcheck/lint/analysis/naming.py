"""What a name says about its value. It is asked only when the producing operation is silent."""

import re
from enum import StrEnum, auto
from functools import lru_cache


class Tag(StrEnum):
    """What a value stands for."""

    ANGLE = auto()
    AVERAGE = auto()
    CIRCUIT = auto()
    COMPLEX = auto()
    COUNT = auto()
    COVARIANCE = auto()
    DENSITY = auto()
    EIGENVALUES = auto()
    EPSILON = auto()
    FIDELITY = auto()
    GATE = auto()
    HERMITIAN = auto()
    OVERLAP = auto()
    PARAMETERS = auto()
    PLURAL = auto()
    PROBABILITY = auto()
    SHOTS = auto()
    SINGULAR_VALUES = auto()
    STATE = auto()
    STEP = auto()
    TIME = auto()


_NOUNS = {
    "angle theta phi phase": {Tag.ANGLE},
    "expval expect expectation mean avg average moment": {Tag.AVERAGE},
    "circuit qnode qlayer qcircuit ansatz vqc pqc qnn": {Tag.CIRCUIT},
    "count size length dim dimension index idx qubits wires": {Tag.COUNT},
    "cov covariance covar gram sigma metric": {Tag.COVARIANCE},
    "dm density": {Tag.DENSITY, Tag.STATE, Tag.HERMITIAN},
    "rho": {Tag.DENSITY, Tag.STATE, Tag.HERMITIAN, Tag.COMPLEX},
    "eigenvalue eigenval eigval evals eigs evs spectrum": {Tag.EIGENVALUES},
    "eps epsilon tiny tol atol tolerance jitter": {Tag.EPSILON},
    "fidelity fid": {Tag.FIDELITY},
    "gate unitary u propagator kraus pauli hadamard cnot": {Tag.GATE},
    "hamiltonian ham hamil hermitian observable": {Tag.HERMITIAN},
    "overlap braket": {Tag.OVERLAP},
    "param parameter weights coeffs controls": {Tag.PARAMETERS},
    "prob probability population": {Tag.PROBABILITY},
    "shots nshots": {Tag.SHOTS, Tag.COUNT},
    "state amplitudes amps": {Tag.STATE},
    "psi ket bra statevector wavefunction": {Tag.STATE, Tag.COMPLEX},
    "dt step timestep tstep stepsize resolution": {Tag.STEP},
    "t time duration tmax tf delay": {Tag.TIME},
}
_TAGS = {noun: frozenset(tags) for nouns, tags in _NOUNS.items() for noun in nouns.split()}

# Words that may follow a noun without changing what it is, as in ``psi_final``.
_QUALIFIER = re.compile(
    r"[a-z]{1,2}|new|old|out|init|initial|final|target|ideal|exact|approx|ref|next|prev|noisy|true"
    r"|vec|vector|mat|matrix|tensor|array|arr|operator|dag|dagger|conj|reduced|total|max|end|start"
    r"|left|right|est|pred|val|value|size|fn|func|layer|half|single|double|statevector"
)
# A symbol comes before its description, as in ``psi_ground`` and ``t_gate``.
_SYMBOLS = ("psi", "rho", "theta", "t", "dt")
_KINDS = {Tag.GATE, Tag.STATE}
_MEASURE = re.compile(r"norm|trace|shape|len|rank|purity|entropy|error|real|imag|abs|sq|list|batch")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COUNTING = ("n", "num", "number")
_NOT_QUANTUM = frozenset(
    {"opt", "optimizer", "random", "rng", "hidden", "cell", "train", "forget", "update", "reset"}
    | {
        "is",
        "has",
        "log",
        "lstm",
        "rnn",
        "sqrt",
        "eff",
        "effective",
        "non",
        "nonhermitian",
        "nh",
        "xeb",
    }
)


@lru_cache(maxsize=1 << 16)
def tags_of_name(name: str) -> frozenset[Tag]:
    """Return the tags of a name's head noun: ``gate_time`` is a time, ``psi_0`` a state."""
    if re.fullmatch(r"H_?\d*", name):
        return _TAGS["hamiltonian"]
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or _NOT_QUANTUM.intersection(words):
        return frozenset()
    if words[0] in _COUNTING:
        return _TAGS["shots" if "shots" in words else "count"]
    if words[-2:] in (["delta", "t"], ["step", "size"]):
        return _TAGS["step"]
    if words[0] in _SYMBOLS and not _MEASURE.fullmatch(words[-1]) and _noun(words[-1]) <= _KINDS:
        return _TAGS[words[0]]
    # A qualifier that is a noun too, such as the t of ``psi_t``, counts only if no noun precedes.
    while len(words) > 1 and _QUALIFIER.fullmatch(words[-1]) and words[-1] not in ("dt", "size"):
        qualifier = words.pop()
        if qualifier in _TAGS and not _noun(words[-1]):
            return _TAGS[qualifier]
    return _noun(words[-1])


def _noun(word: str) -> frozenset[Tag]:
    if word in _TAGS:
        return _TAGS[word]
    singular = re.sub(r"ies$", "y", word).removesuffix("s")
    return _TAGS[singular] | {Tag.PLURAL} if singular in _TAGS else frozenset()
