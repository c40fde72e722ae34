import linecache
import warnings

import jax
import pytest


@pytest.fixture
def pennylane():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Explicitly requested dtype")
        yield pytest.importorskip("pennylane")


@pytest.fixture
def untraceable(pennylane):
    """Why this JAX cannot trace PennyLane, or ``None`` if it can."""
    try:
        jax.eval_shape(pennylane.math.is_abstract, 0.5)
    except AttributeError as error:
        return str(error)


@pytest.fixture
def qml(pennylane, untraceable):
    if untraceable:
        pytest.skip(f"JAX {jax.__version__} cannot trace PennyLane: {untraceable}")
    return pennylane


@pytest.fixture
def blamed():
    """The source text of each line that a diagnosis blames, in order."""
    return lambda diagnosis: [linecache.getline(b.file, b.line).strip() for b in diagnosis.blame]
