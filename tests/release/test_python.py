"""The functions and classes of the release, and the objects that they return."""

import inspect
import json
import numbers
import pickle
from collections.abc import Mapping
from functools import reduce
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import qnumcheck as qn

NAMES = {
    "qnumcheck": """Circuit Gate Repeat load as_circuit oracle Exact budget verify Verification
        assert_matches Outcome strategies emulate check assert_accurate Diagnosis evaluate chains
        assert_chains_match advise Advice Error UsageError InputError LimitError
        UnsupportedError""",
    "qnumcheck.oracle": "state probabilities expectation gradient density_matrix entropy fidelity",
    "qnumcheck.strategies": "angles gates circuits states unitaries density_matrices chains",
    "qnumcheck.chains": "plan Plan load Dataset",
}
# Only qnumcheck can make these, since their constructors take its internal objects.
NOT_CONSTRUCTED = ("Exact", "Plan")
# These have no underscore, but only serve one part of qnumcheck to talk to another.
PLUMBING = {"announce", "add", "include", "lists", "cells", "exact_block", "exact_kraus", "kind"}
PROTOCOLS = ("__len__", "__getitem__", "__float__", "__complex__", "__array__")

ROTATION = qn.Circuit(1, [qn.Gate("rx", (0,), (0.3,))])


def exact_simulator(circuit, dtype):
    return np.asarray(qn.oracle.state(circuit)).astype(dtype)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """One object of each kind that a user can get hold of."""
    sequences = tmp_path_factory.mktemp("release") / "sequences.txt"
    sequences.write_text("## Columns = 0 count, 1 count\nGx(Gy)^2 48 52\n")
    passed = qn.verify(exact_simulator, ROTATION, dtype="complex64")
    failed = qn.verify(lambda c, dtype: 1j * exact_simulator(c, dtype), ROTATION, dtype="complex64")
    diagnosis = qn.check(lambda t: 1 - jnp.cos(t), 1e-4)
    advice = qn.advise(ROTATION, atol=1e-3)
    with qn.emulate("tpu-v5e") as log:
        jnp.fft.fft(jnp.ones((2, 2)) @ jnp.ones((2, 2)))
    flip = {"x": np.array([[0, 1], [1, 0]], np.complex64)}
    vectors = np.array([[0, 1]], np.complex64)
    return {
        "Circuit": ROTATION,
        "Gate": ROTATION.operations[0],
        "Repeat": qn.Repeat(ROTATION.operations, 2),
        "Exact": qn.oracle.state(ROTATION),
        "Outcome": qn.assert_matches(exact_simulator(ROTATION, "complex64"), ROTATION),
        "Verification": passed,
        "Verification.results[0]": passed.results[0],
        "failed Verification": failed,
        "failed Verification.worst": failed.worst,
        "failed Verification.causes[0]": failed.causes[0],
        "Diagnosis": diagnosis,
        "Diagnosis.outputs[0]": diagnosis.outputs[0],
        "Diagnosis.blame[0]": diagnosis.blame[0],
        "Advice": advice,
        "Advice.options[0]": advice.options[0],
        "assert_chains_match()": qn.assert_chains_match(vectors, [["x"]], flip, vectors[0, ::-1]),
        "Plan": qn.chains.plan([["x", "y"]]),
        "Dataset": qn.chains.load(sequences),
        "log": log,
        "log.products[0]": log.products[0],
        "log.unmodelled[0]": log.unmodelled[0],
        "InputError": qn.InputError("cause", "file", 1, 2),
    }


def members(value):
    inherited = dir(Exception) if isinstance(value, Exception) else ()
    names = (name for name in dir(value) if not name.startswith("_"))
    return {name: getattr(value, name) for name in names if name not in (*PLUMBING, *inherited)}


def kind(value):
    if isinstance(value, bool | np.bool_):
        return "bool"
    kinds = {"int": numbers.Integral, "float": numbers.Real, "str": str, "tuple": tuple}
    kinds |= {"list": list, "mapping": Mapping, "array": np.ndarray}
    for name in (*kinds, "Circuit", "Outcome"):
        if isinstance(value, kinds.get(name) or getattr(qn, name)):
            return name
    return "method" if inspect.isroutine(value) else None


def parameters(function):
    return [
        [p.name, p.kind.name.lower(), None if p.default is p.empty else shown(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def shown(default):
    if isinstance(default, type):
        return default.__name__
    return repr(float(default) if kind(default) == "int" else default)


def callables(objects):
    for module, names in NAMES.items():
        for name in names.split():
            value = getattr(import_module(module), name)
            is_bare_error = name.endswith("Error") and name != "InputError"
            if callable(value) and not is_bare_error and name not in NOT_CONSTRUCTED:
                yield f"{module}.{name}", value
    for label, value in objects.items():
        for name, member in members(value).items():
            if kind(member) == "method":
                yield f"{label}.{name}", member


@pytest.mark.parametrize("module", NAMES)
def test_every_name_is_there(module):
    by_attribute = reduce(getattr, module.split(".")[1:], qn)
    assert by_attribute is import_module(module)
    for name in NAMES[module].split():
        assert getattr(by_attribute, name) is not None
        assert name in by_attribute.__all__
    assert isinstance(qn.__version__, str)


def test_every_call_still_means_the_same(objects, recorded):
    now = {name: parameters(function) for name, function in callables(objects)}
    for line in recorded("signatures", map(json.dumps, now.items())):
        function, old = json.loads(line)
        new = {name: (i, way, default) for i, (name, way, default) in enumerate(now[function])}
        for position, (name, way, default) in enumerate(old):
            assert name in new, f"{function} lost {name}"
            new_position, new_way, new_default = new.pop(name)
            where = f"{name} of {function}"
            assert new_way == way or (new_way == "positional_or_keyword" and "only" in way), where
            assert new_position == position or "positional" not in way, where
            assert default in (None, new_default), where
        for name, (_, way, default) in new.items():
            assert default is not None or way.startswith("var"), f"{function} now needs {name}"


def test_every_field_is_there_with_its_type(objects, assert_kept):
    facts = []
    for label, value in objects.items():
        facts += [f"{label}.{name}" for name in PROTOCOLS if hasattr(value, name)]
        for name, member in members(value).items():
            facts.append(f"{label}.{name}")
            facts += [f"{label}.{name}: {kind(member)}"] if kind(member) else []
    assert_kept("fields", facts)


def test_results_are_of_the_public_classes(objects):
    for name in objects.keys() & {*NAMES["qnumcheck"].split(), "Plan", "Dataset"}:
        assert isinstance(objects[name], getattr(qn, name, None) or getattr(qn.chains, name))
    assert isinstance(qn.evaluate(jnp.sin, 0.5), qn.Exact)
    assert isinstance(qn.assert_accurate(jnp.sin, 0.5), qn.Diagnosis)
    target = objects["log"].target
    assert (target.name, str(target), target.has_float64) == ("tpu-v5e", "tpu-v5e", False)


def test_circuits_are_immutable_values(objects):
    for name, field in (("Circuit", "qubits"), ("Gate", "name"), ("Repeat", "times")):
        assert len({objects[name], pickle.loads(pickle.dumps(objects[name]))}) == 1
        with pytest.raises(AttributeError):
            setattr(objects[name], field, 3)


def test_the_family_of_errors():
    for error in (qn.UsageError, qn.InputError, qn.LimitError, qn.UnsupportedError):
        assert issubclass(error, qn.Error)
    assert issubclass(qn.Error, Exception)
    assert issubclass(qn.UsageError, ValueError)
    assert issubclass(qn.InputError, ValueError)
    assert str(qn.InputError("cause", "file", 1, 2)) == "file:1:2: cause"


def test_the_words_of_verify(objects):
    huge = qn.Circuit(1, [qn.Gate("rx", (0,), (1e9,))])
    results = [objects["Verification"], objects["failed Verification"]]
    results.append(qn.verify(exact_simulator, huge, dtype="complex64"))
    expected = [("passed", True), ("failed", False), ("inconclusive", False)]
    assert [(result.status, result.ok) for result in results] == expected
    assert [(result.worst.status, result.worst.ok) for result in results] == expected
    assert list(map(bool, results)) == [True, False, False]
    with pytest.raises(AssertionError):
        qn.assert_matches(np.array([0, 1], np.complex64), ROTATION)


@pytest.mark.parametrize(
    ("verdict", "function", "argument"),
    [
        ("accurate", jnp.sin, 0.5),
        ("ill-conditioned", lambda t: jnp.sin(1e5 * t), 0.3),
        ("unstable", lambda t: 1 - jnp.cos(t), 1e-4),
        ("non-finite", lambda t: jnp.exp(t) / jnp.exp(t), 100.0),
        (
            "unchecked",
            lambda t: jax.pure_callback(np.sin, jax.ShapeDtypeStruct((), "float32"), t),
            0.5,
        ),
    ],
)
def test_the_words_of_check(verdict, function, argument):
    diagnosis = qn.check(function, argument)
    assert diagnosis.verdict == verdict
    assert diagnosis.ok == bool(diagnosis) == (verdict == "accurate")


def test_the_words_of_advise(objects, assert_kept):
    advice = objects["Advice"]
    assert advice
    facts = [f"option {o.name}: {o.dtype}, {o.target}, {o.precision}" for o in advice.options]
    idle = qn.Circuit(1, [qn.Gate("rx", (0,), (0.0,))])
    options = [*qn.advise(ROTATION, atol=1e-4).options, *qn.advise(idle, atol=1e-4).options]
    assert {option.verdict for option in options} == {"suffices", "lucky", "too close", "misses"}
    assert_kept("advice", facts)


def test_the_names_of_targets_dtypes_and_quantities():
    tpus = [f"tpu-{name}" for name in ("v2", "v3", "v4", "v5e", "v5p", "v6e", "7x")]
    for target in ("cpu", "gpu", "tpu", *tpus):
        assert qn.budget(ROTATION, "complex64", target=target) > 0
    for dtype in ("complex128", "bfloat16", "float16", "bfloat16-angles", "float16-angles"):
        assert qn.budget(ROTATION, dtype) > 0
    for name in ("state", "probabilities", "expectation", "gradient", "density_matrix", "entropy"):
        assert qn.budget(ROTATION, "complex64", quantity=name) > 0
