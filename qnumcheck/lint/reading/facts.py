"""What only the whole project can say about a file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qnumcheck.lint.reading.scopes import Scope

X64, MATMUL, TORCH_DTYPE = "x64", "matmul", "torch dtype"
PRODUCTS_IN = "quantum products in "


class ProjectFacts:
    """Answers questions with a number, 0 unless told otherwise, and notes which were asked."""

    def __init__(self, answers: Mapping[str, int]) -> None:
        self._answers = answers
        self.asked: dict[str, int] = {}

    def ask(self, question: str) -> int:
        return self.asked.setdefault(question, self._answers.get(question, 0))

    @property
    def x64(self) -> bool:
        return bool(self.ask(X64))

    @property
    def matmul_default(self) -> bool:
        return bool(self.ask(MATMUL))

    def has_quantum_products(self, library: str) -> bool:
        """Tell whether gates or states are multiplied in a library, at its default precision."""
        return bool(self.ask(PRODUCTS_IN + library))

    def order(self, scope: Scope) -> int:
        """Return the highest derivative that is taken of a function."""
        return self.ask(scope.function.key) if scope.function else 0
