"""The search for a better formula. It runs on NumPy and mpmath, and compiles nothing."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property

import numpy as np

from qnumcheck.exact.engine import Array
from qnumcheck.repairs.formulas.algebra import coefficient, total
from qnumcheck.repairs.formulas.assumptions import assumptions
from qnumcheck.repairs.formulas.identities import rewritings
from qnumcheck.repairs.formulas.series import expansions
from qnumcheck.repairs.formulas.terms import (
    ONE,
    PRODUCTS,
    REDUCTIONS,
    ZERO,
    Assuming,
    Formula,
    atoms,
    has_axes,
    number,
    operands,
    parts,
    replaced,
    size,
)
from qnumcheck.repairs.formulas.values import FUNCTIONS, UNFIT, Point
from qnumcheck.repairs.inputs import (
    FLOOR,
    SLACK,
    edge_inputs,
    extreme_inputs,
    neighbours,
    other_inputs,
)

#: The formulas that are rewritten for one expression, and how many more once one is found.
MOST_FORMULAS, _SECOND_THOUGHTS = 150, 8
_MOST_SIZE, _MOST_ENTRIES, _OTHER_POINTS = 120, 128, 120
_NEAR_ZERO = ("log1p", "expm1", "sinh", "sin", "tan")


def better_formulas(formula: Formula, seen: Sequence[Mapping[Formula, Array]]) -> list[Assuming]:
    """Return formulas that are accurate where this one was ``seen`` to fail, the best first."""
    known = (*FUNCTIONS, *REDUCTIONS, *PRODUCTS, "number", "atom", "options")
    if size(formula) > _MOST_SIZE or any(part[0] not in known for part in parts(formula)):
        return []
    try:
        points = [_sample(formula, values) for values in seen]
        point = max(points, key=lambda each: each.error(formula))
    except UNFIT:
        return []
    return _Screen(formula, point).search() if point.error(formula) > FLOOR * point.eps else []


def _sample(formula: Formula, values: Mapping[Formula, Array]) -> Point:
    """Keep few enough entries for mpmath: those that are extreme, or else a corner."""
    given = {atom: values[atom] for atom in atoms(formula)}
    floats = [x.real.dtype for x in values.values() if x.dtype.kind in "fc"]
    dtype = min(floats, key=lambda each: each.itemsize, default=np.dtype(float))
    if has_axes(formula):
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
    if has_axes(formula):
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
                    found.append(self._stated(safe))
                    left = min(left, _SECOND_THOUGHTS)
            if len(found) > _SECOND_THOUGHTS:
                break
        for part in self._wrong_parts(self._original):
            for series, assumption in expansions(part, self._point) if len(found) < 2 else ():
                new = replaced(self._original, {part: series})
                if self._error(new) <= self._goal and self._is_no_worse(new):
                    found.append(self._stated(new, assumption))
        enough = self._point.tolerance / 4
        return sorted(found, key=lambda x: (self._error(x[0]) > enough, size(x[0])))

    def _stated(self, formula: Formula, *more: str) -> Assuming:
        needs = (*filter(None, more), *assumptions(self._original, formula, self._point))
        return formula, " and that ".join(needs)

    def _error(self, formula: Formula, *, own: bool = False) -> float:
        try:
            return self._point.error(formula, None if own else self._original)
        except UNFIT:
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

        def operands_of(*names: str) -> list[Formula]:
            pairs = ((coefficient(x[1])[1], x[1]) for x in parts(new) if x[0] in names)
            return [*dict.fromkeys(bare if bare in parts(new) else x for bare, x in pairs)]

        small = [[x] for x in operands_of(*_NEAR_ZERO)]
        small += [x for x in [operands_of("log1p")] if len(x) > 1]
        # Each test, and the values that keep its branch finite where it is not taken.
        tests: list[tuple[Formula, dict[Formula, Formula]]] = []
        for xs in small:
            length = total((Fraction(1), ("abs", x)) for x in xs)
            tests.append((("<", length, number(0.5)), dict.fromkeys(xs, ZERO)))
        for others in ({}, dict.fromkeys(atoms(new), ONE))[: len(atoms(new))]:
            for x in atoms(new):
                tests.append(((">", x, ZERO), others | {x: ONE}))
                tests.append(((">", ("abs", x), ONE), others | {x: number(2)}))
        for test, harmless in tests:
            guarded = replaced(new, {x: ("where", test, x, y) for x, y in harmless.items()})
            branched = replaced(self._original, {old: ("where", test, guarded, old)})
            if self._error(branched) <= self._goal:
                yield branched

    @cached_property
    def _elsewhere(self) -> list[tuple[Point, list[Point]]]:
        """Other points, each with neighbours that show how sensitive the formula is there."""
        point = self._point
        moving = {x: point.rounded(x) for x, v in point.values.items() if v.dtype.kind in "fc"}
        moving |= {x: v for x, v in point.values.items() if v.dtype.kind in "iu"}
        given, shape = list(moving.values()), point.rounded(self._original).shape
        is_entrywise = not has_axes(self._original)
        count = max(20, 2 * _OTHER_POINTS // max(int(np.prod(shape)), 2)) if is_entrywise else 16
        others = [*other_inputs(given, count), *edge_inputs(given), *extreme_inputs(given)]
        if is_entrywise:
            stacks = ([np.broadcast_to(x, shape) for x in xs] for xs in zip(*others, strict=True))
            others = [[np.stack(stack) for stack in stacks]]

        def at(arrays: Sequence[Array]) -> Point:
            return Point({**point.values, **dict(zip(moving, arrays, strict=True))}, point.dtype)

        return [(at(arrays), [*map(at, neighbours(arrays))]) for arrays in others]

    def _is_no_worse(self, formula: Formula) -> bool:
        with suppress(*UNFIT):
            return not any(self._is_worse(formula, *each) for each in self._elsewhere)
        return False

    def _is_worse(self, formula: Formula, point: Point, near: list[Point]) -> bool:
        old = self._original
        before, after = point.rounded(old), point.rounded(formula)
        if has_axes(old) and np.isnan(before).any() and not np.nan_to_num(before).any():
            return False  # As at a temperature of 0, where the sum is infinite.
        # What is infinite in a branch that is not taken still spoils the gradient.
        is_spoilt = _is_finite(point, old) & ~_is_finite(point, formula)
        if (is_spoilt | (np.isinf(before) & np.isnan(after))).any():
            return True
        errors = point.errors(formula, old)
        is_worse = errors > np.maximum(SLACK * point.errors(old), FLOOR * point.eps)
        for neighbour in near:
            if is_worse.any():
                exact, moved = (x.precise(old).astype(complex) for x in (point, neighbour))
                is_worse &= ~(errors <= abs(moved / exact - 1))
        return bool(is_worse.any())
