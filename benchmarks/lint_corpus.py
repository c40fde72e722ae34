"""Lint five installed libraries, and score the default rules against ``lint_labels.tsv``.

The labels are model-labelled.
"""

import csv
import importlib.metadata
import importlib.util
import sys
from pathlib import Path

from qnumcheck.lint import Finding, Linter
from qnumcheck.lint.project.discovery import absolute
from qnumcheck.rules import RULES

LIBRARIES = {
    "pennylane": "pennylane",
    "cirq": "cirq-core",
    "qiskit": "qiskit",
    "jax": "jax",
    "optax": "optax",
}
KNOWN_DEFECTS = {
    ("QNC301", "entanglement_of_formation"),
    ("QNC305", "to_special"),
    ("QNC405", "fidelity_statevector"),
    ("QNC501", "_check_state_vector"),
    ("QNC701", "Shots.__mul__"),
}


def _key(finding: Finding, folder: Path) -> tuple[str, str, str]:
    """Name a finding without its line, so that a label outlives a release of the library."""
    return (
        absolute(finding.path).relative_to(folder.parent).as_posix(),
        finding.function,
        finding.code,
    )


def main() -> int:
    with Path(__file__).with_name("lint_labels.tsv").open(encoding="utf-8") as stream:
        rows = csv.DictReader(stream, delimiter="\t")
        labels = {(row["path"], row["function"], row["code"]): row["risk"] for row in rows}
    lines = found = real = faults = 0
    missing = set(KNOWN_DEFECTS)
    for name, distribution in LIBRARIES.items():
        spec = importlib.util.find_spec(name)
        if spec is None or spec.origin is None:
            sys.exit(f"{distribution} is not installed")
        folder = Path(spec.origin).parent
        linter = Linter([folder], RULES)
        report = linter.run()
        size = sum(content.count(b"\n") for content in linter.linted.values())
        verdicts = [labels.get(_key(finding, folder)) for finding in report.findings]
        for finding, verdict in zip(report.findings, verdicts, strict=True):
            missing.discard((finding.code, finding.function))
            if verdict is None:
                print(
                    "no label:", *_key(finding, folder), finding.line, finding.expression, sep="\t"
                )
        for error in report.unreadable:
            print(error)
        faults += len(report.unreadable) + len(report.crashes)
        lines, found, real = lines + size, found + len(verdicts), real + verdicts.count("real")
        version = importlib.metadata.version(distribution)
        print(name, version, f"{size} lines, {len(verdicts)} found, {verdicts.count('real')} real")

    density, share = 1000 * found / lines, real / found
    print(f"{lines} lines, {found} findings: {density:.2f} in 1,000 lines (goal: at most 0.3)")
    print(f"{real} labelled a real risk: {share:.0%} (goal: at least 90%)")
    print(f"known defects found: {len(KNOWN_DEFECTS) - len(missing)} of {len(KNOWN_DEFECTS)}")
    return int(bool(faults or missing or density > 0.3 or share < 0.9))


if __name__ == "__main__":
    sys.exit(main())
