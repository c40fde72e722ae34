import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import qnumcheck as qn
from qnumcheck.chains import interning
from qnumcheck.chains.tree import tree_of
from qnumcheck.circuits.repeat import expanded

ITEMS = st.recursive(
    st.sampled_from(["a", "b", 0, 7]),
    lambda items: st.builds(qn.Repeat, st.lists(items, max_size=4), st.integers(0, 9)),
    max_leaves=8,
)


def spelled_out(tree):
    """Multiply with concatenation as the product, which loses nothing."""
    words = [[], *([label] for label in tree.labels)]
    for nodes, first, second in tree.blocks(3):
        assert max(*first, *second) < nodes.start == len(words)
        words += [words[a] + words[b] for a, b in zip(first, second, strict=True)]
    return [words[end] for end in tree.ends]


@given(st.lists(st.lists(ITEMS, max_size=12), max_size=6))
@example([[], [], ["a"], [], ["a"]])
@example([[qn.Repeat([], 5)], [qn.Repeat(["a"], 0), "b"], ["a"] * 9 + [qn.Repeat([0], 2)]])
@example([[0] * 9 + [qn.Repeat([7], 3)], [0] * 9 + ["a"]])
def test_a_tree_multiplies_out_to_its_chains(chains):
    tree = tree_of(chains)
    written = [list(expanded(chain)) for chain in chains]
    assert spelled_out(tree) == written
    assert tree.lengths.tolist() == [len(chain) for chain in written]


@pytest.mark.parametrize("labels", [2, 255, 256, 1000])
def test_long_chains_of_few_or_many_labels(labels):
    random = np.random.default_rng(labels)
    chains = [random.integers(labels, size=length).tolist() for length in (3, 9001, 1, 4096, 77)]
    assert spelled_out(tree_of(chains)) == chains


def test_chains_may_be_arrays_tuples_generators_or_repeats():
    chains = [np.array([1, 0]), jnp.array([1, 0]), (np.uint8(1), 0), iter([1, 0]), range(1, -1, -1)]
    assert spelled_out(tree_of(iter(chains))) == [[1, 0]] * 5
    assert spelled_out(tree_of(np.array([["a", "b"]]))) == [["a", "b"]]
    fresh = (qn.Repeat([index], 2) for index in range(50))
    assert spelled_out(tree_of(fresh)) == [[index, index] for index in range(50)]


def test_equal_work_is_done_once():
    chain = list("abcabbca")
    assert qn.chains.plan([chain] * 100).multiplications == qn.chains.plan([chain]).multiplications
    assert qn.chains.plan([["a", "b"] * 4096]).multiplications == 1 + 12


def test_a_power_is_not_expanded():
    plan = qn.chains.plan([[qn.Repeat([qn.Repeat(["a", "b"], 2**18)], 2**20)]])
    assert (plan.multiplications, plan.lengths.tolist()) == (1 + 18 + 20, [2**39])


def test_a_repeat_that_stands_in_many_places_is_read_once():
    older, newer = qn.Repeat(["a"], 1), qn.Repeat(["b"], 1)
    for _ in range(50):
        older, newer = newer, qn.Repeat([newer, older], 1)
    assert qn.chains.plan([["a"] * 16 + [newer]]).multiplications == 4 + 50 + 1


@pytest.mark.parametrize(
    ("chains", "message"),
    [
        (None, "a list of chains"),
        ("GxGy", "a list of chains"),
        (["Gx", "Gy"], "chain 0 is 'Gx', not a list of labels"),
        ([[0], 1], "chain 1 is 1, not a list"),
        (np.arange(3), "chain 0 is .*not a list"),
        ([{"a", "b"}], "not a list"),
        ([["a"], ["a", 1.5]], "chain 1 holds 1.5"),
        ([["a", ["b"]]], r"chain 0 holds \['b'\]"),
        ([[0] * 9 + [np.eye(2)]], "a label is a string or an integer"),
        ([[qn.Repeat([None], 2)]], "holds None"),
    ],
)
def test_what_is_not_a_chain_is_refused(chains, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.chains.plan(chains)


def test_traced_labels_are_refused():
    with pytest.raises(qn.UsageError, match="outside jit"):
        jax.make_jaxpr(lambda labels: qn.chains.plan([labels]))(np.arange(3))


@pytest.mark.parametrize(
    "chain",
    [[qn.Repeat(["a"], 10**12), "a"], qn.Repeat(["a"], 10**5000), range(10**30)],
    ids=["by one", "a vast power", "a vast range"],
)
def test_a_chain_past_the_limit_is_refused(chain):
    with pytest.raises(qn.LimitError, match="limit of"):
        qn.chains.plan([["a"], chain])


@pytest.mark.parametrize("chains", [[itertools.repeat("a")], itertools.repeat([])])
def test_endless_input_is_refused(chains, monkeypatch):
    monkeypatch.setattr(interning, "MAX_WRITTEN", 1000)
    monkeypatch.setattr(interning, "MAX_CHAINS", 1000)
    with pytest.raises(qn.LimitError, match="limit of 1,000"):
        qn.chains.plan(chains)
