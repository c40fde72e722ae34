"""The field's own forms, and guards for gradients. Only a whole trial can test them."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import reduce

import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.repairs.formulas.algebra import filled, scaled
from qnumcheck.repairs.formulas.terms import (
    ONE,
    Formula,
    atoms,
    matches,
    number,
    operands,
    parts,
    pattern,
    replaced,
)

#: A formula, and what must be true for it to equal the one that it replaces.
Assuming = tuple[Formula, str]

_UNIT = "the states are unit vectors"
_STATES = "the matrices are Hermitian, with no negative eigenvalue"
_REST = "sum(abs(b - vdot(a, b) * a)**2)"
_FORMS = (
    ("1 - abs(vdot(a, b))**2", _REST, _UNIT),
    ("1 - abs(conj(a) @ b)**2", _REST, _UNIT),
    ("1 - abs(dot(conj(a), b))**2", _REST, _UNIT),
    ("1 - abs(sum(conj(a) * b))**2", _REST, _UNIT),
    ("1 - vdot(a, b)**2", _REST, _UNIT),
    ("1 - abs(vdot(a, b))", f"{_REST} / (1 + abs(vdot(a, b)))", _UNIT),
    ("arccos(abs(vdot(a, b)))", "arctan2(norm(b - vdot(a, b) * a), abs(vdot(a, b)))", _UNIT),
    ("arccos(dot(a, b))", "2 * arctan2(norm(a - b), norm(a + b))", _UNIT),
    ("arccos(a @ b)", "2 * arctan2(norm(a - b), norm(a + b))", _UNIT),
    ("1 - first(p)", "sum(others(p))", "the probabilities add up to 1"),
    (
        "sum(p * a**2) - sum(p * a)**2",
        "sum(p * (a - sum(p * a))**2)",
        "the probabilities add up to 1",
    ),
    ("trace(sqrtm(sqrtm(a) @ b @ sqrtm(a)))", "sum(svdvals(sqrtm(a) @ sqrtm(b)))", _STATES),
    ("log(abs(det(a)))", "second(slogdet(a))", ""),
    ("log(det(a))", "second(slogdet(a))", "the determinant is positive"),
    (
        "expm(a) / trace(expm(a))",
        "expm(a - max(eigvalsh(a)) * eye(a)) / trace(expm(a - max(eigvalsh(a)) * eye(a)))",
        "the exponent is Hermitian",
    ),
)
_GUARDS = (
    ("sqrt(a)**2", "a"),
    ("norm(a, o)**2", "sum(real(a * conj(a)), o)"),
    ("abs(a)**2", "real(a * conj(a))"),
    ("sqrt(a)", "where(a == 0, 0, sqrt(where(a == 0, 1, a)))"),
    ("norm(a)", "where(sum(abs(a)) == 0, 0, norm(where(sum(abs(a)) == 0, 1, a)))"),
    ("1 / (1 + exp(a))", "sigmoid(-a)"),
    ("1 / (1 + exp(a))", "exp(-logaddexp(0, a))"),
)
_SINGULAR = {"sqrt": 1, "log": 1, "log2": 1, "/": 1, "**": 1, "exp": 0, "arccos": 0, "arcsin": 0}


def field_forms(formula: Formula, values: Mapping[Formula, Array]) -> Iterator[Assuming]:
    for part in dict.fromkeys(parts(formula)):
        for form, template, assumption in _FORMS:
            for names in matches(pattern(form), part):
                yield replaced(formula, {part: filled(template, names)}), assumption
        if part[0] == "expm" and (rotation := _rotation(part[1], values)):
            yield replaced(formula, {part: rotation}), "the generator squares to the identity"


def _rotation(exponent: Formula, values: Mapping[Formula, Array]) -> Formula | None:
    """Write exp(i a P) as cos(a) + i sin(a) P."""
    factor, scalars, matrices = complex(1), [], []
    pending = [exponent]
    while pending:
        match part := pending.pop(0):
            case ("*", a, b):
                pending[:0] = a, b
            case ("neg", a):
                pending[:0] = number(-1), a
            case ("/", a, b):
                pending[:0] = a, number(1 / b[1]) if b[0] == "number" and b[1] else ("inverse", b)
            case ("number", value):
                factor *= complex(value)
            case _ if any(np.ndim(values[atom]) == 2 for atom in atoms(part)):
                matrices.append(part)
            case _:
                scalars.append(("/", ONE, part[1]) if part[0] == "inverse" else part)
    if factor.real or len(matrices) != 1 or not scalars or matrices[0][0] == "inverse":
        return None
    angle = scaled(Fraction(str(abs(factor.imag))), reduce(lambda a, b: ("*", a, b), scalars))
    template = f"cos(a) * eye(p) {'+' if factor.imag > 0 else '-'} 1j * sin(a) * p"
    return filled(template, {pattern("a"): angle, pattern("p"): matrices[0]})


def guards(formula: Formula) -> Iterator[Formula]:
    """Yield formulas with the same value, whose gradient may be finite where this one's is not."""
    for part in dict.fromkeys(parts(formula)):
        if part[0] == "where":
            for side in (2, 3):
                if harmless := _harmless(part, side):
                    branch = replaced(part[side], harmless)
                    yield replaced(formula, {part: (*part[:side], branch, *part[side + 1 :])})
        for form, template in _GUARDS:
            for names in matches(pattern(form), part):
                yield replaced(formula, {part: filled(template, names)})


def _harmless(where: Formula, side: int) -> dict[Formula, Formula]:
    """Give the singular functions of one branch a safe operand wherever it is not taken."""
    changes = {}
    for part in parts(where[side]):
        if part[0] in _SINGULAR and operands(part):
            x, safe = part[2 if part[0] == "/" else 1], number(_SINGULAR[part[0]])
            if atoms(x):
                changes[x] = ("where", where[1], *((x, safe) if side == 2 else (safe, x)))
    return changes
