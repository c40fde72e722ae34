"""Integers of NumPy and torch do not wrap in a replay. Expected values are worked out by hand."""

import math

import numpy as np
import pytest

import qnumcheck as qn

BITS = np.uint8([1, 0, 1])
OVERFLOWS = {
    "spins": (lambda b: 1 - 2 * b, BITS, [-1, 1, -1]),
    "their sum": (lambda b: (1 - 2 * b).sum(), BITS, -1),
    "their sign": (lambda b: (1 - 2 * b) < 0, BITS, [1, 0, 1]),
    "one of them": (lambda b: (-b)[2], BITS, -1),
    "some of them": (lambda b: (1 - 2 * b)[[2, 1]], BITS, [-1, 1]),
    "their order": (lambda b: (1 - 2 * b[:2]).argsort(), BITS, [0, 1]),
    "a dimension": (lambda n: 2**n, np.int64([70]), [2**70]),
    "a shift": (lambda n: 1 << n, np.int32([35]), [2**35]),
    "pairs": (lambda n: n * (n - 1) // 2, np.int32([70_000]), [math.comb(70_000, 2)]),
    "a product": (lambda n: n.prod(), np.arange(1, 23), math.factorial(22)),
    "a dot product": (lambda n: n @ n, np.int16([200, 100]), 50_000),
}
HARMLESS = {
    "a sign": (lambda b: (-1) ** b, np.int64([71, 2]), [-1, 1]),
    "a wrap and its undoing": (lambda b: b - 2 + 2, BITS, [1, 0, 1]),
    "low bits": (lambda n: n * n * n & 255, np.int32([70_001]), [70_001**3 % 256]),
    "a long sum": (lambda b: (b * 200).sum(), BITS, 400),
    "an order with ties": (lambda b: (3 * b)[(2 * b).argsort()], BITS, [0, 3, 3]),
    "an index": (lambda n: n[2**n - 1], np.int64([1, 0]), [0, 1]),
}


@pytest.mark.parametrize("framework", ["numpy", "torch"])
@pytest.mark.parametrize("name", [*OVERFLOWS, *HARMLESS])
def test_a_wrap_counts_only_if_it_reaches_the_result(name, framework):
    function, integers, true = (OVERFLOWS | HARMLESS)[name]
    array = pytest.importorskip("torch").tensor if framework == "torch" else np.array
    found = qn.check(lambda x, n: x * function(n), array(1.5), array(integers), framework=framework)
    assert found.verdict == ("unstable" if name in OVERFLOWS else "accurate"), str(found)
    assert found.worst.exact == pytest.approx(1.5 * np.array(true, float), rel=1e-12)
    assert name in HARMLESS or found.blame[0].hazard == "integer-overflow"


@pytest.mark.parametrize("ordered", [lambda n: n.sort().values[-1], lambda n: n.topk(1).values])
def test_a_wrapped_integer_is_sorted_by_its_true_value(ordered):
    torch = pytest.importorskip("torch")
    counts = torch.tensor([70_000, 3, 3], dtype=torch.int32)
    found = qn.check(lambda x, n: x * ordered(n * n), torch.tensor(1.5), counts)
    assert (found.verdict, found.worst.exact) == ("unstable", 1.5 * 70_000**2)


def test_a_negative_factor_of_bytes_in_torch():
    torch = pytest.importorskip("torch")
    found = qn.check(lambda x, b: x * (-2 * b + (-1) ** b), torch.tensor(1.5), torch.tensor(BITS))
    assert (found.verdict, found.worst.exact.tolist()) == ("unstable", [-4.5, 1.5, -4.5])


WORDS = {
    "spins from a count": (lambda n: 1 - 2 * n.sum(), [1, 0, 1], -3, "unstable"),
    "their sign": (lambda n: 1 - 2 * n < 0, [1, 0], [1, 0], "unstable"),
    "a sum of spins": (lambda n: (1 - 2 * n).sum(), [1, 0, 1], -1, "unstable"),
    "a subtracting hash": (lambda n: (n - (n << 6)) >> 17 & 255, [5], [255], "accurate"),
    "a generator": (
        lambda n: ((n * 69069 + 1) * 69069 + 1) & 2**32 - 1,
        [1],
        [475628535],
        "accurate",
    ),
    "a shift by a count": (lambda n: 1 << (n + 1).sum(), [1, 2], 32, "accurate"),
}


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
@pytest.mark.parametrize("name", WORDS)
def test_unsigned_words_are_counts_or_bits(name, dtype):
    function, integers, true, verdict = WORDS[name]
    found = qn.check(lambda x, n: x * function(n), np.array(1.5), np.array(integers, dtype))
    assert (found.verdict, found.worst.exact.tolist()) == (verdict, (1.5 * np.array(true)).tolist())


@pytest.mark.parametrize("framework", ["jax", "numpy", "torch"])
@pytest.mark.parametrize(
    ("dtype", "inside", "outside"),
    [("int32", 2e9, 3e9), ("uint8", 255.5, 300.5), ("uint8", -0.5, -2.5)],
)
def test_a_cast_of_a_float_out_of_range(framework, dtype, inside, outside):
    torch = pytest.importorskip("torch") if framework == "torch" else None

    def checked(number):
        def whole(x):
            return 1.0 * (x.to(getattr(torch, dtype)) if torch else x.astype(dtype))

        array = torch.tensor if torch else np.float32
        return qn.check(whole, array([number]), framework=framework)

    assert checked(inside).ok
    found = checked(outside)
    assert (found.verdict, found.worst.exact) == ("unstable", math.trunc(outside))
    assert found.blame[0].hazard == "cast-overflow"


@pytest.mark.parametrize(("weight", "verdict"), [(3, "accurate"), (200, "unstable")])
def test_a_histogram_of_integers(weight, verdict):
    def histogram(x):
        counts = np.zeros((2, 1), np.uint8)
        np.add.at(counts, ((x > 0.5).astype(int), 0), weight)
        return x[0] * counts[:, 0]

    found = qn.check(histogram, np.array([0.25, 0.7, 0.9]))
    assert (found.verdict, found.worst.exact.tolist()) == (verdict, [weight / 4, weight / 2])


@pytest.mark.parametrize(
    ("framework", "move", "true"),
    [
        ("numpy", lambda _, x: np.sort(x), [-1, -1, 1]),
        ("torch", lambda torch, x: torch.cat([x, x[:1]]), [-1, 1, -1, -1]),
        ("torch", lambda torch, x: torch.stack([x.roll(1)])[0], [-1, -1, 1]),
    ],
)
def test_a_wrap_is_followed_through_sorts_and_moves(framework, move, true):
    library = pytest.importorskip(framework)
    arguments = library.asarray(np.array(1.0)), library.asarray(BITS)
    found = qn.check(lambda x, bits: x * move(library, 1 - 2 * bits), *arguments)
    assert (found.verdict, found.worst.exact.tolist()) == ("unstable", true)
