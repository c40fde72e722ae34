"""A warning for a check that failed where nobody looks at its result."""

import dis
import warnings
from inspect import currentframe
from traceback import walk_stack
from types import FrameType

import pytest

from qnumcheck.core.frames import is_user_file
from qnumcheck.core.measurement import CheckRecord


def warn_if_dropped(record: CheckRecord) -> None:
    """Call this while the check is still on the stack."""
    if record.status in ("passed", "accurate"):
        return
    for frame, line in walk_stack(currentframe()):
        if not is_user_file(frame.f_code.co_filename):
            if frame.f_code.co_name.startswith("assert_"):
                return
            continue
        if _drops_result(frame):
            message = (
                f"qnumcheck: the result of {record.check} is '{record.status}', but it is never "
                f"used, so the test cannot fail. Write `assert qn.{record.check}(...)`."
            )
            warnings.warn_explicit(message, pytest.PytestWarning, frame.f_code.co_filename, line)
        return


def _drops_result(frame: FrameType) -> bool:
    """Tell whether the call under way is a statement, or is given to a name that is never read."""
    code = list(dis.get_instructions(frame.f_code))
    after = next(each for each in code if each.offset > frame.f_lasti and each.opname != "CALL")
    if after.opname != "STORE_FAST":
        return after.opname == "POP_TOP"
    # Two loads, or a store and a load, may be one instruction with two names.
    loads = (each.argval for each in code if "LOAD_FAST" in each.opname)
    return not any(after.argval in (x if isinstance(x, tuple) else (x,)) for x in loads)
