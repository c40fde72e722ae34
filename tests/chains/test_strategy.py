import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.circuits.repeat import expanded


@given(st.integers(1, 9), st.integers(1, 9), st.booleans(), st.data())
def test_chains_keep_to_their_bounds(max_chains, max_length, repeats, data):
    bounds = {"max_chains": max_chains, "max_length": max_length, "repeats": repeats}
    chains = data.draw(qst.chains(np.array([3, 5]), **bounds))
    assert 1 <= len(chains) <= max_chains
    assert 1 <= len(chains[0]) <= 4
    for chain in chains:
        labels = list(expanded(chain)) if repeats else chain
        assert len(labels) <= max_length
        assert set(labels) <= {3, 5}


def test_a_default_run_meets_every_shape():
    seen = set()

    @settings(max_examples=100)
    @given(qst.chains({"Gx", "Gy"}, repeats=True))
    def look(chains):
        lengths = qn.chains.plan(chains).lengths
        powers = [item.times for chain in chains for item in chain if isinstance(item, qn.Repeat)]
        shapes = {
            "long tail": lengths.max() > max(300, 20 * np.median(lengths)),
            "high power": max(powers, default=0) > 100,
            "empty": [] in chains,
            "duplicate": len(set(map(tuple, chains))) < len(chains),
            "many": len(chains) > 25,
        }
        seen.update(shape for shape, is_there in shapes.items() if is_there)

    look()
    assert seen == {"long tail", "high power", "empty", "duplicate", "many"}


@pytest.mark.parametrize(
    "arguments",
    [
        {"labels": []},
        {"labels": "Gx"},
        {"labels": [1.5]},
        {"labels": ["a"], "max_length": 0},
        {"labels": ["a"], "max_chains": 2.5},
        {"labels": ["a"], "max_length": 10**9},
        {"labels": ["a"], "kinds": ["gems"]},
    ],
)
def test_bad_arguments_are_refused_before_any_draw(arguments):
    with pytest.raises(qn.Error):
        qst.chains(**arguments)
