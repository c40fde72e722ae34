"""What ran in an emulated block."""

from dataclasses import dataclass, field

from qnumcheck.core.display import Displayed
from qnumcheck.core.frames import place
from qnumcheck.core.wording import listed, printable
from qnumcheck.targets.table import Target


@dataclass(frozen=True)
class ReducedProduct:
    """A matrix product that ran below float32. ``file`` and ``line`` are ``None`` if unknown."""

    shapes: tuple[tuple[int, ...], tuple[int, ...]]
    dtype: str
    arithmetic: str
    advice: str
    file: str | None = None
    line: int | None = None
    hazard: str | None = None

    @property
    def operands(self) -> str:
        """The dtype and the shapes, as in ``complex64 (2, 2) by (2, 8)``."""
        return f"{self.dtype} {self.shapes[0]} by {self.shapes[1]}"

    def __str__(self) -> str:
        return f"{_place(self)}: {self.operands} in {self.arithmetic}"


@dataclass(frozen=True)
class Unmodelled:
    """An operation that ran with the CPU's arithmetic, though the device's may differ."""

    operation: str
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{_place(self)}: {self.operation}"


@dataclass(frozen=True)
class ApproximateFunction:
    """A function that was given an error of up to ``ulps``, the device's worst."""

    function: str
    ulps: float
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return f"{_place(self)}: {self.function}, up to {self.ulps:g} ULP"


Entry = ReducedProduct | ApproximateFunction | Unmodelled


def _place(entry: Entry) -> str:
    return printable(place(entry.file, entry.line)) if entry.file else "(no line of yours)"


@dataclass(eq=False)
class Log(Displayed):
    """What ran in one block of ``emulate`` and in the blocks inside it. It fills as they run.

    ``ran`` tells whether JAX ran anything, even a copy; ``computed``, whether it did modelled
    floating-point arithmetic. ``emulated`` is false where the target is the real device.
    An entry stands for a whole compiled function: a branch that was not taken is listed too.
    Without ``lists``, only what is not modelled is kept. ``on_host`` tells whether work that
    was put on the CPU by name ran natively.
    """

    target: Target
    emulated: bool = True
    lists: bool = True
    ran: bool = False
    computed: bool = False
    on_host: bool = False
    _entries: dict[Entry, None] = field(default_factory=dict, repr=False)

    def add(self, entry: Entry) -> None:
        """Record an entry, unless an equal one is there."""
        if self.lists or isinstance(entry, Unmodelled):
            self._entries[entry] = None

    def include(self, other: "Log") -> None:
        """Record the entries of another log."""
        for entry in list(other._entries):
            self.add(entry)

    @property
    def products(self) -> tuple[ReducedProduct, ...]:
        """Each distinct product that ran below float32, in the order first met."""
        return tuple(entry for entry in list(self._entries) if isinstance(entry, ReducedProduct))

    @property
    def functions(self) -> tuple[ApproximateFunction, ...]:
        """Each distinct function that was given an error, in the order first met."""
        return tuple(x for x in list(self._entries) if isinstance(x, ApproximateFunction))

    @property
    def caveats(self) -> tuple[str, ...]:
        """What a result that came from this block must say of the operations without a model."""
        if names := list(dict.fromkeys(entry.operation for entry in self.unmodelled)):
            return (
                f"Not modelled for {self.target}, so computed as the CPU does: {listed(names)}.",
            )
        return ()

    @property
    def unmodelled(self) -> tuple[Unmodelled, ...]:
        """Each distinct operation that is not modelled, in the order first met."""
        return tuple(entry for entry in list(self._entries) if isinstance(entry, Unmodelled))

    @property
    def headline(self) -> str:
        """One sentence on what ran."""
        if not self.emulated:
            return f"Nothing was emulated for {self.target}: that is the device that JAX is on."
        if not self.computed:
            what = "JAX did no modelled arithmetic" if self.ran else "no JAX computation ran"
            what = "the work was put on the CPU" if self.on_host else what
            return f"Nothing was emulated for {self.target}: {what}."
        count = len(self.products)
        found = {0: "no product", 1: "1 product"}.get(count, f"{count} distinct products")
        return f"Emulated {self.target}: {found} ran below float32."

    def __str__(self) -> str:
        lines = [self.headline]
        products = self.products
        for advice in dict.fromkeys(product.advice for product in products):
            lines += [f"  {product}" for product in products if product.advice == advice]
            lines.append(f"    To cure: {advice}")
        if self.functions:
            lines.append("Approximate functions, whose error is a worst-case model:")
            lines += [f"  {entry}" for entry in self.functions]
        if self.on_host and self.computed:
            lines.append("Work that was put on the CPU by name was not emulated.")
        if self.unmodelled:
            lines.append("Not modelled, so computed as the CPU does:")
            lines += [f"  {entry}" for entry in self.unmodelled]
        return "\n".join(lines)
