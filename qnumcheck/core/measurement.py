"""The base of every result: an error beside the largest error that was allowed."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from qnumcheck.core import context
from qnumcheck.core.display import Displayed

Status: TypeAlias = Literal["passed", "failed", "inconclusive"]


def ratio(error: float, limit: float) -> float:
    """Return an error as a multiple of its limit. What could not be measured is infinitely over."""
    if not limit:
        return math.inf if error else 0.0
    return math.inf if math.isnan(error / limit) else error / limit


class Measurement:
    """A subclass gives ``error``, ``limit`` and ``ok``, each as a field or as a property.

    ``ok`` is more than ``ratio <= 1``: a limit too wide to show anything is no pass.
    """

    if TYPE_CHECKING:  # A dataclass would take a real property for the default of its field.

        @property
        def error(self) -> float: ...
        @property
        def limit(self) -> float: ...
        @property
        def ok(self) -> bool: ...

    @property
    def ratio(self) -> float:
        """The error as a multiple of the limit."""
        return ratio(self.error, self.limit)


class Result(Measurement, Displayed):
    """What a check returns. It is true only if it is ``ok``."""

    def __bool__(self) -> bool:
        return self.ok

    def announce(
        self, check: str, subject: str, status: str, dtype: str, target: str, emulated: bool
    ) -> None:
        """Tell the pytest plugin of a finished check, if it is listening."""
        if listener := context.current().listener:
            figures = float(self.error), float(self.limit)
            listener(CheckRecord(check, subject, status, *figures, dtype, target, emulated))


@dataclass(frozen=True)
class CheckRecord:
    """One finished check, in the built-in types that pass between processes."""

    check: str
    subject: str
    status: str
    error: float
    budget: float
    dtype: str
    target: str
    emulated: bool
