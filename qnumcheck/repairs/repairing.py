"""``repair``: from a diagnosis to a patch of the user's source."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from os.path import realpath
from typing import Any, Unpack

from qnumcheck.accuracy import Diagnosis, check, check_gradient
from qnumcheck.accuracy.checking import showing_progress
from qnumcheck.accuracy.options import CheckOptions, spelled_out
from qnumcheck.accuracy.worst_input import has_strategies
from qnumcheck.core import context
from qnumcheck.core.frames import is_installed
from qnumcheck.core.wording import counted
from qnumcheck.repairs.result import Repair
from qnumcheck.repairs.search import Attempt, RepairSearch
from qnumcheck.repairs.source.patch import Patch
from qnumcheck.repairs.source.running import CodeSwapper
from qnumcheck.repairs.trials import OTHER_INPUTS

# How often a strategy may find another bad input after a repair.
_MOST_INPUTS = 4
_NOT_FOR_GIT = (
    "git cannot apply this diff, as the lines are not printable UTF-8 that ends in line feeds. "
    "Use apply() or --fix."
)


@spelled_out
def repair(
    fn: Callable[..., Any], /, *args: Any, gradient: bool = False, **options: Unpack[CheckOptions]
) -> Repair:
    """Find a change to the source that makes ``fn(*args)`` accurate, and try it. Writes nothing.

    The options are those of ``check``. With ``gradient``, it is ``check_gradient`` that must pass.
    """
    judge = partial(check_gradient if gradient else check, **options)
    found: Attempt | None = None
    nearest: Diagnosis | None = None
    tried = 0
    with context.using(listener=None), showing_progress():
        before = judge(fn, *args)
        judge = partial(judge, framework=before.framework)
        start, runner = Attempt(Patch(), fn, before), CodeSwapper(fn)
        is_suspect = not before.ok and (before.blame or before.framework == "numpy")
        for _ in range(_MOST_INPUTS if is_suspect else 0):
            search = RepairSearch(start, judge, options["target"], runner)
            with warnings.catch_warnings(action="ignore"):
                found = search.run()
                nearest = None if found else search.nearest()
            tried += search.tried
            if not found or not has_strategies(args):
                break
            after = judge(found.function, *args, seed=before.seed)
            start = found = replace(found, diagnosis=after)
            if after.stable:
                break
    if found and found.diagnosis.ok:
        note = (
            f"With the patch it is accurate, and no worse on over {OTHER_INPUTS} other inputs."
            + " NumPy code has no gradient to compare." * (before.framework == "numpy")
        )
        patch, after = found.patch, found.diagnosis
        notes = (note,) if patch.is_for_git else (note, _NOT_FOR_GIT)
        made = Repair(found.function, before, after, patch.diff, found.assumptions, notes, patch)
    else:
        made = Repair(fn, before, before, notes=tuple(_reasons(before, nearest, tried, runner)))
    last = made.after
    made.announce("repair", last.function, last.verdict, last.dtype, last.target, last.emulated)
    return made


def _reasons(
    before: Diagnosis, nearest: Diagnosis | None, tried: int, runner: CodeSwapper
) -> Iterator[str]:
    if before.ok:
        yield "There is nothing to repair."
        return
    yield f"No repair was found: {counted(tried, 'candidate')} reached a trial."
    if nearest is not None:
        yield (
            f"One of them leaves no line at fault, and lowers the error to {nearest.error:.1e}: "
            f"it is {nearest.verdict}. If that will do, ask for it with "
            f"atol={2 * nearest.error:.0e} (--atol)."
        )
    for blame in before.blame[:1]:
        cure = f" {blame.cure}" if blame.cure else ""
        if blame.inside or is_installed(blame.file) or is_installed(realpath(blame.file)):
            place = blame.inside or f"{blame.file}:{blame.line}"
            yield f"A library is never patched. What to change in {place}:{cure}"
        elif not (file := Patch().file(blame.file)):
            yield f"There is no source file to patch for {blame.file}.{cure}"
        elif runner.is_stale(file, blame.line):
            yield f"{blame.file} has changed since it was imported. Import it anew."
