import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import sparse
from jax.experimental.sparse.linalg import spsolve
from jax.extend.core import Primitive

import qnumcheck as qn

H = np.float32([[1, 0.5, 0], [0.5, -1, 0], [0, 0, 2]])
V = np.float32([0.3, 0.4, 1.2])


def primitive(name, implementation):
    made = Primitive(name)
    made.def_impl(lambda x, **params: jnp.asarray(implementation(np.asarray(x), **params)))
    made.def_abstract_eval(lambda x, **_: x)
    return made


def exact(function, *arguments):
    return qn.assert_accurate(function, *arguments).outputs[0].exact


@pytest.mark.parametrize("kind", [sparse.BCOO, sparse.BCSR])
def test_a_sparse_matrix_as_a_constant_and_as_an_argument(kind):
    matrix, product = kind.fromdense(jnp.asarray(H)), H.astype(float) @ V
    assert exact(lambda v, h: h @ v, V, matrix) == pytest.approx(product, rel=1e-12)
    assert exact(jax.grad(lambda v: v @ (matrix @ v)), V) == pytest.approx(2 * product, rel=1e-12)


def test_a_loss_behind_a_sparse_product_is_found():
    matrix = sparse.BCOO.fromdense(jnp.eye(2))
    diagnosis = qn.check(lambda t: 1 - (matrix @ jnp.cos(t))[0], jnp.full(2, 1e-3))
    assert diagnosis.verdict == "unstable"
    assert "cancellation" in diagnosis.blame[0].cause


def test_a_sparse_solve():
    h = sparse.BCSR.fromdense(jnp.asarray(H))
    found = exact(lambda v: spsolve(h.data, h.indices, h.indptr, v), V)
    assert found == pytest.approx(np.linalg.solve(H.astype(float), V), rel=1e-12)


def test_apply_repeats_for_a_repeated_index():
    found = exact(lambda x: x.at[jnp.array([0, 0, 2])].apply(jnp.sin), jnp.ones(3))
    assert found == pytest.approx([math.sin(math.sin(1)), 1, math.sin(1)], rel=1e-12)


def test_a_mutable_array():
    def total(x):
        held = jax.new_ref(x)
        held[0] += jnp.sin(held[1])
        return held[...]

    assert exact(total, jnp.ones(2)) == pytest.approx([1 + math.sin(1), 1], rel=1e-12)


def test_shard_map_on_one_device():
    mesh = jax.sharding.Mesh(jax.devices()[:1], "i")
    total = jax.shard_map(
        lambda t: lax.psum((1 - jnp.cos(t)).sum(), "i"),
        mesh=mesh,
        in_specs=jax.P("i"),
        out_specs=jax.P(),
    )
    assert exact(total, jnp.ones(2)) == pytest.approx(2 - 2 * math.cos(1), rel=1e-12)
    assert qn.check(total, jnp.full(2, 1e-3)).verdict == "unstable"


def test_every_unknown_primitive_is_named_with_its_line():
    first, second = primitive("first", np.sin), primitive("second", np.cos)

    def both(x):
        y = first.bind(x)
        return second.bind(y)

    line = both.__code__.co_firstlineno
    with pytest.raises(qn.UnsupportedError, match=rf"first .*:{line + 1} .*second .*:{line + 2}"):
        qn.evaluate(both, 1.0)
    diagnosis = qn.check(both, 1.0)
    assert not diagnosis.ok
    assert "register_primitive" in str(diagnosis)
    assert [blame.line for blame in diagnosis.blame] == [line + 1, line + 2]


def test_a_registered_primitive_is_judged_by_its_own_value():
    versine = primitive("versine", lambda x, turns: 1 - np.cos(turns * x))
    qn.register_primitive(versine, like=lambda x, turns: 2 * jnp.sin(turns * x / 2) ** 2)
    assert exact(lambda x: versine.bind(x, turns=2), 0.5) == pytest.approx(1 - math.cos(1), 1e-12)
    diagnosis = qn.check(lambda x: versine.bind(x, turns=2), 1e-3)
    assert diagnosis.verdict == "unstable"
    assert "versine" in diagnosis.blame[0].cause


def test_a_like_that_loops_is_not_run_in_place_of_the_primitive():
    wrong = primitive("wrong", lambda x: x)
    qn.register_primitive(wrong, like=lambda x: lax.while_loop(lambda y: y < 9, jnp.exp, x))
    assert qn.check(wrong.bind, 1.0).worst.value == 1


OWN = primitive("own", np.sin)


@pytest.mark.parametrize(
    ("like", "words"),
    [
        (jnp.sum, r"wrong shape or dtype: it returns float32\[\], and the primitive float32\[2\]"),
        (lambda x: x * 1j, r"returns complex64\[2\]"),
        (lambda x: (x, x), r"returns float32\[2\], float32\[2\]"),
        (np.sin, "cannot trace the like function of the primitive own at .*test_meanings"),
        (OWN.bind, "uses that primitive itself"),
    ],
)
def test_a_like_that_does_not_fit_is_refused(like, words):
    qn.register_primitive(OWN, like=like)
    with pytest.raises(qn.UsageError, match=words):
        qn.check(lambda x: OWN.bind(x) + 1, jnp.ones(2))


@pytest.mark.parametrize(
    ("given", "like", "words"),
    [("own", jnp.sin, "Primitive"), (OWN, 3, "function"), (lax.sin_p, jnp.cos, "JAX's own")],
)
def test_a_bad_registration_is_refused(given, like, words):
    with pytest.raises(qn.UsageError, match=words):
        qn.register_primitive(given, like=like)
