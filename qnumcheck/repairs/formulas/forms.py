"""The field's own forms, and guards against NaN. Only a whole trial can test them."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import reduce
from itertools import product

import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.repairs.formulas.algebra import filled, scaled
from qnumcheck.repairs.formulas.identities import shifts
from qnumcheck.repairs.formulas.terms import (
    ONE,
    OPERATORS,
    Assuming,
    Formula,
    atoms,
    matches,
    number,
    operands,
    parts,
    pattern,
    replaced,
)

_UNIT = "the states are unit vectors of one shape"
_REAL_UNIT = "the states are real unit vectors of one shape"
_STATES = "the matrices are Hermitian, with no negative eigenvalue"
_NORMALISED = "the probabilities add up to 1"
_SAMPLES = "the divisor is the number of samples"
_VECTORS = ("vdot(a, b)", "conj(a) @ b", "T(conj(a)) @ b", "conj(T(a)) @ b", "dot(conj(a), b)")
_PRODUCTS = ("a @ b", "dot(a, b)")
_SQUARES = ("abs(z)**2", "real(z * conj(z))", "abs(z * conj(z))", "real(z)**2 + imag(z)**2")
_CLIPPED = ("x", "clip(x, c)", "abs(x)", "where(x < 0, 0, x)", "where(x > 0, x, 0)")


def _of_overlap(z: str, along: str, axes: str, assumption: str) -> Iterator[tuple[str, str, str]]:
    """Yield the distances of two states, by the part of one that is orthogonal to the other."""
    rest = f"sum(abs(b - {along})**2{axes})"
    for form in ("w", "clip(w, c)"):
        for square in (*_SQUARES, "z**2"):
            infidelity = f"1 - {form}".replace("w", f"({square})").replace("z", f"({z})")
            yield infidelity, rest, assumption if square in _SQUARES else _REAL_UNIT
        modulus = form.replace("w", f"abs({z})")
        yield f"1 - {modulus}", f"{rest} / (1 + abs({z}))", assumption
        yield f"arccos({modulus})", f"arctan2(sqrt({rest}), abs({z}))", assumption


def _of_fidelity() -> Iterator[tuple[str, str, str]]:
    """The user's own root is tried first, but it may fail for a pure state."""
    for root, inside in product(("sqrtm", "root"), ("sqrtm(a) @ b @ sqrtm(a)", "a @ b")):
        roots = f"svdvals({root}(a) @ {root}(b))"
        yield f"trace(sqrtm({inside}))", f"sum({roots})", _STATES
        for values in (f"eigvalsh({inside})", f"real(eigvals({inside}))"):
            for clipped in _CLIPPED:
                yield f"sum(sqrt({clipped.replace('x', values)}), o)", f"sum({roots}, o)", _STATES


def _of_variance() -> Iterator[tuple[str, str, str]]:
    """Yield second passes, over samples, over a distribution, and of an operator in a state."""
    squares = "sum((a - sum(a, kept(o)) / n)**2, o)"
    yield "sum(a**2, o) - sum(a, o)**2 / n", squares, _SAMPLES
    yield "sum(a**2, o) - n * mean(a, o)**2", "sum((a - mean(a, kept(o)))**2, o)", _SAMPLES
    for mean in ("(sum(a, o) / n)**2", "sum(a, o)**2 / n**2", "mean(a, o)**2"):
        yield f"sum(a**2, o) / n - {mean}", f"{squares} / n", _SAMPLES
    weighted = "sum(p * (a - sum(p * a, kept(o)))**2, o)"
    yield "sum(p * a**2, o) - sum(p * a, o)**2", weighted, _NORMALISED
    for mean in ("dot(p, {})", "dot({}, p)", "(p @ {})", "({} @ p)"):
        first, second = mean.format("a"), mean.format("a**2")
        yield f"{second} - {first}**2", mean.format(f"(a - {first})**2"), _NORMALISED
    for first, *seconds in (
        ("vdot(a, h @ a)", "vdot(a, h @ h @ a)", "vdot(a, h @ (h @ a))", "vdot(h @ a, h @ a)"),
        ("conj(a) @ h @ a", "conj(a) @ h @ h @ a", "conj(a) @ (h @ h) @ a"),
    ):
        for second in seconds:
            yield (
                f"real({second}) - real({first})**2",
                f"sum(abs(h @ a - real({first}) * a)**2)",
                "the operator is Hermitian, and the state is a unit vector",
            )


_FORMS = (
    *(form for z in _VECTORS for form in _of_overlap(z, f"({z}) * a", "", _UNIT)),
    *(form for z in _PRODUCTS for form in _of_overlap(z, f"({z}) * a", "", _REAL_UNIT)),
    *(form for z in _PRODUCTS for form in _of_overlap(z, f"({z}) * conj(a)", "", _UNIT)),
    *_of_overlap("sum(conj(a) * b, o)", "sum(conj(a) * b, kept(o)) * a", ", o", _UNIT),
    *_of_overlap("sum(a * b, o)", "sum(a * b, kept(o)) * a", ", o", _REAL_UNIT),
    *(
        (f"arccos({x})", "2 * arctan2(norm(a - b), norm(a + b))", _REAL_UNIT)
        for z in (*_PRODUCTS, "vdot(a, b)")
        for x in (z, f"clip({z}, c)")
    ),
    *(
        (
            f"arccos({x})".replace("z", f"({z}) / {lengths}"),
            "2 * arctan2(norm(a / norm(a) - b / norm(b)), norm(a / norm(a) + b / norm(b)))",
            "the vectors are real, and of one shape",
        )
        for z, x in product((*_PRODUCTS, "vdot(a, b)"), ("z", "clip(z, c)"))
        for lengths in ("(norm(a) * norm(b))", "norm(a) / norm(b)")
    ),
    *_of_fidelity(),
    ("1 - first(p)", "sum(others(p))", f"{_NORMALISED} and form one vector"),
    *_of_variance(),
    *(
        (
            f"1 - {fidelity}".replace("z", z),
            f"sum(abs(b - {z} / n * a)**2) / n",
            "the matrices are unitary, and the divisor is their size",
        )
        for z in ("trace(T(conj(a)) @ b)", "trace(conj(T(a)) @ b)", "vdot(a, b)")
        for fidelity in ("abs(z / n)**2", "(abs(z) / n)**2", "abs(z)**2 / n**2")
    ),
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
_CLAMPS = (
    ("sqrt(a)", "sqrt(clip(a, 0, None))"),
    ("a**0.5", "clip(a, 0, None)**0.5"),
    *((f"{f}(a)", f"{f}(clip(a, -1, 1))") for f in ("arccos", "arcsin")),
    *((f"p * {f}(p)", f"p * {f}(where(p <= 0, 1, p))") for f in ("log", "log2")),
    ("xlogy(p, p)", "xlogy(clip(p, 0, None), clip(p, 0, None))"),
)
_SINGULAR = {"sqrt": 1, "log": 1, "log2": 1, "/": 1, "**": 1, "exp": 0, "arccos": 0, "arcsin": 0}


def field_forms(formula: Formula, values: Mapping[Formula, Array]) -> Iterator[Assuming]:
    for part in dict.fromkeys(parts(formula)):
        for form, template, assumption in _FORMS:
            yield from ((x, assumption) for x in _rewritten(formula, part, form, template))
        if any(x[0] in ("first", "index", "T") for x in parts(part)):  # These are not screened.
            yield from ((replaced(formula, {part: x}), "") for x in dict.fromkeys(shifts(part)))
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
            yield from _rewritten(formula, part, form, template)


def clamps(formula: Formula) -> Iterator[Assuming]:
    """Yield formulas that bring an operand back into its function's domain."""
    for part, rule in product(dict.fromkeys(parts(formula)), _CLAMPS):
        for clamped in _rewritten(formula, part, *rule):
            yield clamped, "the operand leaves the function's domain only by rounding"


def _rewritten(formula: Formula, part: Formula, form: str, template: str) -> Iterator[Formula]:
    for names in matches(pattern(form), part):
        yield replaced(formula, {part: filled(template, names)})


def dividing_safely(formula: Formula, original: Formula) -> Formula:
    """Let the library make each new division by plain arithmetic, since Python's may raise."""
    if formula in parts(original) or not operands(formula):
        return formula
    inner = [dividing_safely(x, original) for x in operands(formula)]
    is_plain = all(x[0] in ("atom", "number", "neg", *OPERATORS.values()) for x in parts(formula))
    is_risky = formula[0] == "/" and is_plain and atoms(formula[2])
    return ("divide" if is_risky else formula[0], *inner)


def _harmless(where: Formula, side: int) -> dict[Formula, Formula]:
    """Give the singular functions of one branch a safe operand wherever it is not taken."""
    changes = {}
    for part in parts(where[side]):
        if part[0] in _SINGULAR and operands(part):
            x, safe = part[2 if part[0] == "/" else 1], number(_SINGULAR[part[0]])
            if atoms(x):
                changes[x] = ("where", where[1], *((x, safe) if side == 2 else (safe, x)))
    return changes
