import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings

import qnumcheck as qn
from qnumcheck import strategies as qst
from qnumcheck.chains.tree import tree_of
from qnumcheck.verification.chains.oracle import answers

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CHAINS = [[0, 1], [], [1], [0, 1], [1, 0, 0, 2, 1], [2, qn.Repeat([0, qn.Repeat([1], 2)], 3), 0]]
PLAN = qn.chains.plan(CHAINS)
KET = np.array([1, 0], np.complex64)


def plain(stack, v):
    """The chains as JAX differentiates them by itself."""

    def through(items):
        product = jnp.eye(len(v), dtype=stack.dtype)
        for item in items:
            if isinstance(item, qn.Repeat):
                product = jnp.linalg.matrix_power(through(item.operations), item.times) @ product
            else:
                product = stack[item] @ product
        return product

    return jnp.stack([through(chain) @ v for chain in CHAINS])


def assert_derivatives_match(chains, gates, v):
    """Compare both modes with the oracle, along a direction in which every gate moves.

    The chain of the block matrices [[A, 0], [dA, A]] turns (v, 0) into the result and its
    derivative. That derivative is a sum of one chain for each gate, so with ‖dA‖ ≤ 1 its budget is
    the length times the budget of the result.
    """
    plan, size = qn.chains.plan(chains), len(v)
    moves = {label: np.roll(gate, 1, axis=0).T for label, gate in gates.items()}
    weights = np.random.default_rng(0).standard_normal((len(chains), size)).astype(v.dtype)

    def moved(steps):
        steps = dict(zip(gates, steps, strict=True))
        return plan.apply({name: gates[name] + steps[name] * moves[name] for name in gates}, v)

    def everything(steps):
        values, tangents = jax.jvp(moved, (steps,), (steps + 1,))
        return values, tangents, jax.grad(lambda at: (moved(at) * weights).real.sum())(steps)

    values, tangents, gradient = jax.jit(everything)(np.zeros(len(gates), v.real.dtype))
    budgets = qn.assert_chains_match(values, chains, gates, v).budgets * plan.lengths

    def exact(moving):
        blocks = [
            np.block(
                [[gates[name], 0 * moves[name]], [moves[name] * (name in moving), gates[name]]]
            )
            for name in plan.labels
        ]
        start = np.concatenate([v, 0 * v]).astype(complex)
        return answers(tree_of(chains), np.array(blocks, complex), start, 120).rounded[:, size:]

    assert (np.linalg.norm(tangents - exact(gates), axis=1) <= budgets).all()
    for name, slope in zip(gates, gradient, strict=True):
        error = abs(slope - (exact([name]) * weights).real.sum())
        assert error <= budgets @ np.linalg.norm(weights, axis=1)


def test_the_first_label_acts_first():
    x, z = np.array([[0, 1], [1, 0]]), np.array([[1, 0], [0, -1]])
    plan = qn.chains.plan([["x", "z"], ["z", "x"], []])
    assert plan.apply({"x": x, "z": z}, [1, 0]).tolist() == [[0, -1], [0, 1], [1, 0]]
    assert (plan.products({"x": x, "z": z}) == np.array([z @ x, x @ z, np.eye(2)])).all()


@settings(max_examples=3)
@given(qst.chains(["x", "y", "z"], kinds=["ragged", "germ"], repeats=True).filter(lambda c: c[3:]))
def test_values_and_derivatives_on_generated_chains(unitaries, chains):
    assert_derivatives_match(chains, unitaries("xyz"), KET)


def test_values_and_derivatives_on_real_sequences(gst_file, unitaries, x64):
    chains = qn.chains.load(gst_file).chains
    gates = unitaries(["Gx", "Gy", "Gi"], 4, np.float64)
    assert_derivatives_match(chains, gates, np.full(4, 0.5))


def test_real_sequences_in_single_precision(gst_file, unitaries):
    chains, gates = qn.chains.load(gst_file).chains, unitaries(["Gx", "Gy", "Gi"])
    assert qn.assert_chains_match(qn.chains.plan(chains).apply(gates, KET), chains, gates, KET)


@pytest.mark.parametrize(("size", "dtype"), [(1, "complex64"), (3, "float32"), (17, "complex64")])
def test_any_size_unitary_or_not(size, dtype, unitaries, mpmath_loop):
    shear = np.eye(size) + np.eye(size, k=1) / 2
    gates = {
        i: (shear @ gate).astype(dtype) for i, gate in unitaries(range(3), size, dtype).items()
    }
    v = np.linspace(1, 2, size, dtype=dtype)
    vectors = PLAN.apply(gates, v)
    assert vectors.dtype == dtype
    errors = np.linalg.norm(vectors - mpmath_loop(CHAINS, gates, v).astype(complex), axis=1)
    assert (errors <= qn.assert_chains_match(vectors, CHAINS, gates, v).budgets).all()


def test_gates_as_a_mapping_a_stack_or_a_list(unitaries):
    gates = unitaries(range(4))
    stack = np.stack(list(gates.values()))
    for form in (stack, jnp.asarray(stack), list(stack), stack.tolist()):
        assert (PLAN.apply(form, KET) == PLAN.apply(gates, KET)).all()


@pytest.mark.parametrize(
    ("first", "second", "vector", "result"),
    [
        ("int32", "bool", "int8", "float64"),
        ("float32", "int32", "complex64", "complex64"),
        ("float32", "complex64", "float64", "complex128"),
    ],
)
def test_dtypes_are_promoted_before_any_product(first, second, vector, result, x64):
    gates = {"a": np.array([[4097, 0], [1, 1]], first), "b": np.eye(2, dtype=second)}
    got = qn.chains.plan([["a", "b", "a", "a"]]).apply(gates, np.array([1, 0], vector))
    assert got.dtype == result
    assert got[0, 0] == pytest.approx(4097**3, rel=4 * float(np.finfo(result).eps))


def test_many_labels_in_a_mapping():
    gates = {label: np.array([[1, label], [0, 1]]) for label in range(300)}
    plan = qn.chains.plan([list(gates), [299]])
    assert plan.products(gates)[:, 0, 1].tolist() == [299 * 300 / 2, 299]
    assert (plan.products(jax.device_put(gates)) == plan.products(gates)).all()


def test_a_gate_may_be_nested_lists_of_traced_numbers_under_strict_settings():
    plan = qn.chains.plan([[qn.Repeat(["a"], 5)]])
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        assert jax.grad(lambda x: plan.apply({"a": [[x]]}, [1 + 0j]).real.sum())(2.0) == 5 * 2**4


def test_no_chains_and_no_labels():
    assert qn.chains.plan([]).apply({"a": np.eye(3)}, np.ones(3)).shape == (0, 3)
    assert qn.chains.plan([[], []]).apply({}, [1.0, 2.0]).tolist() == [[1, 2], [1, 2]]
    gradient = jax.grad(lambda stack: qn.chains.plan([[0], []]).products(stack).sum())
    assert (gradient(jnp.zeros((1, 2, 2))) == 1).all()


def in_a_scan(f):
    return lambda x: jax.lax.scan(lambda y, _: (y + f(y) / 100, None), x, length=2)[0]


@pytest.mark.parametrize(
    "transform",
    [
        pytest.param(jax.jacfwd, id="jacfwd"),
        pytest.param(jax.hessian, id="hessian"),
        pytest.param(lambda f: jax.jacrev(jax.grad(f)), id="jacrev of grad"),
        pytest.param(lambda f: lambda x: jax.vmap(jax.grad(f))(jnp.stack([x, -x])), id="vmap"),
        pytest.param(lambda f: jax.jacrev(in_a_scan(jax.checkpoint(f))), id="scan of checkpoint"),
    ],
)
def test_transforms_agree_with_those_of_plain_products(transform, unitaries, x64):
    stack = np.stack(list(unitaries(range(6), dtype=complex).values()))

    def result(apply):
        def loss(x):
            vectors = apply(stack[:3] + x[:3, None, None] * stack[3:], KET + 1j * x[3])
            return (jnp.abs(vectors[:, 0]) ** 2).sum() + vectors[:, 1].imag.sum()

        return jax.jit(transform(loss))(np.array([0.1, -0.2, 0.05, 0.3]))

    np.testing.assert_allclose(result(PLAN.apply), result(plain), rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize(("target", "size"), [("tpu-v5e", 2), ("tpu-v5e", 17), ("gpu", 17)])
def test_full_precision_under_emulation(target, size, unitaries):
    gates, v = unitaries(range(3), size), np.eye(size, dtype=np.complex64)[0]

    def run():
        vectors, pull_back = jax.vjp(lambda gates: PLAN.apply(gates, v), gates)
        return vectors, pull_back(vectors)

    with qn.emulate(target) as log:
        vectors, _ = jax.jit(run)()
        qn.assert_chains_match(vectors, CHAINS, gates, v)
    assert log.ran
    assert not any(product.arithmetic.reduced for product in log.products)


def test_memory_follows_the_distinct_products():
    plan = qn.chains.plan([[1, qn.Repeat([0, 1], 10**6 + k)] for k in range(1000)])
    gradient = jax.jit(jax.grad(lambda stack: plan.products(stack).sum()))
    memory = gradient.lower(np.zeros((2, 2, 2), np.float32)).compile().memory_analysis()
    assert plan.multiplications < 10_000
    assert memory.temp_size_in_bytes < 8 * 16 * plan.multiplications


@pytest.mark.parametrize(
    ("gates", "v", "message"),
    [
        ({"Gx": np.eye(2), "Gyy": np.eye(2)}, KET, "label 'Gy'. Did you mean 'Gyy'"),
        ({"Gx": np.eye(2), "Gy": np.ones((2, 3))}, KET, r"'Gy' has shape \(2, 3\): not a square"),
        ({"Gx": np.eye(2), "Gy": np.eye(4)}, KET, "differ in size: 'Gx'.*'Gy'"),
        ({"Gx": np.eye(2), "Gy": [[1, 0], [0]]}, KET, "'Gy' is not an array of numbers"),
        ({"Gx": np.eye(2), "Gy": np.eye(2)}, np.ones(3), r"shape \(3,\).*length must be 2"),
        ({"Gx": np.eye(2), "Gy": np.eye(2)}, np.eye(2), "length must be 2"),
        ({"Gx": np.eye(2), "Gy": np.eye(2)}, None, "the vector is"),
        (np.zeros((2, 2, 2)), KET, "no place for the label 'Gx'"),
        (np.eye(2), KET, r"gates has shape \(2, 2\)"),
    ],
)
def test_bad_operands_are_refused(gates, v, message):
    with pytest.raises(qn.UsageError, match=message):
        qn.chains.plan([["Gx", "Gy"]]).apply(gates, v)


@pytest.mark.parametrize("label", [2, -1, 10**30])
def test_an_index_outside_the_stack_is_refused_and_not_clamped(label):
    with pytest.raises(qn.UsageError, match=f"no matrix for the label {label}"):
        qn.chains.plan([[0, label]]).products(np.zeros((2, 2, 2)))


def test_products_that_would_not_fit_in_memory_are_refused():
    plan = qn.chains.plan([[qn.Repeat([0], times)] for times in range(1000)])
    with pytest.raises(qn.LimitError, match="1024×1024 are past the limit"):
        plan.products(np.zeros((1, 1024, 1024), np.float32))
