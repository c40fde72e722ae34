"""``%load_ext qnumcheck``: a magic that emulates a target for a cell, or for all later ones."""

from contextlib import ExitStack
from typing import Any

from qnumcheck.core.errors import Error
from qnumcheck.emulation import Log, arithmetic
from qnumcheck.targets import Target, get_target

_FOR_THE_CELL = "--cell"


class _Magic:
    def __init__(self) -> None:
        self._target: Target | None = None
        self._block = ExitStack()
        self._log: Log | None = None
        self._is_for_the_cell = False

    def emulate(self, line: str) -> None:
        """Give JAX a device's arithmetic.

        %%emulate tpu-v5e    for this cell
        %emulate tpu-v5e     from here on
        %emulate off         no longer
        """
        from IPython.core.error import UsageError as MagicError

        words = line.partition("#")[0].split()
        name = " ".join(word for word in words if word != _FOR_THE_CELL)
        if not name:
            raise MagicError("name a target, as in %emulate tpu-v5e, or write %emulate off")
        try:
            target = None if name == "off" else get_target(name)
            self.end()
            self._begin(target)
        except Error as error:
            raise MagicError(str(error)) from None
        self._is_for_the_cell = _FOR_THE_CELL in words
        if not self._is_for_the_cell:
            self._target = target

    def begin(self, cell: object = None) -> None:
        self._begin(self._target)

    def _begin(self, target: Target | None) -> None:
        if target and not self._log:
            block = arithmetic(None, target, lists=True, beside_host=True)
            self._log = self._block.enter_context(block)

    def end(self, result: object = None) -> None:
        """Show the cell's log, so that no emulated number is taken for a native one."""
        from IPython.display import display

        self._block.close()
        if self._log and (self._log.computed or self._is_for_the_cell):
            display(self._log)  # type: ignore[no-untyped-call]
        self._log, self._is_for_the_cell = None, False


def _as_line_magic(lines: list[str]) -> list[str]:
    """Leave the cell's code to IPython itself, with its line numbers, errors and result."""
    if lines and lines[0].split()[:1] == ["%%emulate"]:
        return [lines[0].replace("%%emulate", f"%emulate {_FOR_THE_CELL}", 1), *lines[1:]]
    return lines


def load_ipython_extension(shell: Any) -> None:
    """Add ``%emulate`` and ``%%emulate`` to an IPython shell."""
    if _as_line_magic in shell.input_transformers_cleanup:
        return
    magic = _Magic()
    shell.register_magic_function(magic.emulate, "line", "emulate")
    shell.input_transformers_cleanup.append(_as_line_magic)
    shell.events.register("pre_run_cell", magic.begin)
    shell.events.register("post_run_cell", magic.end)
