"""Taylor series, for a formula in one small quantity that no identity mends."""

from collections.abc import Iterator
from fractions import Fraction

from qnumcheck.core.formats import FLOAT64
from qnumcheck.repairs.formulas.algebra import total
from qnumcheck.repairs.formulas.terms import (
    ONE,
    Assuming,
    Formula,
    atoms,
    has_axes,
    number,
    parts,
    replaced,
)
from qnumcheck.repairs.formulas.values import MP, Point

_TERMS = 26
# Samples this close together, with this many bits, give every coefficient to 60 bits.
_STEP, _BITS = 2.0**-64, 2400
_RADIUS = 0.5
# The code may later run in double precision. A series serves that too, if so many terms do.
_FEW = 10
_SMALL: Formula = ("atom", "")
#: For each power, its coefficient and the size of its term at the radius, beside the first term.
_Shares = dict[int, tuple[float, float]]


def expansions(formula: Formula, point: Point) -> Iterator[Assuming]:
    """Yield a formula with a series near zero, for each small part that is all it depends on."""
    for small in dict.fromkeys(parts(formula)):
        outer = replaced(formula, {small: _SMALL})
        if small == formula or atoms(outer) != [_SMALL] or not atoms(small) or has_axes(outer):
            continue
        if point.error(small) > point.tolerance or not (abs(point.rounded(small)) < _RADIUS).any():
            continue
        shares = _shares(outer)
        double, own = (_needed(shares, eps) for eps in (FLOAT64.eps, point.eps))
        if terms := double if 0 < len(double) <= _FEW else own:
            test = ("<", ("abs", small), number(_RADIUS))
            # Each branch gets a harmless value where it is not taken, or its gradient may be NaN.
            near = ("where", test, small, number(0 if min(terms) >= 0 else _RADIUS))
            far = replaced(outer, {_SMALL: ("where", test, number(_RADIUS), small)})
            series = total(_term(c, near, n) for n, c in terms.items())
            yield ("where", test, series, far), "single precision is enough" * (terms != double)
            return


def _term(factor: float, x: Formula, power: int) -> tuple[Fraction, Formula]:
    raised = ONE if not power else x if abs(power) == 1 else ("**", x, number(abs(power)))
    raised = raised if power >= 0 else ("/", ONE, raised)
    for simple in (Fraction(factor).limit_denominator(10**7), 1 / Fraction(round(1 / factor) or 1)):
        if float(simple) == factor and simple.denominator < 10**15:
            return simple, raised
    return Fraction(1 if factor > 0 else -1), ("*", ("number", abs(factor)), raised)


def _needed(shares: _Shares, eps: float) -> dict[int, float]:
    """Return the coefficient of each power that matters, or nothing if too many do."""
    if not shares or max(share for _, share in list(shares.values())[-2:]) > eps * 1e3:
        return {}
    return {power: factor for power, (factor, share) in shares.items() if share > eps / 2}


def _shares(outer: Formula) -> _Shares:
    """Find the series by interpolation."""
    with MP.workprec(_BITS):
        steps = [MP.mpf(_STEP) * k for k in range(1, _TERMS + 1)]
        values = [Point.of_number(_SMALL, step).precise(outer).item() for step in steps]
        if not all(isinstance(x, MP.mpf) and MP.isfinite(x) and x for x in values):
            return {}
        slope = MP.log(abs(values[1] / values[0]), 2)
        if abs(slope - (first := int(MP.nint(slope)))) > 1e-6:
            return {}
        found = [value / step**first for value, step in zip(values, steps, strict=True)]
        for order in range(1, _TERMS):
            for k in range(_TERMS - 1, order - 1, -1):
                found[k] = (found[k] - found[k - 1]) / (steps[k] - steps[k - order])
        return {
            first + n: (float(c), float(abs(c / found[0])) * _RADIUS**n)
            for n, c in enumerate(found)
        }
