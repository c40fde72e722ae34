"""JAX's own derivative of a function, laid out as ``FrontEnd.derivative`` says.

In JAX the first derivative is taken backward, as by ``jax.grad``, and the second forward, as by
``jax.hessian``. Where a function allows only the other direction, that is used.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.pytrees import float_leaves, with_leaves
from qnumcheck.program.types import is_inexact


@dataclass(frozen=True, eq=False)
class Derivative:
    """Goes backward as ``jax.grad`` does, and then forward as ``jax.hessian`` does.

    A ``while`` loop can only go forward, and a ``custom_vjp`` only backward.
    """

    function: Callable[..., Any]
    argnums: Sequence[int]
    weights: Sequence[Array] | None

    def __call__(self, *arguments: Any) -> list[Any]:
        leaves, places = jax.tree.leaves(arguments), list(float_leaves(arguments, self.argnums))
        xs = [jnp.asarray(leaves[place]) for place in places]

        def parts(values: list[Any]) -> list[list[Any]]:
            given = dict(zip(places, values, strict=True))
            result = self.function(*with_leaves(arguments, given))
            ys = [jnp.asarray(y) for y in jax.tree.leaves(result) if is_inexact(y)]
            if self.weights is None:
                return list(map(_parts, ys))
            return [[sum((w * y).real.sum() for w, y in zip(self.weights, ys, strict=True))]]

        is_second = isinstance(self.function, Derivative) and self.weights is None
        usual, other = (_forward, jax.jacrev) if is_second else (_backward, _forward)
        try:
            jacobians = usual(parts)(xs)
        except (TypeError, ValueError, NotImplementedError) as error:
            try:
                jacobians = other(parts)(xs)
            except (TypeError, ValueError, NotImplementedError):
                raise error from None
        return [
            block
            for of_y in jacobians
            for x, *blocks in zip(xs, *of_y, strict=True)
            for block in (blocks if jnp.iscomplexobj(x) else [_joined(blocks)])
        ]


def _backward(function: Callable[..., Any]) -> Callable[..., Any]:
    """Not every rule can be batched, so a single number is spared ``jacrev``'s ``vmap``."""

    def jacobians(xs: list[Any]) -> Any:
        ys, pull_back = jax.vjp(function, xs)
        if [y.shape for y in jax.tree.leaves(ys)] == [()]:
            return [pull_back(jax.tree.map(jnp.ones_like, ys))]
        return jax.jacrev(function)(xs)

    return jacobians


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    """``jacfwd`` takes only real arrays."""

    def jacobians(xs: list[Any]) -> Any:
        split = jax.jacfwd(lambda pairs: function(list(map(_joined, pairs))))(list(map(_parts, xs)))
        return [[[_joined(by_x).conj() for by_x in part] for part in of_y] for of_y in split]

    return jacobians


def _parts(array: Any) -> list[Any]:
    return [array.real, array.imag] if jnp.iscomplexobj(array) else [array]


def _joined(parts: Sequence[Any]) -> Any:
    return jax.lax.complex(*parts) if len(parts) > 1 else parts[0]
