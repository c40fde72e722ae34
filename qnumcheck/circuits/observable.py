"""Weighted sums of Pauli strings. In ``"ZI"``, Z acts on wire 0."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from qnumcheck.core.errors import UsageError
from qnumcheck.tensors import without_tensors

ObservableLike: TypeAlias = (
    str | Mapping[str, float] | Iterable[tuple[float, str]] | Iterable[tuple[str, float]]
)

_TERM = re.compile(r"\s*([+-]?)\s*(?:((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*\*?\s*)?([IXYZ]+)\s*")
_FORMS = """a Pauli string such as "ZI", a sum such as "0.5*ZI - XX", or {"ZI": 0.5, "XX": -1}"""


@dataclass(frozen=True)
class Observable:
    """Pauli strings of one length, each with a real weight."""

    terms: tuple[tuple[float, str], ...]

    @property
    def qubits(self) -> int:
        return len(self.terms[0][1])

    @property
    def weight(self) -> float:
        """The sum of the weights' sizes, which bounds the norm."""
        return sum(abs(weight) for weight, _ in self.terms)


def as_observable(given: ObservableLike, qubits: int | None = None) -> Observable:
    """Read an observable in any of its forms, and check it against a number of qubits."""
    pairs: Iterable[Any]
    if isinstance(given, str):
        pairs = _parse(given)
    else:
        pairs = given.items() if isinstance(given, Mapping) else given
    try:
        terms = tuple(_term(*pair) for pair in pairs)
    except (TypeError, ValueError, OverflowError):
        terms = ()
    if not terms:
        raise UsageError(f"an observable is {_FORMS}, with finite real weights; not {given!r}")
    observable = Observable(terms)
    if not math.isfinite(observable.weight):
        raise UsageError(f"the weights of an observable must be finite, not {given!r}")
    expected = qubits or observable.qubits
    for _, paulis in terms:
        if len(paulis) != expected:
            raise UsageError(
                f"the Pauli string {paulis!r} needs one letter for each of {expected} qubits"
            )
    return observable


def _parse(text: str) -> list[tuple[float, str]]:
    terms: list[tuple[float, str]] = []
    position = 0
    while position < len(text):
        match = _TERM.match(text, position)
        if not match or (terms and not match[1]):
            raise UsageError(f"an observable is {_FORMS}; cannot read {text[position:]!r}")
        terms.append((float(match[1] + (match[2] or "1")), match[3]))
        position = match.end()
    return terms


def _term(first: Any, second: Any) -> tuple[float, str]:
    weight, paulis = (second, first) if isinstance(first, str) else (first, second)
    weight = without_tensors(weight)
    if isinstance(weight, str) or np.imag(weight) or not re.fullmatch("[IXYZ]+", paulis):
        raise ValueError
    return float(np.real(weight)), paulis
