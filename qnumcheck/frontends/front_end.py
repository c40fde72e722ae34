"""What ``check`` asks of a front end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture


class FrontEnd(ABC):
    """Captures the calls of one function."""

    framework: ClassVar[str]

    @abstractmethod
    def __call__(self, arguments: Sequence[Any]) -> tuple[Capture, list[Any]]:
        """Return the program for these arguments, and the arrays to run it on."""

    def narrowed(
        self, arguments: Sequence[Any], capture: Capture, arrays: Sequence[Any]
    ) -> Mapping[int, Array]:
        """Return the doubles that the framework rounded to make some of the arrays and constants.

        Each stands under the ``id`` of the array that it became.
        """
        return {}
