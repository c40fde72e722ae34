"""What a replay and an estimate both give of one call."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from qnumcheck.accuracy.diagnosis import WORST_FIRST, Blame, Diagnosis, Output, Verdict
from qnumcheck.core.wording import listed
from qnumcheck.program.types import is_float


class Assessment(ABC):
    """The verdict is reached at once. The blame costs more, and waits until it is asked for."""

    def __init__(self, results: Sequence[Any]) -> None:
        self._dtypes = [str(x.dtype) for x in results if is_float(x)]

    @property
    @abstractmethod
    def outputs(self) -> list[Output]: ...

    @abstractmethod
    def notes(self) -> Iterator[str]: ...

    @abstractmethod
    def blame(self) -> list[Blame]: ...

    @property
    def verdict(self) -> Verdict:
        verdicts = {output.verdict for output in self.outputs}
        return next((verdict for verdict in WORST_FIRST if verdict in verdicts), "unchecked")

    @property
    def only_underflows(self) -> bool:
        """Whether all that is wrong is known to be too small for the dtype to hold."""
        return False

    def filled_in(self, blank: Diagnosis) -> Diagnosis:
        return replace(
            blank,
            verdict=self.verdict,
            outputs=self.outputs,
            blame=self.blame(),
            notes=[*self.notes(), *blank.notes],
            dtype=listed(self._dtypes),
        )
