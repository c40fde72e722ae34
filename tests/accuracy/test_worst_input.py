import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qnumcheck as qn
from qnumcheck.core import context


def infidelity(t):
    return 1 - jnp.cos(t)


def test_the_search_finds_a_failing_input_and_blames_it():
    diagnosis = qn.check(infidelity, st.floats(0, 1), seed=0)
    assert diagnosis.verdict == "unstable"
    assert "cancellation" in diagnosis.blame[0].cause
    assert qn.check(infidelity, *diagnosis.arguments).error == diagnosis.error


def test_the_stable_twin_passes_although_its_smallest_results_underflow():
    diagnosis = qn.check(lambda t: 2 * jnp.sin(t / 2) ** 2, st.floats(0, 1), seed=0)
    assert diagnosis.ok
    assert diagnosis.examples > 50


def test_the_failure_is_shrunk():
    whole = st.integers(0, 1000).map(float)
    diagnosis = qn.check(lambda d: jnp.exp(d["x"]) * d["scale"], {"x": whole, "scale": 1.0}, seed=0)
    assert diagnosis.verdict == "non-finite"
    assert diagnosis.arguments == ({"x": np.ceil(np.log(np.finfo(np.float32).max)), "scale": 1},)


def test_the_hunt_goes_on_past_ill_conditioned_inputs():
    def function(t):
        return jnp.where(t < 0.9, jnp.sin(1e5 * t), jnp.log1p(-t) + jnp.inf)

    assert qn.check(function, st.floats(0.1, 0.8), seed=0).verdict == "ill-conditioned"
    assert qn.check(function, st.floats(0.1, 1), seed=0).verdict == "non-finite"


def test_the_same_seed_gives_the_same_report():
    vectors = arrays(np.float32, 3, elements=st.floats(0, 1, width=32))
    first = qn.check(infidelity, vectors)
    assert str(qn.check(infidelity, vectors, seed=first.seed)) == str(first)


def test_the_context_sets_the_number_of_examples():
    with context.using(examples=7):
        assert qn.check(jnp.exp, st.floats(1, 2), seed=0).examples == 7


def test_a_search_that_runs_no_example_does_not_pass():
    for strategy in (st.nothing(), st.just(np.nan)):
        assert qn.check(jnp.sin, strategy).verdict == "unchecked"


def test_numpy_is_searched_in_the_range_of_its_own_dtype():
    large = arrays(np.float64, 1, elements=st.floats(1e200, 1e300))
    diagnosis = qn.check(lambda x: np.sqrt(x * x), large, examples=3, seed=0)
    assert (diagnosis.framework, diagnosis.verdict) == ("numpy", "non-finite")
