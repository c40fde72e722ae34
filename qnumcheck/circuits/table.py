"""The gate table: what each name means.

Names and global phases are those of Qiskit's OpenQASM gates. A gate's first wire is the most
significant bit of its matrix, and its controls come first.

A matrix is written once, for any arithmetic: its function is given ``r``, the square root of one
half, and a ``(cos, sin)`` pair for each angle. No two angles are ever added, which would round.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

Rows = list[list[Any]]
Turn = tuple[Any, Any]
NameAndAngles = tuple[str, tuple[float, ...]]

HALF = 0.5
WHOLE = 1.0


@dataclass(frozen=True)
class GateSpec:
    """One row of the table."""

    block: Callable[..., Rows]
    """The matrix on the targets, applied where all the controls are 1."""
    scales: tuple[float, ...] = ()
    """What each angle is multiplied by before its cosine and sine are taken."""
    targets: int = 1
    controls: int = 0
    inverse: Callable[..., list[NameAndAngles]] | None = None
    """Gates of the same wires that undo it. Left out, it is the gate with its angles negated."""

    @property
    def wires(self) -> int:
        return self.controls + self.targets

    def controlled(self, controls: int = 1) -> "GateSpec":
        return replace(self, controls=self.controls + controls)


def _phase(turn: Turn) -> Any:
    return turn[0] + 1j * turn[1]


def _diagonal(*entries: Any) -> Rows:
    return [[x if i == j else 0 for j in range(len(entries))] for i, x in enumerate(entries)]


def _direct_sum(a: Rows, b: Rows) -> Rows:
    return [[*row, 0, 0] for row in a] + [[0, 0, *row] for row in b]


def _rx(r: Any, theta: Turn) -> Rows:
    cos, off = theta[0], -1j * theta[1]
    return [[cos, off], [off, cos]]


def _ry(r: Any, theta: Turn) -> Rows:
    cos, sin = theta
    return [[cos, -sin], [sin, cos]]


def _rz(r: Any, theta: Turn) -> Rows:
    up = _phase(theta)
    return _diagonal(up.conjugate(), up)


def _u2(r: Any, phi: Turn, lam: Turn) -> Rows:
    return _u3(r, (r, r), phi, lam)


def _u3(r: Any, theta: Turn, phi: Turn, lam: Turn) -> Rows:
    (cos, sin), first, second = theta, _phase(lam), _phase(phi)
    return [[cos, -sin * first], [sin * second, cos * (first * second)]]


def _u4(r: Any, theta: Turn, phi: Turn, lam: Turn, gamma: Turn) -> Rows:
    phase = _phase(gamma)
    return [[phase * entry for entry in row] for row in _u3(r, theta, phi, lam)]


def _rxx(r: Any, theta: Turn) -> Rows:
    (cos, off), _ = _rx(r, theta)
    return [[cos, 0, 0, off], [0, cos, off, 0], [0, off, cos, 0], [off, 0, 0, cos]]


def _rzz(r: Any, theta: Turn) -> Rows:
    (down, _), (_, up) = _rz(r, theta)
    return _diagonal(down, up, up, down)


def _ryy(r: Any, theta: Turn) -> Rows:
    (cos, off), _ = _rx(r, theta)
    return [[cos, 0, 0, -off], [0, cos, off, 0], [0, off, cos, 0], [-off, 0, 0, cos]]


def _rzx(r: Any, theta: Turn) -> Rows:
    return _direct_sum(_rx(r, theta), _rx(r, (theta[0], -theta[1])))


def _ecr(r: Any) -> Rows:
    return [[0, 0, r, 1j * r], [0, 0, 1j * r, r], [r, -1j * r, 0, 0], [-1j * r, r, 0, 0]]


def _undone_by(name: str, times: int = 1) -> Callable[[], list[NameAndAngles]]:
    return lambda: [(name, ())] * times


def _u3_inverse(name: str) -> Callable[..., list[NameAndAngles]]:
    return lambda theta, phi, lam, *gamma: [(name, (-theta, -lam, -phi, *(-g for g in gamma)))]


_PLUS, _MINUS = 0.5 + 0.5j, 0.5 - 0.5j
_X = GateSpec(lambda r: [[0, 1], [1, 0]])
_Y = GateSpec(lambda r: [[0, -1j], [1j, 0]])
_Z = GateSpec(lambda r: _diagonal(1, -1))
_H = GateSpec(lambda r: [[r, r], [r, -r]])
_SX = GateSpec(lambda r: [[_PLUS, _MINUS], [_MINUS, _PLUS]], inverse=_undone_by("sxdg"))
_P = GateSpec(lambda r, lam: _diagonal(1, _phase(lam)), (WHOLE,))
_RX, _RY, _RZ = (GateSpec(block, (HALF,)) for block in (_rx, _ry, _rz))
_U = GateSpec(_u3, (HALF, WHOLE, WHOLE))
_SWAP = GateSpec(lambda r: [[1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], targets=2)

GATES: dict[str, GateSpec] = {
    "x": _X,
    "h": _H,
    "rx": _RX,
    "ry": _RY,
    "rz": _RZ,
    "y": _Y,
    "z": _Z,
    "s": GateSpec(lambda r: _diagonal(1, 1j), inverse=_undone_by("sdg")),
    "sdg": GateSpec(lambda r: _diagonal(1, -1j), inverse=_undone_by("s")),
    "t": GateSpec(lambda r: _diagonal(1, _phase((r, r))), inverse=_undone_by("tdg")),
    "tdg": GateSpec(lambda r: _diagonal(1, _phase((r, -r))), inverse=_undone_by("t")),
    "sx": _SX,
    "sxdg": GateSpec(lambda r: [[_MINUS, _PLUS], [_PLUS, _MINUS]], inverse=_undone_by("sx")),
    "p": _P,
    "u1": _P,
    "u2": GateSpec(
        _u2, (WHOLE, WHOLE), inverse=lambda phi, lam: [("u3", (-math.pi / 2, -lam, -phi))]
    ),
    "u3": replace(_U, inverse=_u3_inverse("u3")),
    "u": replace(_U, inverse=_u3_inverse("u")),
    "id": GateSpec(lambda r: _diagonal(1, 1)),
    "u0": GateSpec(lambda r, idle: _diagonal(1, 1), (0.0,)),
    "cx": _X.controlled(),
    "cy": _Y.controlled(),
    "cz": _Z.controlled(),
    "ch": _H.controlled(),
    "csx": replace(_SX.controlled(), inverse=_undone_by("csx", 3)),
    "crx": _RX.controlled(),
    "cry": _RY.controlled(),
    "crz": _RZ.controlled(),
    "cp": _P.controlled(),
    "cu1": _P.controlled(),
    "cu3": replace(_U.controlled(), inverse=_u3_inverse("cu3")),
    "cu": GateSpec(_u4, (HALF, WHOLE, WHOLE, WHOLE), controls=1, inverse=_u3_inverse("cu")),
    "swap": _SWAP,
    "rxx": GateSpec(_rxx, (HALF,), targets=2),
    "rzz": GateSpec(_rzz, (HALF,), targets=2),
    "ccx": _X.controlled(2),
    "cswap": _SWAP.controlled(),
    "rccx": GateSpec(lambda r: _direct_sum(_Z.block(r), _Y.block(r)), targets=2, controls=1),
    "c3x": _X.controlled(3),
    "c3sqrtx": replace(_SX.controlled(3), inverse=_undone_by("c3sqrtx", 3)),
    "rc3x": GateSpec(
        lambda r: _direct_sum(_diagonal(1j, -1j), [[0, 1], [-1, 0]]),
        targets=2,
        controls=2,
        inverse=_undone_by("rc3x", 3),
    ),
    "c4x": _X.controlled(4),
    "gphase": GateSpec(lambda r, gamma: [[_phase(gamma)]], (WHOLE,), targets=0),
    "iswap": GateSpec(
        lambda r: [[1, 0, 0, 0], [0, 0, 1j, 0], [0, 1j, 0, 0], [0, 0, 0, 1]],
        targets=2,
        inverse=_undone_by("iswap", 3),
    ),
    "ryy": GateSpec(_ryy, (HALF,), targets=2),
    "rzx": GateSpec(_rzx, (HALF,), targets=2),
    "ecr": GateSpec(_ecr, targets=2),
}
#: A simulator need not know these: they reach it only where the user names them.
OPT_IN = ("iswap", "ryy", "rzx", "ecr")

ALIASES = {"U": "u", "CX": "cx", "phase": "p", "cphase": "cp"}


def _mixture(probability: Any, sqrt: Callable[[Any], Any], *paulis: GateSpec) -> list[Rows]:
    """Apply one of the Pauli gates, chosen evenly, with the given probability."""
    stay, flip = sqrt(1 - probability), sqrt(probability / len(paulis))
    flips = [[[flip * entry for entry in row] for row in pauli.block(None)] for pauli in paulis]
    return [_diagonal(stay, stay), *flips]


# Each channel's Kraus operators, from its probability and the arithmetic's square root.
CHANNELS: dict[str, Callable[[Any, Callable[[Any], Any]], list[Rows]]] = {
    "depolarizing": lambda p, sqrt: _mixture(p, sqrt, _X, _Y, _Z),
    "bit_flip": lambda p, sqrt: _mixture(p, sqrt, _X),
    "phase_flip": lambda p, sqrt: _mixture(p, sqrt, _Z),
    "amplitude_damping": lambda p, sqrt: [_diagonal(1, sqrt(1 - p)), [[0, sqrt(p)], [0, 0]]],
    "phase_damping": lambda p, sqrt: [_diagonal(1, sqrt(1 - p)), _diagonal(0, sqrt(p))],
}
