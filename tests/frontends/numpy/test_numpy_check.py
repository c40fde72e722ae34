"""``check`` on NumPy, SciPy and ``math``: what is followed, what escapes, and what is put back."""

import cmath
import copy
import linecache
import math
import pickle
import sys
import threading
from functools import lru_cache
from math import cos

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special
from hypothesis import strategies as st
from numpy import array
from scipy.linalg import expm

import qnumcheck as qn

X = np.array([[0, 1], [1, 0]])
GROUND = np.array([1, 0j])
V = np.array([0.2, 0.7, 0.45, 0.93])


def blamed(diagnosis):
    return [linecache.getline(b.file, b.line).strip() for b in diagnosis.blame]


def excited(t):
    gate = array([[cos(t), -1j * np.sin(t)], [-1j * math.sin(t), cmath.cos(t)]])
    psi = np.zeros(2, complex)
    psi[0] = 1
    psi = expm(-1j * t * X) @ gate @ psi
    return 1 - abs(psi[0]) ** 2


def test_a_simulator_is_blamed_at_its_subtraction():
    diagnosis = qn.check(excited, 1e-7)
    assert (diagnosis.framework, diagnosis.verdict) == ("numpy", "unstable")
    assert blamed(diagnosis)[0] == "return 1 - abs(psi[0]) ** 2"
    assert diagnosis.worst.exact == pytest.approx(math.sin(2e-7) ** 2, rel=1e-12, abs=0)
    assert diagnosis.worst.value == excited(1e-7)
    assert qn.check(excited, 0.5).ok


def test_the_value_is_numpys_own_sum():
    tenths = np.full((20_000, 2), 0.1, np.float32)
    diagnosis = qn.check(lambda p: p.sum(axis=0), tenths)
    assert not diagnosis.ok
    assert np.array_equal(diagnosis.worst.value, tenths.sum(axis=0))
    assert diagnosis.worst.exact == pytest.approx(20_000 * float(np.float32(0.1)))


def test_a_python_number_does_not_widen_single_precision():
    diagnosis = qn.check(lambda t, x: math.cos(t) * x, 0.3, np.float32([1, 2]))
    assert (diagnosis.ok, diagnosis.dtype) == (True, "float32")


def test_a_constant_that_is_narrowed_counts_as_rounded():
    def z(t):
        hadamard = np.array([[1, 1], [1, -1]]) / math.sqrt(2)
        psi = hadamard.astype(np.float32) @ np.array([np.cos(t / 2), np.sin(t / 2)])
        return psi @ (np.float32([1, -1]) * psi)

    assert qn.check(z, np.float32(1e-4)).stable
    assert qn.check(z, np.float64(0.3)).verdict == "unstable"


def written_through_views(x):
    y = x.copy()
    y[::2] *= 3
    y[[0, 1]] = y[[3, 2]]
    y[y > 1] = 0
    z = np.empty((2, 2), complex)
    z.real = y.reshape(2, 2).T
    z.imag[:] = x[:2]
    z.flat[0] = x[3]
    np.add.at(z, ([0, 0], [1, 1]), x[1])
    np.sqrt(z[1], out=z[1], where=x[:2] > 0.5)
    return z.view(float)


def from_a_constant(x):
    psi = GROUND.copy()
    psi[1] = x[0]
    psi += x[2:]
    return X.dot(psi)


FOLLOWED = {
    "views": written_through_views,
    "constants": from_a_constant,
    "lists": lambda x: np.sum([v * v for v in x.tolist()]) + np.mean([x[0], max(x)]),
    "joins": lambda x: np.block([np.roll(x, 1), np.r_[x[0], 2.0], np.pad(x, 1)]).flatten("F"),
    "an order": lambda x: x[np.argsort(-x)] + np.sort(x) + x[x.argmax()] + np.median(x),
    "python": lambda x: (x[0] if x[1] > 0.5 else x[2]) * int(10 * x[3]) * type(x[0])(2),
    "a float": lambda x: float(np.cos(x).sum()),
    "a complex": lambda x: complex(np.exp(1j * x).sum()),
    "copies": lambda x: copy.deepcopy([x, x[0]])[0].astype(complex),
    "a matrix": lambda x: np.linalg.pinv(np.kron(X, x.reshape(2, 2))) @ np.diag(x),
    "scipy": lambda x: scipy.linalg.cosm(x.reshape(2, 2)) + scipy.special.erf(x[:2]),
    "text": lambda x: {"label": f"{x[0]:.1f}", "value": np.cross(x[:3], x[1:] ** 2)},
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_sound_code_is_followed_to_its_end(name):
    diagnosis = qn.check(FOLLOWED[name], V)
    assert (diagnosis.framework, diagnosis.verdict) == ("numpy", "accurate")
    own = FOLLOWED[name](V)
    assert np.array_equal(diagnosis.worst.value, own["value"] if name == "text" else own)


def test_evaluate_gives_digits_past_the_dtype():
    with mpmath.workdps(50):
        truth = mpmath.nstr(mpmath.erf(mpmath.sin(0.5)), 40)[:32]
    assert truth in str(qn.evaluate(lambda t: math.erf(np.sin(t)), 0.5, digits=35))


def test_a_search_finds_the_small_angle():
    found = qn.check(lambda t: 1 - math.cos(t), st.sampled_from([1.0, 1e-9]), seed=0)
    assert (found.framework, found.verdict, found.arguments) == ("numpy", "unstable", (1e-9,))


def through_a_float(x):
    angle = float(x[0])
    return x + (1 - np.cos(angle))


def through_a_plain_buffer(x):
    buffer = np.arange(4) * 0.0
    buffer[:] = x
    return x + (1 - np.cos(buffer))


def through_compiled_code(x):
    return scipy.sparse.csr_array(np.eye(4)) @ x


def without_a_rule(x):
    return scipy.special.jv(1, x)


@lru_cache
def remembered(t):
    return 1 - np.cos(t)


def through_a_cache(x):
    return x + remembered(x[0])


@pytest.mark.parametrize("size", [1e-9, 1])
@pytest.mark.parametrize(
    "function",
    [
        through_a_float,
        through_a_plain_buffer,
        through_compiled_code,
        without_a_rule,
        through_a_cache,
    ],
)
def test_work_that_escapes_is_named_and_is_no_pass(function, size):
    diagnosis = qn.check(function, V * size)
    assert (diagnosis.stable, diagnosis.estimated) == (False, True)
    [blame] = diagnosis.blame
    assert blame.file == __file__
    assert 0 < blame.line - function.__code__.co_firstlineno < 4


@pytest.mark.parametrize("earlier_calls", range(2, 6))
def test_an_escape_is_found_while_python_specialises_the_call_around_it(earlier_calls):
    def function(x):
        np.add(x, float(x[1]) / 3)
        (result,) = tuple(map(scaled, [x]))
        return result

    def scaled(x):
        return x * (float(x[0]) / 3)

    function.__code__ = function.__code__.replace()
    for _ in range(earlier_calls):
        function(V)
    assert qn.check(function, V).verdict == "unchecked"


def test_a_branch_that_rounding_decides_is_no_pass():
    assert not qn.check(lambda t: t if math.cos(t) == 1 else 2 * t, 1e-9).stable


def test_a_function_that_cannot_be_recorded_is_estimated():
    def strict(x):
        assert type(x) is np.ndarray
        return x / 3

    diagnosis = qn.check(strict, V)
    assert (diagnosis.verdict, diagnosis.estimated) == ("unchecked", True)
    assert "only while it was being recorded" in str(diagnosis)


def test_the_arguments_are_not_changed():
    def scale(given):
        given["b"] *= 2
        given["seen"].append(1)
        return np.sum(next(iter(given.values())))

    given = {"b": V.copy(), "a": np.ones(2), "seen": []}
    assert qn.check(scale, given).worst.value == 2 * V.sum()
    assert (given["b"].tolist(), given["seen"]) == (V.tolist(), [])


def names():
    modules = (np, math, cmath, scipy.linalg, scipy.special, sys.modules[__name__])
    return [{name: id(value) for name, value in vars(module).items()} for module in modules]


class Interrupted(BaseException):
    pass


def test_nothing_stays_patched_even_after_an_exception(tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("from math import sin\n")
    monkeypatch.syspath_prepend(tmp_path)

    def interrupted(x):
        if type(x) is not np.ndarray:
            __import__("imported_late")
            raise Interrupted
        return X @ x[:2]

    qn.check(from_a_constant, V)
    before = names()
    qn.check(from_a_constant, V)
    with pytest.raises(Interrupted):
        qn.check(interrupted, V)
    assert names() == before
    assert sys.modules.pop("imported_late").sin is math.sin


def test_another_thread_is_not_disturbed_and_may_check_too():
    seen, own = [], math.cos

    def elsewhere():
        made = np.zeros(2), np.array([0.5]) * 2, math.cos(0.5), X.dot([0.5, 1])
        seen.extend([list(map(type, made)), pickle.loads(pickle.dumps(math.cos)) == own])
        seen.append(qn.check(lambda t: 1 - math.cos(t), 1e-9).verdict)

    def meanwhile(x):
        if type(x) is not np.ndarray and not seen:
            thread = threading.Thread(target=elsewhere)
            thread.start()
            thread.join()
        return X.dot(x[:2]) * math.cos(x[0])

    assert qn.check(meanwhile, V).ok
    assert seen == [[np.ndarray, np.ndarray, float, np.ndarray], True, "unstable"]
    assert math.cos is own
