"""What ``check`` asks of a front end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from qnumcheck.core.errors import UnsupportedError
from qnumcheck.core.frames import Frame
from qnumcheck.exact.engine import Array
from qnumcheck.frontends.capture import Capture
from qnumcheck.program.steps import Step


class CustomRule(NamedTuple):
    """A step as a function of its operands, and where its derivative rule is defined."""

    front_end: "FrontEnd"
    place: Frame | None


Change = Callable[[Array], Array]


class Uncaptured(UnsupportedError):
    """The call works, but no program can be made of it."""


class FrontEnd(ABC):
    """Captures the calls of one function."""

    framework: ClassVar[str]
    #: The framework's gradient by x + iy is d/dx + ``imaginary_sign`` * i d/dy.
    imaginary_sign: ClassVar[int] = -1
    #: Whether a derivative repeats the steps of the function for each number of its results.
    goes_row_by_row: ClassVar[bool] = False
    #: What every report on this function should say.
    notes: Sequence[str] = ()

    @abstractmethod
    def __call__(self, arguments: Sequence[Any]) -> tuple[Capture, list[Any]]:
        """Return the program for these arguments, and the arrays to run it on."""

    def results(self, arguments: Sequence[Any], change: Change | None = None) -> dict[str, Array]:
        """Make the user's own call afresh, unrecorded, and return its arrays by their names.

        Each floating-point argument first goes through ``change``, which may widen its dtype.
        """
        raise UnsupportedError(f"a call in {self.framework} cannot be estimated")

    def narrowed(
        self, arguments: Sequence[Any], capture: Capture, arrays: Sequence[Any]
    ) -> Mapping[int, Array]:
        """Return the doubles that the framework rounded to make some of the arrays and constants.

        Each stands under the ``id`` of the array that it became.
        """
        return {}

    def differentiated(self, arguments: Sequence[Any], argnums: Sequence[int]) -> dict[int, str]:
        """Return the floating-point arrays that ``derivative`` goes by, in its order.

        Each is a place among the arrays that a call with these arguments has returned, with a
        name such as ``argument 1['w']``. Those of a torch module are its trainable parameters.
        """
        raise UnsupportedError(f"{self.framework} has no automatic derivatives")

    def derivative(
        self, argnums: Sequence[int], weights: Sequence[Array] | None = None
    ) -> "FrontEnd":
        """Return the front end of the framework's own derivative, which takes the same arguments.

        For each floating-point result y, and within that for each ``differentiated`` array x, it
        has a result of shape ``y.shape + x.shape``. A complex y by a real x is one complex result.
        A complex y by a complex x is two: those of its real and of its imaginary part.

        ``weights`` has an array w for each floating-point result, in its shape and dtype. The only
        y is then the sum of all ``real(w * y)``. A derivative has a ``derivative`` in its turn.
        """
        raise UnsupportedError(f"{self.framework} has no automatic derivatives")

    def custom_rule(self, capture: Capture, step: Step) -> CustomRule | None:
        """Return a step of a captured program, if it has a derivative rule of its own."""
        return None
