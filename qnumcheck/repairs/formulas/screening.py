"""The search for a better formula. It runs on NumPy and mpmath, and compiles nothing."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from qnumcheck.core.wording import listed
from qnumcheck.exact.engine import Array
from qnumcheck.repairs.formulas.algebra import coefficient
from qnumcheck.repairs.formulas.identities import rewritings
from qnumcheck.repairs.formulas.series import expansions
from qnumcheck.repairs.formulas.terms import (
    ONE,
    REDUCTIONS,
    ZERO,
    Assuming,
    Formula,
    atoms,
    number,
    operands,
    parts,
    replaced,
    size,
)
from qnumcheck.repairs.formulas.values import FUNCTIONS, Point
from qnumcheck.repairs.inputs import FLOOR, SLACK, nudged, other_inputs

#: The formulas that are rewritten for one expression, and how many more once one is found.
MOST_FORMULAS, _SECOND_THOUGHTS = 150, 8
_MOST_SIZE, _MOST_ENTRIES, _OTHER_POINTS = 120, 128, 120
_NEAR_ZERO = ("log1p", "expm1", "sinh", "sin", "tan")
# What NumPy and mpmath raise for operands of the wrong shape or kind.
_UNFIT = (TypeError, ValueError, ArithmeticError)


def better_formulas(formula: Formula, seen: Sequence[Mapping[Formula, Array]]) -> list[Assuming]:
    """Return formulas that are accurate where this one was ``seen`` to fail, the best first."""
    known = (*FUNCTIONS, *REDUCTIONS, "number", "atom", "options")
    if size(formula) > _MOST_SIZE or any(part[0] not in known for part in parts(formula)):
        return []
    try:
        points = [_sample(formula, values) for values in seen]
        point = max(points, key=lambda each: each.error(formula))
    except _UNFIT:
        return []
    return _Screen(formula, point).search() if point.error(formula) > FLOOR * point.eps else []


def _sample(formula: Formula, values: Mapping[Formula, Array]) -> Point:
    """Keep few enough entries for mpmath: those that are extreme, or else a corner."""
    given = {atom: values[atom] for atom in atoms(formula)}
    floats = [x.real.dtype for x in values.values() if x.dtype.kind in "fc"]
    dtype = min(floats, key=lambda each: each.itemsize, default=np.dtype(float))
    if any(part[0] in REDUCTIONS for part in parts(formula)):
        if max(x.size for x in given.values()) > _MOST_ENTRIES:
            side = int(_MOST_ENTRIES ** (1 / max(x.ndim for x in given.values())))
            given = {atom: x[(slice(side),) * x.ndim] for atom, x in given.items()}
    elif (result := Point(given, dtype).rounded(formula)).size > 4:
        flat = {atom: np.broadcast_to(x, result.shape).ravel() for atom, x in given.items()}
        wide = Point(given, float).rounded(formula)
        ranks = (abs(result - wide) / abs(wide), abs(result), *map(abs, flat.values()))
        chosen = sorted({int(pick(x)) for x in ranks for pick in (np.argmin, np.argmax)})
        given = {atom: x[chosen] for atom, x in flat.items()}
    return Point(given, dtype)


def _is_finite(point: Point, formula: Formula) -> Array:
    """Tell for each entry whether every step is finite. A reduction joins all entries."""
    steps = [np.isfinite(point.rounded(x)) for x in parts(formula) if operands(x)]
    if any(part[0] in REDUCTIONS for part in parts(formula)):
        return np.asarray(all(step.all() for step in steps))
    return np.asarray(np.all(np.broadcast_arrays(*steps), axis=0))


class _Screen:
    def __init__(self, original: Formula, point: Point) -> None:
        self._original, self._point = original, point
        # An error that stays after a thousandfold gain may be the problem's own.
        self._goal = max(FLOOR * point.eps, min(point.error(original), 1) / 1000)
        self._goal = min(self._goal, 10 * point.tolerance)

    def search(self) -> list[Assuming]:
        """Rewrite the parts that are wrong, in the shortest formulas first."""
        queue, seen = [(0, 0, 0, self._original)], {self._original}
        found: list[Assuming] = []
        left = MOST_FORMULAS
        while queue and left:
            _, _, depth, formula = heapq.heappop(queue)
            left -= 1
            for new in self._steps(formula):
                if new in seen or size(new) > _MOST_SIZE:
                    continue
                seen.add(new)
                if self._error(new) > self._goal:
                    heapq.heappush(queue, (size(new) + 2 * depth, len(seen), depth + 1, new))
                elif safe := next(filter(self._is_no_worse, self._branched(new)), None):
                    found.append((safe, self._realness(safe)))
                    left = min(left, _SECOND_THOUGHTS)
            if len(found) > _SECOND_THOUGHTS:
                break
        for part in self._wrong_parts(self._original):
            for series, assumption in expansions(part, self._point) if len(found) < 2 else ():
                new = replaced(self._original, {part: series})
                if self._error(new) <= self._goal and self._is_no_worse(new):
                    found.append(
                        (new, " and ".join(filter(None, [assumption, self._realness(new)])))
                    )
        enough = self._point.tolerance / 4
        return sorted(found, key=lambda x: (self._error(x[0]) > enough, size(x[0])))

    def _realness(self, formula: Formula) -> str:
        """Say which of the real atoms must stay real for a formula to equal the original."""
        point, random, real = self._point, np.random.default_rng(0), []
        floats = [x for x, value in point.values.items() if value.dtype.kind == "f"]
        for atom, scale in product(floats, (0.3, 2)):
            values = {x: scale * random.uniform(0.5, 1, point.values[x].shape) for x in floats}
            moved = Point({**point.values, **values, atom: values[atom] + 0.05j}, float)
            old, new = (moved.precise(x).astype(complex) for x in (self._original, formula))
            if np.isfinite(old).all() and not np.allclose(new, old, 1e-5, 0):
                real.append(atom[1])
        return f"{listed(real)} {'is' if len(set(real)) == 1 else 'are'} real" if real else ""

    def _error(self, formula: Formula, *, own: bool = False) -> float:
        try:
            return self._point.error(formula, None if own else self._original)
        except _UNFIT:
            return np.inf

    def _wrong_parts(self, formula: Formula) -> list[Formula]:
        inner = (part for part in dict.fromkeys(parts(formula)) if operands(part))
        return [x for x in inner if self._error(x, own=True) > FLOOR * self._point.eps]

    def _steps(self, formula: Formula) -> Iterator[Formula]:
        for part in self._wrong_parts(formula):
            # An operand may be right, and yet be spelt so that no identity fits.
            respelt = (x for x in operands(part) if x[0] in ("*", "**"))
            for old in (part, *respelt):
                yield from (replaced(formula, {old: new}) for new in rewritings(old))

    def _branched(self, formula: Formula) -> Iterator[Formula]:
        """Yield a formula, and then branches that use it only near where it is needed."""
        yield formula
        old, new = self._original, formula
        while old[0] == new[0] and operands(old):
            differing = [(a, b) for a, b in zip(old[1:], new[1:], strict=True) if a != b]
            if len(differing) != 1:
                break
            old, new = differing[0]
        small = [coefficient(x[1])[1] for x in parts(new) if x[0] in _NEAR_ZERO]
        tests = [(x, ("<", ("abs", x), number(0.5)), ZERO) for x in dict.fromkeys(small)]
        for x in atoms(new):
            tests += [(x, (">", x, ZERO), ONE), (x, (">", ("abs", x), ONE), number(2))]
        for x, test, harmless in tests:
            guarded = replaced(new, {x: ("where", test, x, harmless)})
            branched = replaced(self._original, {old: ("where", test, guarded, old)})
            if self._error(branched) <= self._goal:
                yield branched

    @cached_property
    def _elsewhere(self) -> list[tuple[Point, Point]]:
        """Other points, each with a neighbour that shows how sensitive the formula is there."""
        point = self._point
        moving = {x: point.rounded(x) for x, v in point.values.items() if v.dtype.kind in "fc"}
        moving |= {x: v for x, v in point.values.items() if v.dtype.kind in "iu"}
        others = list(other_inputs(list(moving.values()), _OTHER_POINTS))
        is_entrywise = not any(part[0] in REDUCTIONS for part in parts(self._original))
        if is_entrywise:
            shape = point.rounded(self._original).shape
            stacks = ([np.broadcast_to(x, shape) for x in xs] for xs in zip(*others, strict=True))
            count = max(20, 2 * _OTHER_POINTS // max(int(np.prod(shape)), 2))
            others = [[np.stack(stack[:count]) for stack in stacks]]

        def at(arrays: Sequence[Array]) -> Point:
            return Point({**point.values, **dict(zip(moving, arrays, strict=True))}, point.dtype)

        return [(at(arrays), at(nudged(arrays))) for arrays in others[:16]]

    def _is_no_worse(self, formula: Formula) -> bool:
        old = self._original
        try:
            for point, neighbour in self._elsewhere:
                # What is infinite in a branch that is not taken still spoils the gradient.
                if (_is_finite(point, old) & ~_is_finite(point, formula)).any():
                    return False
                allowed = np.maximum(SLACK * point.errors(old), FLOOR * point.eps)
                if (errors := point.errors(formula, old)).max() <= allowed.min():
                    continue
                exact, moved = (x.precise(old).astype(complex) for x in (point, neighbour))
                if (errors > np.fmax(allowed, abs(moved / exact - 1))).any():
                    return False
        except _UNFIT:
            return False
        return True
