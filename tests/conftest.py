from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
# For `pytest --hypothesis-profile=fresh`: other examples on every run.
settings.register_profile(
    "fresh", settings.get_profile("seeded"), derandomize=False, print_blob=True
)
settings.load_profile("seeded")

pytest_plugins = ["released"]

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def root():
    """The top folder of the repository."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared")
    return folder
