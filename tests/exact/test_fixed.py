import mpmath
import numpy as np
import pytest

from qnumcheck.exact import Fixed, mp_context

lift = np.frompyfunc(mpmath.mpmathify, 1, 1)


def uniform(shape, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    return (rng.uniform(-1, 1, shape) + 1j * rng.uniform(-1, 1, shape)) * scale


def distance(fixed, expected):
    return max(abs(entry) for entry in (fixed.to_mpmath() - expected).ravel())


@pytest.mark.parametrize("bits", [60, 120, 1000])
@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 2), (2, 1)), ((5, 3, 4), (5, 4, 2)), ((2, 1500), (1500, 1)), ((130, 1), (1, 70))],
    ids=["small", "stacked", "long", "wide"],
)
def test_a_product_drops_only_its_tail(bits, left, right):
    a = Fixed.from_floats(uniform(left, 0), bits)
    b = Fixed.from_floats(uniform(right, 1), bits)
    with mpmath.workprec(2 * bits + 50):
        error = distance(a @ b, a.to_mpmath() @ b.to_mpmath())
        assert error <= left[-1] * len(a.limbs) * mpmath.ldexp(1, -bits)


def test_the_largest_limbs_still_sum_exactly():
    limbs = np.full((6, 1, 546), (2**19 + 2**13 - 1) * (1 + 1j))
    limbs[0] = (2**21 - 1) * (1 + 1j)
    a, b = Fixed(limbs), Fixed(limbs).adjoint
    with mpmath.workprec(300):
        assert distance(a @ b, a.to_mpmath() @ b.to_mpmath()) <= 546 * 6 * mpmath.ldexp(1, -120)


def test_elementwise_arithmetic_agrees_with_mpmath():
    a, b = uniform((3, 4), 2, 0.5), uniform((3, 4), 3, 0.5)
    x, y = Fixed.from_floats(a, 120), Fixed.from_floats(b, 120)
    with mpmath.workprec(300):
        assert distance(x + y, lift(a) + lift(b)) == 0
        assert distance(x - y, lift(a) - lift(b)) == 0
        assert distance(x.sum(1), lift(a).sum(1)) == 0
        assert distance(x * y.conj(), lift(a) * lift(b.conj())) < 2.0**-117
        assert distance(x.real * y.real, lift(a.real) * lift(b.real)) < 2.0**-117


def test_mpmath_numbers_and_floats_survive_the_round_trip():
    mp = mp_context(300)
    rows = [[mp.sqrt(2) / 2, 0.1 - 0.5j], [0, mp.expj(4)]]
    with mpmath.workprec(300):
        assert distance(Fixed.from_mpmath(rows, 200), np.array(rows, object)) < 2.0**-199
    values = uniform(50, 4)
    assert np.array_equal(Fixed.from_floats(values, 120).to_numpy(), values)
