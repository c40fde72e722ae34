import linecache
import warnings

import jax
import pytest


@pytest.fixture
def qml(monkeypatch):
    """PennyLane, able to trace on every supported JAX."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Explicitly requested dtype")
        if not hasattr(jax.core, "is_concrete"):  # PennyLane 0.45 needs it; JAX 0.12 has none.

            def is_concrete(tracer):
                return tracer.to_concrete_value() is not None

            monkeypatch.setattr(jax.core, "is_concrete", is_concrete, raising=False)
        yield pytest.importorskip("pennylane")


@pytest.fixture
def blamed():
    """The source text of each line that a diagnosis blames, in order."""
    return lambda diagnosis: [linecache.getline(b.file, b.line).strip() for b in diagnosis.blame]
