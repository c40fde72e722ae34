"""A front end that records a function while it runs."""

import random
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from traceback import walk_tb
from typing import Any, ClassVar

import jax
import numpy as np

from qnumcheck.core import progress
from qnumcheck.core.errors import Error, UsageError
from qnumcheck.core.frames import Frame, innermost
from qnumcheck.core.patching import collector_paused
from qnumcheck.core.wording import printable
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.frontends.front_end import FrontEnd
from qnumcheck.frontends.recording import escapes
from qnumcheck.frontends.recording.assembly import captured
from qnumcheck.frontends.recording.execution import RecordedCapture
from qnumcheck.frontends.recording.recorder import OPERATIONS, Recorder
from qnumcheck.frontends.refusals import refuse_without_floats

_OURS = str(Path(__file__).parents[1] / "_")[:-1]


class RecordingFrontEnd(FrontEnd):
    """Each run starts from the same state of Python's and NumPy's generators, and leaves it so."""

    goes_row_by_row = True
    #: How the paths of the framework's own files begin. Their lines are never blamed.
    hidden: ClassVar[tuple[str, ...]] = ()
    #: Whether the recorder is told each time that a float leaves the record.
    sees_leaks: ClassVar[bool] = True

    @abstractmethod
    def arrays(self, arguments: Sequence[Any]) -> list[Array]:
        """Return a copy of each floating-point array among the arguments."""

    @abstractmethod
    def record(self, recorder: Recorder, arguments: Sequence[Any], arrays: Sequence[Array]) -> Any:
        """Call the function with these in place of its ``arrays``, and leave no trace of that.

        Each goes through ``recorder.argument``, in order. Return a pytree of ``Value``.
        """

    def unrecorded(self, arguments: Sequence[Any], arrays: Sequence[Array]) -> list[Array] | None:
        """Return the results of a plain call, if recording can change the framework's ways."""
        return None

    def is_sealed(self, recorder: Recorder) -> bool:
        """Tell whether the run just recorded can have no escape, which spares a second."""
        return False

    def __call__(self, arguments: Sequence[Any]) -> tuple[Capture, list[Any]]:
        # A record is many small objects that all stay alive. Searching them is costly.
        with collector_paused():
            return self._captured(arguments)

    def _captured(self, arguments: Sequence[Any]) -> tuple[Capture, list[Any]]:
        arrays = self.arrays(arguments)
        progress.report(f"recording {self.framework}")
        recorder = Recorder((_OURS, *self.hidden))
        with users_call():
            result = self.record(recorder, arguments, arrays)
        recorder.close()
        outputs = jax.tree.leaves(result)
        recorded = [x.array for x in outputs]
        refuse_without_floats(recorded, [str(x.dtype) for x in recorded])
        # On other arguments, a loop may never end.
        most = min(4 * len(recorder.operations) + 1000, OPERATIONS)
        with warnings.catch_warnings(action="ignore"):
            rerun = partial(self._rerun, arguments, most)
            find = partial(escapes.found, recorder, outputs, rerun, self.sees_leaks)
            escaped = {} if self.is_sealed(recorder) else find()
            values = self._own_values(arguments, arrays, recorded)
        return captured(recorder, result, escaped, values), [x.array for x in recorder.inputs]

    def narrowed(
        self, arguments: Sequence[Any], capture: Capture, arrays: Sequence[Any]
    ) -> Mapping[int, Array]:
        assert isinstance(capture, RecordedCapture)
        return capture.narrowed

    def _rerun(
        self, arguments: Sequence[Any], most: int, arrays: Sequence[Array], share: float
    ) -> tuple[Recorder, bool]:
        recorder = Recorder((_OURS, *self.hidden), most)
        recorder.share = share
        try:
            with same_draws():
                self.record(recorder, arguments, arrays)
        except Exception:
            return recorder, False
        finally:
            recorder.close()
        return recorder, True

    def _own_values(
        self, arguments: Sequence[Any], arrays: Sequence[Array], recorded: list[Array]
    ) -> list[Array]:
        """Prefer a plain call's results, unless it draws other numbers than the record holds."""

        def again(run: Callable[..., Any]) -> Any:
            with users_call():
                return run(arguments, arrays)

        plain = again(self.unrecorded)
        if plain is None or _are_same(plain, recorded):
            return recorded
        second = jax.tree.leaves(again(partial(self.record, Recorder(()))))
        is_repeatable = _are_same([x.array for x in second], recorded)
        is_alike = [(x.shape, x.dtype) for x in plain] == [(x.shape, x.dtype) for x in recorded]
        return plain if is_repeatable and is_alike else recorded


@contextmanager
def users_call() -> Iterator[None]:
    """Leave the random state as it was, and turn an exception into an error with its line."""
    try:
        with same_draws():
            yield
    except Error:
        raise
    except Exception as error:
        stack = reversed(list(walk_tb(error.__traceback__)))
        frame = innermost(Frame(x.f_code.co_filename, line, "") for x, line in stack)
        place = f" at {printable(str(frame))}" if frame else ""
        raise UsageError(f"the function raised {type(error).__name__}{place}: {error}") from error


@contextmanager
def same_draws() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def _are_same(some: Sequence[Array], others: Sequence[Array]) -> bool:
    return [x.tobytes() for x in some] == [x.tobytes() for x in others]
