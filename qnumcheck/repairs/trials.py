"""Tries a candidate beside the original: the same function, and no worse in value or gradient."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxpr_as_fun

from qnumcheck import tensors
from qnumcheck.accuracy import Diagnosis, check, evaluate
from qnumcheck.accuracy.sizes import gaps, largest
from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.formats import Format, format_of, narrowest
from qnumcheck.emulation import arithmetic
from qnumcheck.exact.engine import Array
from qnumcheck.program.types import is_float
from qnumcheck.repairs.inputs import FLOOR, SLACK, batches, edge_inputs, neighbours, other_inputs
from qnumcheck.targets import Target

OTHER_INPUTS = 24
#: With fewer inputs on which the original has a value, the trial shows too little.
_FEWEST = 3
# A limit is taken this far from a zero, and must then agree to so much.
_NEAR_ZERO, _LIMIT_TOLERANCE = 1e-12, 1e-4

Function = Callable[..., Any]


class Trials:
    def __init__(self, original: Function, before: Diagnosis, target: str | Target | None) -> None:
        self._framework, self._target = before.framework, target
        self._structure: Any
        self._leaves, self._structure = jax.tree.flatten(before.arguments)
        self._places = [k for k, leaf in enumerate(self._leaves) if _is_input(leaf)]
        convert = jnp.asarray if self._framework == "jax" else as_array
        self._given = [np.asarray(convert(self._leaves[k])) for k in self._places]
        self._original = original
        self._old = self._versions(original)
        self._others = cache(lambda alike: [*other_inputs(self._given, OTHER_INPUTS, alike=alike)])
        self._edges = cache(lambda alike: edge_inputs(self._given, alike=alike))
        self._known: dict[tuple[Any, ...], list[Array] | None] = {}

    def call(self, function: Function) -> None:
        """Call a function on the given input, with its numbers as the framework holds them."""
        called = partial(self._flat(function), *self._natives(self._given))
        try:
            # Traced, it need not run unless a value is awaited, and it reuses check's programs.
            program = jax.make_jaxpr(called)() if self._framework == "jax" else None
        except jax.errors.JAXTypeError:  # Some libraries test the values of a concrete argument.
            program = None
        if program is None:
            called()
        elif program.effects:
            with arithmetic(None, self._target):
                jaxpr_as_fun(program)()
        jax.effects_barrier()  # type: ignore[no-untyped-call]

    def is_same_here(self, function: Function, assumes: bool) -> bool:
        """Tell whether the exact value is the original's, or its limit, at the given input."""
        old, new = (self._exact(x, self._given) for x in (self._old[0], self._flat(function)))
        if old is None or new is None or [x.shape for x in old] != [x.shape for x in new]:
            return False
        values = self._native(self._old[0], self._given) or old
        for k, (a, b) in enumerate(zip(old, new, strict=True)):
            kind = self._format(values[k]) if is_float(values[k]) else None
            slack = kind.tolerance * largest(abs(a)) + FLOOR * kind.eps * assumes if kind else 0
            if not _is_finite(a):
                is_same = self._is_limit(k, b, assumes)
            else:
                # An assumption such as a unit norm holds only to the rounding of the input.
                gap = _farthest(a, b) - slack
                is_same = gap <= 0 or (assumes and self._moves(self._old[0], self._given, k, gap))
            if not is_same:
                return False
        return True

    def _moves(self, function: Function, arrays: list[Array], place: int, by: float) -> bool:
        """Tell whether a few roundings of the input move an exact result so far."""
        here = (self._exact(function, arrays) or [])[place]
        near = (self._exact(function, x) for x in neighbours(arrays))
        return any(x and largest(gaps(x[place], here)) >= by for x in near)

    def _is_limit(self, place: int, value: Array, assumes: bool) -> bool:
        """At a kink, any value between those on its two sides will do."""
        near = islice(neighbours(self._given, _NEAR_ZERO), None if assumes else 2)
        sides = [x[place] for arrays in near if (x := self._exact(self._old[0], arrays))]
        is_known = np.isfinite(sides).any(axis=0)
        # A discarded branch is NaN all around. So is an operand that no rounding has put outside.
        if not (is_known.all() if assumes else is_known.any()):
            return not assumes
        low, high = (
            reduce(lambda a, b: np.where(np.isfinite(a), a, b), order)
            for order in (sides, sides[::-1])
        )
        slack = _LIMIT_TOLERANCE * (largest(abs(value)) or 0.1)
        # At the edge of a root's domain, a rounding of the input shows as its root.
        slack += assumes * np.sqrt(FLOOR * self._format(value).eps)
        return not (abs(value - (low + high) / 2) > abs(high - low) / 2 + slack).any()

    def is_no_worse(self, function: Function, assumes: bool, has_axes: bool = True) -> bool:
        compared, others = 0, self._others(assumes) + self._edges(assumes)
        stacked = [*batches(self._given)] if has_axes and not assumes else []
        for order, (old, new) in enumerate(zip(self._old, self._versions(function), strict=True)):
            for arrays in others + ([self._given] if order else stacked):
                before, values = (self._native(x, arrays) for x in (old, self._old[0]))
                if before is None or (order and not all(map(_is_finite, values or []))):
                    continue
                after = self._native(new, arrays)
                if after is None or [(x.shape, x.dtype) for x in after] != [
                    (x.shape, x.dtype) for x in before
                ]:
                    return False
                if not order and all(map(_is_finite, after)):
                    known = before if all(map(_is_finite, before)) else self._exact(old, arrays)
                    compared += known is not None and all(map(_is_finite, known))
                # Off the assumption the forms differ, and so may their gradients.
                if order and assumes:
                    if any(map(_is_spoilt, before, after)):
                        return False
                elif any(self._worse(old, new, arrays, assumes)):
                    return False
        return (compared >= _FEWEST or not self._given) and self._takes_numbers(function)

    def _takes_numbers(self, function: Function) -> bool:
        """JAX's trials pass arrays, but Python's own numbers raise, as on a division by zero."""
        is_number = [isinstance(self._leaves[k], float | complex) for k in self._places]

        def runs(each: Function, arrays: list[Array]) -> bool:
            pairs = zip(arrays, is_number, strict=True)
            with suppress(Exception):
                inputs = [x.item() if is_own else jnp.asarray(x) for x, is_own in pairs]
                jax.eval_shape(partial(self._flat(each), *inputs))
                return True
            return False

        if self._framework != "jax" or not any(is_number):
            return True
        return not any(
            all(map(_is_finite, self._native(self._old[0], x) or [])) and runs(self._original, x)
            for x in (self._given, *self._edges(False))
            if not runs(function, x)
        )

    def _worse(
        self, old: Function, new: Function, arrays: list[Array], assumes: bool
    ) -> Iterator[bool]:
        """The exact value is computed only where the two versions disagree."""
        before, after, values = (self._native(x, arrays) or [] for x in (old, new, self._old[0]))
        is_value = old is self._old[0]
        for k, (a, b) in enumerate(zip(before, after, strict=True)):
            if not is_float(a):
                yield not np.array_equal(a, b)
                continue
            kind = self._format(a)
            scale, share = max(largest(abs(a)), assumes), FLOOR * kind.eps
            if not is_value:
                # Far out on a flat tail, a slope counts only beside the value itself.
                reach = largest(abs(arrays[k])) or 1
                scale = max([scale, *(largest(abs(x)) / reach for x in values)])
                share = kind.tolerance
            floor = share * scale + kind.tiny / kind.eps
            if is_value and np.isnan(a).any():  # A weight over an infinite sum means nothing.
                a = np.where((a == 0) & np.isnan(b), b, a)
            if is_value and (np.isinf(a) & np.isnan(b)).any():
                yield True
            if _farthest(a, b, np.isfinite(a) | (np.isfinite(b) & is_value)) <= floor:
                continue
            if (exact := self._exact(old, arrays)) is None:
                # Without a true value, a difference can be excused only in a gradient.
                yield _is_spoilt(a, b) or (is_value and _is_finite(a))
                continue
            distance = partial(_farthest, exact[k], among=np.isfinite(exact[k]))
            if is_value and (np.isinf(a) & np.isinf(exact[k]) & np.isfinite(b)).any():
                yield True
            if not is_value and _is_spoilt(a, b) and not _is_finite(exact[k]):
                yield True
            if (error := distance(b)) <= max(floor, share * largest(abs(exact[k]))):
                continue
            if error <= SLACK * distance(a):
                # An error that the original has too must come of rounding, not of another function.
                is_due = is_value and not (assumes and _is_finite(a))
                own = self._exact(new, arrays) if is_due else None
                if not own or distance(own[k]) <= error / 2:
                    continue
            yield not self._moves(old, arrays, k, error)

    def _format(self, result: Array) -> Format:
        """A result can be no finer than the finest input, as when PennyLane widens float32."""
        given = (format_of(x.dtype) for x in self._given)
        own = format_of(result.dtype)
        return narrowest([own, max(given, key=lambda each: each.bits, default=own)])

    def _versions(self, function: Function) -> list[Function]:
        """Return a function of the floating-point inputs alone, and its gradient if it has one."""
        flat = self._flat(function)
        if self._framework == "jax":
            return [jax.jit(flat), jax.jit(partial(_jax_gradient, flat))]
        return [flat, partial(_torch_gradient, flat)] if self._framework == "torch" else [flat]

    def _flat(self, function: Function) -> Function:
        def flat(*inputs: Any) -> Any:
            leaves = dict(enumerate(self._leaves)) | dict(zip(self._places, inputs, strict=True))
            return function(*self._structure.unflatten(leaves.values()))

        return flat

    def _natives(self, arrays: Sequence[Array]) -> list[Any]:
        def native(leaf: Any, array: Array) -> Any:
            if self._framework == "jax":
                is_weak = isinstance(leaf, float | complex) and not isinstance(leaf, np.generic)
                return jnp.asarray(array.item() if is_weak and not array.ndim else array)
            if tensors.is_tensor(leaf):
                return leaf.new_tensor(array, requires_grad=leaf.requires_grad)
            if isinstance(leaf, np.ndarray):
                return array.copy()
            return array[()].copy() if isinstance(leaf, np.generic) or array.ndim else array.item()

        return [native(self._leaves[k], x) for k, x in zip(self._places, arrays, strict=True)]

    def _native(self, function: Function, arrays: list[Array]) -> list[Array] | None:
        def run(*inputs: Any) -> Any:
            with arithmetic(None, self._target):
                return function(*inputs)

        return self._result(run, arrays, (function, "native"))

    def _exact(self, function: Function, arrays: list[Array]) -> list[Array] | None:
        def run(*inputs: Any) -> Any:
            try:
                return evaluate(function, *inputs, framework=self._framework)
            except UnsupportedError:  # With the few digits of a check, it may yet be known.
                found = check(function, *inputs, framework=self._framework)
                if found.estimated or found.verdict == "unchecked":
                    raise
                return [output.exact for output in found.outputs]

        return self._result(run, arrays, (function, "exact"))

    def _result(
        self, run: Function, arrays: list[Array], label: tuple[Any, ...]
    ) -> list[Array] | None:
        """Return the arrays of a result, or ``None`` if the user's code refuses the input."""
        key = (*label, *(x.tobytes() for x in arrays))
        if key not in self._known:
            self._known[key] = None
            with suppress(Exception):
                leaves = jax.tree.leaves(run(*self._natives(arrays)))
                self._known[key] = [as_array(x) for x in leaves if not isinstance(x, str)]
        return self._known[key]


def as_array(value: Any) -> Array:
    return np.asarray(tensors.without_tensors(value))


def _is_input(leaf: Any) -> bool:
    is_array = isinstance(leaf, np.ndarray | np.generic | jax.Array) or tensors.is_tensor(leaf)
    return isinstance(leaf, float | complex) or (is_array and is_float(as_array(leaf)))


def _farthest(a: Array, b: Array, among: Array | bool = True) -> float:
    return float(gaps(a, b).max(initial=0, where=among))


def _is_finite(x: Array) -> bool:
    return bool(np.isfinite(x).all())


def _is_spoilt(old: Array, new: Array) -> bool:
    return bool((np.isfinite(old) & ~np.isfinite(new)).any())


def _weights(shape: tuple[int, ...]) -> Array:
    """Unequal weights, since a plain sum of probabilities has no gradient."""
    return np.random.default_rng(0).integers(1, 9, shape)


def _jax_gradient(function: Function, *inputs: Any) -> Any:
    def total(inputs: Any) -> Any:
        results = map(jnp.asarray, jax.tree.leaves(function(*inputs)))
        return sum(((x.real + x.imag) * _weights(x.shape)).sum() for x in results if is_float(x))

    return jax.grad(total)(inputs)


def _torch_gradient(function: Function, *inputs: Any) -> Any:
    import torch

    inputs = tuple(x.detach().requires_grad_() if torch.is_tensor(x) else x for x in inputs)
    results = (x.real + x.imag if x.is_complex() else x for x in jax.tree.leaves(function(*inputs)))
    total = sum((x * torch.tensor(_weights(tuple(x.shape)))).sum() for x in results)
    slopes = iter(
        torch.autograd.grad(total, [*filter(torch.is_tensor, inputs)], materialize_grads=True)
    )
    return [next(slopes) if torch.is_tensor(x) else 0 for x in inputs]
