"""Lint each file of ``lint_fixes.tsv`` as it was before its fix, and count the fixes foreseen.

The one argument is a folder that holds a clone of each repository, under its own name. A fix is
foreseen if a default rule flags a line that it changed, or that it put new lines next to.
"""

import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from qnumcheck.lint import Linter
from qnumcheck.rules import RULES


def _codes(clone: Path, commit: str) -> set[str]:
    def git(*words: str) -> str:
        return subprocess.check_output(["git", "-C", clone, *words], encoding="utf-8")

    names = git("show", "--name-only", "--format=", commit).split()
    [name] = (name for name in names if name.endswith(".py") and "test" not in name)
    hunks = re.findall(r"^@@ -(\d+)(?:,(\d+))?", git("show", "-U0", commit, "--", name), re.M)
    changed = {int(first) + k for first, count in hunks for k in range(int(count or 1) or 2)}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "before.py")
        file.write_text(git("show", f"{commit}~:{name}"), encoding="utf-8")
        findings = Linter([file], RULES).run().findings
    return {f.code for f in findings if changed.intersection(range(f.line, f.end_line + 1))}


def main(clones: str) -> None:
    with Path(__file__).with_name("lint_fixes.tsv").open(encoding="utf-8") as stream:
        fixes = list(csv.DictReader(stream, delimiter="\t"))
    for fix in fixes:
        codes = _codes(Path(clones, Path(fix["repository"]).name), fix["commit"])
        fix["codes"] = " ".join(sorted(codes))
        print(fix["repository"], fix["commit"], fix["fault"], fix["codes"])
    for tuned, name in (("yes", "tuned on"), ("no", "not tuned on")):
        every = [fix for fix in fixes if fix["tuned"] == tuned]
        static = [fix for fix in every if fix["static"] == "yes"]
        for kind, group in (("all", every), ("static", static)):
            print(f"{name}, {kind}: {sum(bool(fix['codes']) for fix in group)} of {len(group)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
