"""Lint the libraries that the rules were tuned on, and score the findings by ``lint_labels.tsv``.

The arguments are folders that hold the libraries, beside those that are installed. The labels are
model-labelled.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from qnumcheck.lint import Linter
from qnumcheck.lint.project.discovery import absolute
from qnumcheck.rules import RULES

LIBRARIES = {
    "braket": "amazon-braket-default-simulator==1.41.2",
    "cirq": "cirq-core==1.7.0",
    "dynamiqs": "dynamiqs==0.3.7",
    "forest": "forest-benchmarking==0.9.0",
    "horqrux": "horqrux==0.9.2",
    "jax": "jax==0.10.2",
    "jaxquantum": "jaxquantum==0.3.0",
    "mitiq": "mitiq==1.1.0",
    "mrmustard": "mrmustard==0.7.3",
    "netket": "netket==3.23.0",
    "optax": "optax==0.2.9",
    "oqupy": "oqupy==0.5.0",
    "pennylane": "pennylane==0.45.1",
    "piquasso": "piquasso==8.1.0",
    "pyqtorch": "pyqtorch==1.7.8",
    "qibo": "qibo==0.3.6",
    "qiskit": "qiskit==2.6.3",
    "qiskit_dynamics": "qiskit-dynamics==0.6.0",
    "quimb": "quimb==1.16.0",
    "qujax": "qujax==1.1.0",
    "qutip": "qutip==5.3.1",
    "scqubits": "scqubits==4.3.1",
    "tensorcircuit": "tensorcircuit-ng==1.11.0",
    "toqito": "toqito==1.3.1",
    "torchquantum": "torchquantum==0.1.8",
}
KNOWN_DEFECTS = {
    ("QNC301", "entanglement_of_formation", "qiskit"),
    ("QNC305", "to_special", "cirq"),
    ("QNC405", "fidelity_statevector", "pennylane"),
    ("QNC501", "_check_state_vector", "pennylane"),
    ("QNC701", "Shots.__mul__", "pennylane"),
}


def _folders(places: list[str]) -> list[Path]:
    found = {
        name: absolute(Path(place, name))
        for place in reversed(places)
        for name in LIBRARIES
        if Path(place, name).is_dir()
    }
    if missing := [LIBRARIES[name] for name in LIBRARIES if name not in found]:
        sys.exit(f"First run: pip install --no-deps --target FOLDER {' '.join(missing)}")
    return [found[name] for name in LIBRARIES]


def main(*places: str) -> int:
    with Path(__file__).with_name("lint_labels.tsv").open(encoding="utf-8") as stream:
        rows = csv.DictReader(stream, delimiter="\t")
        labels = {(row["path"], row["function"], row["code"]): row["risk"] for row in rows}
    lines = faults = 0
    found: Counter[str] = Counter()
    real: Counter[str] = Counter()
    missing = set(KNOWN_DEFECTS)
    for folder in _folders([*places, *sys.path]):
        linter = Linter([folder], RULES)
        report = linter.run()
        for finding in report.findings:
            # A label names no line, so that it outlives a release of the library.
            path = absolute(finding.path).relative_to(folder.parent).as_posix()
            key = path, finding.function, finding.code
            if key not in labels:
                print("no label:", *key, finding.line, finding.expression, sep="\t")
                faults += 1
            found[finding.code] += 1
            real[finding.code] += labels.get(key) == "real"
            missing.discard((finding.code, finding.function, folder.name))
        for error in (*report.unreadable, *report.crashes):
            print(error)
            faults += 1
        size = sum(content.count(b"\n") for content in linter.linted.values())
        lines += size
        print(f"{folder.name}: {size:,} lines, {len(report.findings)} found", flush=True)

    for code in sorted(found):
        print(f"{code}: {real[code]} of {found[code]} real")
    weak = [code for code in sorted(found) if real[code] < 0.6 * found[code]]
    density, share = 1000 * found.total() / lines, real.total() / found.total()
    print(f"{lines:,} lines, {found.total()} findings: {density:.2f} in 1,000 (goal: at most 0.3)")
    print(f"{real.total()} labelled a real risk: {share:.0%} (goal: at least 80%)")
    print(f"rules under 60%: {' '.join(weak) or 'none'}")
    print(f"known defects found: {len(KNOWN_DEFECTS) - len(missing)} of {len(KNOWN_DEFECTS)}")
    return int(bool(faults or missing or weak or density > 0.3 or share < 0.8))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
