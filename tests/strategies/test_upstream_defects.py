import runpy
from importlib.metadata import version

import pytest

# The newest release of each framework that is known to have its defect.
DEFECTIVE = {"qiskit": "2.6.3", "cirq-core": "1.7.0", "pennylane": "0.45.1"}


@pytest.mark.parametrize(("index", "package"), list(enumerate(DEFECTIVE)))
def test_the_strategies_find_the_defect(root, index, package):
    example = runpy.run_path(root / "examples" / "upstream_defects.py")
    strategy, is_wrong = list(example["HUNTS"].values())[index]
    found = [example["hunt"](strategy, is_wrong, seed) is not None for seed in range(3)]
    if not any(found) and version(package) != DEFECTIVE[package]:
        pytest.skip(f"{package} {version(package)} seems to have mended it")
    assert all(found)
