"""``@pytest.mark.qnum`` and the ``qnum`` fixture."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from qnumcheck.core import context
from qnumcheck.core.arguments import choice
from qnumcheck.core.errors import Error, UsageError
from qnumcheck.core.wording import listed

if TYPE_CHECKING:
    import numpy as np

    from qnumcheck.targets import Target

_DTYPES = ("complex64", "complex128")


@dataclass(frozen=True)
class Setting:
    """The dtype and the target that a test runs with."""

    _dtype: str = "complex64"
    _target: Target | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        import numpy as np

        return np.dtype(self._dtype)

    @property
    def target(self) -> str:
        from qnumcheck.targets import resolve_target

        return resolve_target(self._target).name


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if (marker := metafunc.definition.get_closest_marker("qnum")) is not None:
        try:
            cases = _cases(marker)
        except Error as error:
            pytest.fail(f"{metafunc.definition.nodeid}: @pytest.mark.qnum: {error}", pytrace=False)
        if "qnum" not in metafunc.fixturenames:
            metafunc.fixturenames.append("qnum")
        metafunc.parametrize("qnum", cases, indirect=True)


class MarkedCase(NamedTuple):
    """One pair of a marker. ``None`` leaves what is in force."""

    dtype: str | None = None
    target: Target | None = None


def case_of(item: pytest.Item) -> MarkedCase:
    case = getattr(getattr(item, "callspec", None), "params", {}).get("qnum")
    return case if isinstance(case, MarkedCase) else MarkedCase()


def pytest_itemcollected(item: pytest.Item) -> None:
    is_marked = item.get_closest_marker("qnum") is not None
    if is_marked or item.config.getoption("qnum_target"):
        _calm_hypothesis(item, item.config.getoption("qnum_examples") if is_marked else None)
    if is_marked and isinstance(item, pytest.Function):
        # The fixture goes after those of wider scopes, and before the test's others.
        known, names = item._fixtureinfo.name2fixturedefs, item.fixturenames
        wider = [x for x in names if known.get(x) and known[x][-1].scope != "function"]
        item.fixturenames = list(dict.fromkeys([*wider, "qnum", *names]))


@pytest.fixture
def qnum(request: pytest.FixtureRequest) -> Iterator[Setting]:
    """The ``dtype`` and ``target`` of a test marked ``qnum``, which are set while it runs."""
    dtype, target = case_of(request.node)
    if dtype is None:
        if request.node.get_closest_marker("qnum"):
            pytest.fail("@pytest.mark.qnum cannot parametrize a unittest.TestCase", pytrace=False)
        yield Setting()
        return
    from qnumcheck.emulation import arithmetic
    from qnumcheck.emulation.process import x64_in_every_thread

    with x64_in_every_thread(dtype), arithmetic(dtype, target, lists=True, beside_host=True):
        yield Setting(dtype, target)


def _cases(marker: pytest.Mark) -> list[Any]:
    from qnumcheck.dtypes import dtype_name
    from qnumcheck.targets import get_target

    for name in marker.kwargs:
        choice("argument", name, ("dtypes", "targets"))
    if marker.args:
        raise UsageError("it takes only the keyword arguments dtypes=[...] and targets=[...]")
    dtypes = dict.fromkeys(map(dtype_name, _values(marker, "dtypes") or _DTYPES))
    for dtype in dtypes.keys() - _DTYPES:
        raise UsageError(f"dtypes must be complex64 or complex128, not {dtype}")
    if named := _values(marker, "targets"):
        targets = dict.fromkeys(map(get_target, named))
        pairs = [(d, t) for d in dtypes for t in targets if d == _DTYPES[0] or t.has_float64]
        if not pairs:
            names = listed(target.name for target in targets)
            raise UsageError(f"no pair exists: there is no complex128 on {names}")
        return [pytest.param(MarkedCase(d, t), id=f"{d}-{t}") for d, t in pairs]
    whole_run = get_target(context.current().target or "cpu")
    lacking = pytest.mark.skip(reason=f"there is no complex128 on {whole_run}")
    exists = {dtype: dtype == _DTYPES[0] or whole_run.has_float64 for dtype in dtypes}
    return [pytest.param(MarkedCase(d), id=d, marks=() if exists[d] else lacking) for d in dtypes]


def _values(marker: pytest.Mark, name: str) -> list[Any]:
    given = marker.kwargs.get(name)
    if given is None:
        return []
    values = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not values or None in values:
        raise UsageError(f"{name} must list at least one, by name; not {given!r}")
    return values


def _calm_hypothesis(item: pytest.Item, examples: int | None) -> None:
    """Compiling makes the first example slow, which a ``@given`` test would report as a fault."""
    test: Any = getattr(item, "obj", None)
    test = getattr(test, "__func__", test)
    # Hypothesis's own pytest plugin changes a test's settings through this attribute too.
    settings = getattr(test, "_hypothesis_internal_use_settings", None)
    if settings is not None:
        hypothesis = sys.modules["hypothesis"]
        # Each case of a method has an instance of its own.
        checks = [hypothesis.HealthCheck.too_slow, hypothesis.HealthCheck.differing_executors]
        if "qnum" in inspect.signature(test).parameters:  # It needs no reset between examples.
            checks.append(hypothesis.HealthCheck.function_scoped_fixture)
        calm = hypothesis.settings(
            settings,
            deadline=None,
            max_examples=examples or settings.max_examples,
            suppress_health_check={*settings.suppress_health_check, *checks},
        )
        vars(test)["_hypothesis_internal_use_settings"] = calm
