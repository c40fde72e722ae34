"""A device that the table does not know is one object, and works wherever a target is taken."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn
from qnumcheck.targets import Arithmetic, Target, get_target
from qnumcheck.targets.arithmetic import FLOAT32, bfloat16_passes

FIVE_BITS = Arithmetic("five bits", 5)
CHIP = Target(
    "chip",
    (FIVE_BITS, FIVE_BITS, FLOAT32),
    has_float64=False,
    function_ulps={("tanh", "default"): 5000, ("sin", "default"): 8},
)
# In five bits 1.1 is 1.125, and 0.3 is 0.296875.
MATRIX = np.float32(1.1) * np.eye(2, dtype=np.float32)
CIRCUIT = qn.Circuit(2, [qn.Gate("ry", (0,), (0.3,)), qn.Gate("cx", (0, 1))])


def corner_of_square(matrix, **options):
    return jnp.matmul(matrix, matrix, **options).tolist()[0][0]


def test_its_products_are_computed_and_logged():
    with qn.emulate(CHIP) as log:
        assert corner_of_square(MATRIX) == 1.125**2
        assert corner_of_square(MATRIX, precision="highest") == pytest.approx(1.21)
    assert log.target is CHIP
    assert [product.arithmetic for product in log.products] == ["five bits"]
    assert log.headline.startswith("Emulated chip")


def test_its_functions_have_its_errors_and_else_those_of_the_cpu():
    x = np.linspace(0.6, 2, 500, dtype=np.float32)
    with qn.emulate(CHIP):
        ulps = abs(jnp.tanh(x) - np.tanh(x.astype(float)).astype(np.float32)) * 2**24
    assert 4000 < ulps.max() <= 5001
    assert CHIP.ulps("log") == get_target("cpu").ulps("log")


def test_targets_of_one_name_share_no_compiled_program():
    # An arithmetic may also bear the name of a dtype.
    namesake = replace(CHIP, products=(Arithmetic("bfloat16", 8),) * 3)
    square = jax.jit(lambda a: a @ a)
    for target, operand in [(CHIP, 1.125), (namesake, 1.1015625)] * 2:
        with qn.emulate(target):
            assert square(MATRIX).tolist()[0][0] == operand**2


@pytest.mark.parametrize(
    ("arithmetic", "by_three", "square"),
    [
        (FIVE_BITS, False, 1.125**2 - 0.296875**2),
        # The sum of the two parts, 1.4, is rounded too: to 1.375.
        (FIVE_BITS, True, 1.375 * 1.125 - 0.296875 * 1.375),
        (bfloat16_passes(1, 1), False, 1.1015625**2 - 0.30078125**2),
    ],
)
def test_a_complex_product_is_three_real_ones_or_four(arithmetic, by_three, square):
    with qn.emulate(replace(CHIP, products=(arithmetic,) * 3, three_real_products=by_three)):
        assert corner_of_square(np.complex64(1.1 + 0.3j) * np.eye(2, dtype="f4")).real == square


@pytest.mark.parametrize("arithmetic", [Arithmetic("wide", 40), Arithmetic("odd", 12, (2, 2))])
def test_an_arithmetic_that_cannot_be_computed_is_refused(arithmetic):
    with pytest.raises(qn.UnsupportedError, match=f"no model of the arithmetic {arithmetic}"):
        replace(CHIP, products=(arithmetic,) * 3)


def test_a_misspelt_function_is_refused():
    with pytest.raises(qn.UsageError, match="Did you mean 'tanh'"):
        replace(CHIP, function_ulps={("tanhh", "default"): 2})


def test_its_budget_follows_its_functions_and_products_but_not_its_float64():
    def budget(**changes):
        return qn.budget(CIRCUIT, "complex64", target=replace(CHIP, **changes))

    assert budget(function_ulps={}) < budget() < budget(three_real_products=True)
    assert budget(has_float64=True) == budget()
    with pytest.raises(qn.UnsupportedError, match="chip has no float64"):
        qn.budget(CIRCUIT, "complex128", target=CHIP)


def test_check_blames_its_arithmetic():
    diagnosis = qn.check(lambda a: a @ a, MATRIX, target=CHIP)
    assert (diagnosis.ok, diagnosis.target, diagnosis.emulated) == (False, "chip", True)
    assert "five bits" in str(diagnosis)


def test_verify_fails_on_it_until_the_precision_is_raised():
    result = qn.verify("jax", CIRCUIT, target=CHIP)
    assert (result.status, result.target, result.emulated) == ("failed", "chip", True)
    assert "five bits" in str(result)
    assert qn.verify("jax", CIRCUIT, target=CHIP, precision="highest").ok


def test_an_assertion_in_its_block_takes_its_budget():
    state = np.complex64([np.cos(0.15), 0, 0, np.sin(0.15)])
    with qn.emulate(CHIP):
        outcome = qn.assert_matches(state, CIRCUIT)
    assert outcome.budget == qn.budget(CIRCUIT, "complex64", target=CHIP)
    assert outcome.budget > qn.budget(CIRCUIT, "complex64")


def test_the_marker_takes_it(pytester):
    pytester.makepyfile(
        """
        import jax.numpy as jnp, pytest
        from qnumcheck.targets import Arithmetic, Target

        CHIP = Target("chip", (Arithmetic("five bits", 5),) * 3, has_float64=False)

        @pytest.mark.qnum(targets=[CHIP])
        def test_it(qnum):
            assert qnum.target == "chip"
            assert ((1.1 * jnp.eye(2)) @ jnp.eye(2))[0, 0] == 1.125
        """
    )
    result = pytester.runpytest_subprocess("-v")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*test_it?complex64-chip? PASSED*"])
