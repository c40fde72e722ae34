"""How often ``check(..., result=...)`` names the device and precision of the H200's recordings."""

import json
import re
import runpy
from collections import Counter
from pathlib import Path

import jax
import numpy as np

import qnumcheck as qn

FOLDER = Path(__file__).parents[1] / "tests/emulation/h200"


def main() -> None:
    programs = runpy.run_path(str(FOLDER / "programs.py"))["PROGRAMS"]
    arrays = dict(np.load(FOLDER / "recordings.npz"))
    counts: Counter[tuple[str, str, str]] = Counter()
    for name, case in json.loads(str(arrays["index"]))["cases"].items():
        program = jax.jit(programs[case["program"]])
        arguments = [arrays[f"{name}/arg{i}"] for i in range(case["args"])]
        results = {each: arrays[f"{name}/{each}"] for each in ("default", "highest")}
        if np.array_equal(*results.values()):
            results = {"either": results["default"]}
        for precision, result in results.items():
            found = qn.check(program, *arguments, result=result)
            named = f"{found.target} at {found.precision}"
            if found.target != "gpu":
                is_listed = re.search(r"Not ruled out.*\bgpu\b(?!-)", str(found))
                named += ", with gpu not ruled out" if is_listed else ", without gpu"
            counts[precision, named, found.verdict] += 1
    for (precision, named, verdict), count in sorted(counts.items()):
        print(f"{count:3} recorded at {precision} precision: {verdict}, and named {named}")


if __name__ == "__main__":
    main()
