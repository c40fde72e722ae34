"""One operation on some wires: a gate or a noise channel."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from qnumcheck.circuits.limits import MAX_GATE_WIRES
from qnumcheck.circuits.repeat import Repeat
from qnumcheck.circuits.table import ALIASES, CHANNELS, GATES, GateSpec, Rows
from qnumcheck.core.errors import LimitError, UsageError
from qnumcheck.core.wording import counted, did_you_mean
from qnumcheck.exact import mp_context
from qnumcheck.tensors import as_numpy, is_tensor, without_tensors

UNITARY = "unitary"
MULTI_CONTROLLED = "mc"
# Enough that rounding to double is all but always correct.
_MATRIX_BITS = 80
# Matrices that were stored in single precision pass.
_UNITARY_TOLERANCE = 1e-5


@dataclass(frozen=True, slots=True, init=False)
class Gate:
    """A named gate or noise channel on some wires, with its angles or its probability.

    Beside the names of the table, ``mc`` before the name of an uncontrolled gate makes the leading
    wires its controls (``mcry``), and ``Gate.from_matrix`` takes any unitary.
    """

    name: str
    wires: tuple[int, ...]
    params: tuple[float, ...]

    def __init__(self, name: str, wires: Iterable[int], params: Iterable[float] = ()) -> None:
        if not isinstance(name, str):
            raise UsageError(f"a gate's name must be a string, not {name!r}")
        object.__setattr__(self, "name", ALIASES.get(name, name))
        object.__setattr__(self, "wires", _wires(name, wires))
        object.__setattr__(self, "params", _params(name, params))
        if self.is_channel:
            self._check_channel()
        elif self.name == UNITARY:
            self._check_unitary()
        else:
            check_counts(name, self.kind, len(self.wires), len(self.params))

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, wires: Iterable[int]) -> "Gate":
        """Return the gate ``unitary``, whose params are the entries' real and imaginary parts."""
        entries = np.ascontiguousarray(without_tensors(matrix), np.complex128)
        return cls(UNITARY, wires, entries.ravel().view(np.float64).tolist())

    @property
    def is_channel(self) -> bool:
        return self.name in CHANNELS

    @property
    def kind(self) -> GateSpec:
        """The gate's row of the table."""
        if self.is_channel:
            raise UsageError(f"{self.name} is a noise channel: it has .kraus(), but no matrix")
        if self.name == UNITARY:
            return GateSpec(lambda r: self._given_matrix().tolist(), targets=len(self.wires))
        return kind_of(self.name, len(self.wires))

    @property
    def angles(self) -> tuple[float, ...]:
        """The params that are angles."""
        return () if self.is_channel or self.name == UNITARY else self.params

    def matrix(self, dtype: DTypeLike = np.complex128) -> NDArray[Any]:
        """Return the exact matrix, rounded. The first wire is the most significant bit."""
        block = _rounded_block(self)
        matrix = np.eye(1 << len(self.wires), dtype=_complex(dtype))
        matrix[-len(block) :, -len(block) :] = block
        return matrix

    def kraus(self, dtype: DTypeLike = np.complex128) -> list[NDArray[Any]]:
        """Return the Kraus operators, rounded. A gate has one, its matrix."""
        if not self.is_channel:
            return [self.matrix(dtype)]
        operators = self.exact_kraus(mp_context(_MATRIX_BITS))
        return [np.array(rows, np.complex128).astype(_complex(dtype)) for rows in operators]

    def exact_block(self, mp: Any, angles: Sequence[Any] | None = None) -> Rows:
        """Return the matrix on the targets in an mpmath context, at its own or at other angles."""
        kind = self.kind
        pairs = zip(self.angles if angles is None else angles, kind.scales, strict=True)
        turns = [mp.cos_sin(mp.mpf(angle) * scale) for angle, scale in pairs]
        return kind.block(_root_half(mp.prec), *turns)

    def exact_kraus(self, mp: Any) -> list[Rows]:
        """Return a channel's Kraus operators in an mpmath context."""
        return CHANNELS[self.name](mp.mpf(self.params[0]), mp.sqrt)

    def __repr__(self) -> str:
        params = f", {self.params!r}" if self.params else ""
        return f'Gate("{self.name}", {self.wires!r}{params})'

    def _given_matrix(self) -> NDArray[np.complex128]:
        return np.array(self.params).view(np.complex128).reshape(1 << len(self.wires), -1)

    def _check_channel(self) -> None:
        if len(self.wires) != 1 or len(self.params) != 1:
            raise UsageError(f"channel {self.name} takes 1 wire and 1 probability")
        if not 0 <= self.params[0] <= 1:
            raise UsageError(
                f"the probability of {self.name} must lie in [0, 1], not {self.params[0]!r}"
            )

    def _check_unitary(self) -> None:
        size = 1 << len(self.wires)
        if len(self.params) != 2 * size * size:
            raise UsageError(f"a unitary on wires {self.wires} needs a {size}×{size} matrix")
        if not (gap := departure(self._given_matrix())) <= _UNITARY_TOLERANCE:
            raise UsageError(
                f"the matrix on wires {self.wires} is not unitary: U·U† is {gap:.1e} from I"
            )


Operation: TypeAlias = Gate | Repeat[Gate]


def kind_of(name: str, wires: int) -> GateSpec:
    """Look a gate up by name; the number of wires tells how many controls an ``mc`` gate has."""
    if kind := GATES.get(ALIASES.get(name, name)):
        return kind
    base = GATES.get(name.removeprefix(MULTI_CONTROLLED))
    if base is None or base.controls or not base.targets:
        raise UsageError(f"unknown gate {name!r}.{did_you_mean(name, [*GATES, *CHANNELS])}")
    return base.controlled(max(wires - base.targets, 1))


def departure(matrix: NDArray[Any]) -> float:
    """Return the largest entry of U·U† - I."""
    with np.errstate(all="ignore"):
        return float(np.abs(matrix @ matrix.conj().T - np.eye(len(matrix))).max())


def check_counts(name: str, kind: GateSpec, wires: int, angles: int) -> None:
    """Refuse a gate that is given the wrong number of wires or angles."""
    check_count(name, "wire", kind.wires, wires)
    check_count(name, "angle", len(kind.scales), angles)


def check_count(name: str, noun: str, expected: int, given: int) -> None:
    if given != expected:
        raise UsageError(f"gate {name} takes {counted(expected, noun)}, not {given}")


def _wires(name: str, given: Iterable[int]) -> tuple[int, ...]:
    try:
        wires = tuple(map(operator.index, given))
    except TypeError:
        raise UsageError(
            f"the wires of gate {name} must be a sequence of whole numbers, as in (0,), "
            f"not {given!r}"
        ) from None
    if len(wires) > MAX_GATE_WIRES:
        raise LimitError(
            f"gate {name} has {len(wires)} wires, past the limit of {MAX_GATE_WIRES} for one gate"
        )
    if len(set(wires)) < len(wires):
        raise UsageError(f"gate {name} has a repeated wire: {wires}")
    if wires and min(wires) < 0:
        raise UsageError(f"gate {name} has a negative wire: {wires}")
    return wires


def _params(name: str, given: Iterable[float]) -> tuple[float, ...]:
    try:
        params = tuple(map(_real, given))
    except (TypeError, ValueError, OverflowError):
        raise UsageError(
            f"the params of gate {name} must be a sequence of real numbers, as in (0.5,), "
            f"not {given!r}"
        ) from None
    for param in params:
        if not math.isfinite(param):
            noun = "probability" if name in CHANNELS else "angle"
            shown = "NaN" if math.isnan(param) else "infinite"
            raise UsageError(f"the {noun} of {name} is {shown}: it must be a finite number")
    return params


def _real(number: Any) -> float:
    if type(number) is float:
        return number
    if is_tensor(number):
        number = as_numpy(number).reshape(())
    if isinstance(number, str | bytes) or np.iscomplexobj(number):
        raise TypeError
    return float(number)


def _complex(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        resolved = np.dtype(dtype)
    except TypeError:
        resolved = None
    if resolved is None or resolved.kind != "c":
        raise UsageError(f"a gate's matrix needs a complex dtype, not {dtype!r}")
    return resolved


@lru_cache(maxsize=64)
def _root_half(bits: int) -> Any:
    return mp_context(bits).sqrt(0.5)


@lru_cache(maxsize=4096)
def _rounded_block(gate: Gate) -> NDArray[np.complex128]:
    return np.array(gate.exact_block(mp_context(_MATRIX_BITS)), np.complex128)
