"""Measure the arithmetic that JAX computes with, and find the target nearest to it.

The closest target is the one that fits most products, and among equals the one that treats
subnormals alike and whose function bounds are nearest.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import jax
import numpy as np
from jax import lax
from numpy.typing import NDArray

from qnumcheck.emulation.functions import lax_function
from qnumcheck.exact.float64 import FUNCTIONS as FLOAT64_FUNCTIONS
from qnumcheck.targets import (
    FUNCTIONS,
    PRECISIONS,
    TARGETS,
    Arithmetic,
    Target,
    is_emulated,
    product_arithmetic,
    resolve_target,
)

# m, k and n: a vector, an outer product, both sides of a GPU's small products, a gate on a state.
_SIZES = ((64, 64, 1), (64, 1, 64), (2, 2, 2), (6, 6, 6), (8, 8, 8), (2, 2, 512), (128, 128, 128))
_DTYPES = ("float32", "complex64")
_PRODUCT_TRIALS = 16
_FUNCTION_SAMPLES = 16384
_KNOWN_BITS = {each.bits for target in TARGETS.values() for each in target.products}

# The interval that each function is sampled on, where that is not from -100 to 100.
_INTERVALS: dict[str, tuple[float, float]] = {
    **dict.fromkeys(("acos", "asin"), (-1, 1)),
    **dict.fromkeys(("atanh", "erf_inv"), (-0.9999, 0.9999)),
    **dict.fromkeys(("cosh", "sinh"), (-88, 88)),
    **dict.fromkeys(("log", "log2", "reciprocal", "rsqrt", "sqrt"), (0.001, 100)),
    "acosh": (1, 100),
    "erf": (-4, 4),
    "erfc": (-4, 9),
    "exp": (-87, 88),
    "exp2": (-125, 127),
    "expm1": (-20, 88),
    "log1p": (-0.9999, 100),
    "logistic": (-87, 20),
    "tanh": (-10, 10),
}
_REFERENCES: dict[str, Callable[..., Any]] = {
    **FLOAT64_FUNCTIONS,
    "exp2": np.exp2,
    "log2": np.log2,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: x**-0.5,
}


@dataclass(frozen=True)
class ProductReading:
    """The error of an (m, k) by (k, n) product of normal random numbers, relative to its norm."""

    dtype: str
    sizes: tuple[int, int, int]
    precision: str
    error: float

    @property
    def bits(self) -> float:
        """The number of bits that were right."""
        return -math.log2(self.error)

    def model(self, target: Target) -> Arithmetic:
        """Return the arithmetic that a target gives this product."""
        m, k, n = self.sizes
        params = {
            "dimension_numbers": (((1,), (0,)), ((), ())),
            "precision": (lax.Precision(self.precision),) * 2,
        }
        operands = (np.empty(shape, self.dtype) for shape in ((m, k), (k, n)))
        arithmetic = product_arithmetic(target, next(operands), next(operands), params)
        assert arithmetic is not None
        return arithmetic

    def fits(self, target: Target) -> bool:
        """Tell whether no known arithmetic is nearer to the reading than the target's."""
        gap = abs(self.model(target).bits - self.bits)
        return all(gap <= abs(bits - self.bits) for bits in _KNOWN_BITS)


@dataclass(frozen=True)
class FunctionReading:
    """The largest error that a float32 function made on a sample, in ULPs."""

    function: str
    accuracy: str
    ulps: float

    def model(self, target: Target) -> float:
        """Return a target's bound for this function."""
        return target.ulps(self.function, self.accuracy)

    def fits(self, target: Target) -> bool:
        """Tell whether the reading is within the bound, which is given to the nearest half ULP."""
        return self.ulps < self.model(target) + 0.25


@dataclass(frozen=True)
class Probe:
    """What was measured. ``emulation`` names the target if it was a model, and not the device."""

    device: str
    jax_version: str
    emulation: str | None
    products: tuple[ProductReading, ...]
    functions: tuple[FunctionReading, ...]
    keeps_subnormals: bool

    @property
    def closest(self) -> Target:
        """The target that fits most products; among equals, subnormals and then functions."""

        def distance(target: Target) -> tuple[int, bool, float]:
            ratios = (max(each.ulps, 0.5) / each.model(target) for each in self.functions)
            return (
                sum(not product.fits(target) for product in self.products),
                # An emulation does not model subnormals.
                not self.emulation and self.keeps_subnormals != target.keeps_subnormals,
                sum(abs(math.log(ratio)) for ratio in ratios),
            )

        return min(TARGETS.values(), key=distance)

    def __str__(self) -> str:
        measured = f"emulated {self.emulation}" if self.emulation else self.device
        return f"Closest model: {self.closest} (measured: {measured}, JAX {self.jax_version})"


def probe() -> Probe:
    """Measure products, functions and subnormals: the real device's, or the emulation's."""
    target = resolve_target() if jax.default_backend() == "cpu" else None
    random = np.random.default_rng(0)
    small = jax.jit(lax.mul)(np.float32(1e-36), np.float32(1e-4))
    return Probe(
        device=next(iter(small.devices())).device_kind,
        jax_version=jax.__version__,
        emulation=target.name if target and is_emulated(target) else None,
        products=tuple(each for dtype in _DTYPES for each in _read_products(dtype, random)),
        functions=tuple(_read_functions(random)),
        keeps_subnormals=bool(np.asarray(small).view(np.uint32)),
    )


def _read_products(dtype: str, random: np.random.Generator) -> Iterator[ProductReading]:
    def draw(*shape: int) -> NDArray[Any]:
        real, imaginary = random.standard_normal((2, *shape))
        values: NDArray[Any] = real + 1j * imaginary if dtype == "complex64" else real
        return values.astype(dtype)

    cases = [(sizes, precision) for sizes in _SIZES for precision in PRECISIONS]

    # Each case has its own operands, so that a compiler cannot merge two of them.
    @jax.jit
    def multiply(pairs: list[Any]) -> list[jax.Array]:
        return [lax.dot(a, b, precision=p) for (a, b), (_, p) in zip(pairs, cases, strict=True)]

    squares = np.zeros((len(cases), 2))
    for _ in range(_PRODUCT_TRIALS):
        pairs = [(draw(m, k), draw(k, n)) for (m, k, n), _ in cases]
        for row, (a, b), result in zip(squares, pairs, multiply(pairs), strict=True):
            exact = np.matmul(a, b, dtype=np.result_type(dtype, np.float64))
            row += np.sum(abs(np.asarray(result) - exact) ** 2), np.sum(abs(exact) ** 2)
    for (sizes, precision), (error, size) in zip(cases, squares, strict=True):
        yield ProductReading(dtype, sizes, precision, math.sqrt(error / size))


def _read_functions(random: np.random.Generator) -> Iterator[FunctionReading]:
    # Older JAX has no log2, and no choice of accuracy for erfc.
    names = [name for name in FUNCTIONS if hasattr(lax, name)]
    cases = [(name, "default") for name in names]
    cases += [
        (name, "highest")
        for name in names
        if "accuracy" in signature(lax_function(name)).parameters
        and any(target.ulps(name, "highest") != target.ulps(name) for target in TARGETS.values())
    ]
    samples = [
        [_sample(name, random) for _ in range(2 if name == "atan2" else 1)] for name, _ in cases
    ]

    @jax.jit
    def evaluate(samples: list[Any]) -> list[jax.Array]:
        return [_function(*case)(*args) for case, args in zip(cases, samples, strict=True)]

    for (name, accuracy), args, result in zip(cases, samples, evaluate(samples), strict=True):
        exact = _REFERENCES[name](*(x.astype(np.float64) for x in args))
        errors = abs(np.asarray(result) - exact) / np.spacing(abs(exact).astype(np.float32))
        yield FunctionReading(name, accuracy, float(errors.max()))


def _function(name: str, accuracy: str) -> Callable[..., jax.Array]:
    if accuracy == "highest":
        return partial(lax_function(name), accuracy=lax.AccuracyMode.HIGHEST)
    return lax_function(name)


def _sample(function: str, random: np.random.Generator) -> NDArray[np.float32]:
    """Return points of its interval: half spread evenly, half drawn towards its point nearest 0."""
    low, high = _INTERVALS.get(function, (-100, 100))
    points = random.uniform(low, high, _FUNCTION_SAMPLES)
    centre = max(low, 0)
    points[::2] = centre + (points[::2] - centre) * 10 ** random.uniform(-3, 0, points.size // 2)
    return points.astype(np.float32)
