"""Run the benchmarks, all or those named, and print each ratio beside its goal."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*"))


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(NAMES)}")
    if len(names) != 1:
        # A process for each, so that none meets another's caches.
        return max(subprocess.call([sys.executable, __file__, name]) for name in names or NAMES)
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "reference"))
    print(f"\n{names[0]}", flush=True)
    missed = False
    for ratio in import_module(f"bench_{names[0]}").measure():
        print(f"  {ratio}", flush=True)
        missed |= not ratio.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
