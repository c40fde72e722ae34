"""The state behind ``emulate``: which target each thread compiles for, and who logs its runs."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from qnumcheck import jax_internals
from qnumcheck.core.errors import UnsupportedError, UsageError
from qnumcheck.core.frames import Frame, innermost, is_installed, is_user_file
from qnumcheck.core.wording import printable
from qnumcheck.emulation import hooks, host
from qnumcheck.emulation.log import Entry, Log, ReducedProduct, Unmodelled
from qnumcheck.emulation.rewrite import Exempt, PendingEntry, rewrite
from qnumcheck.targets.device import device_target
from qnumcheck.targets.table import TARGETS, Target

# The _Key of the target that programs are compiled for; None for native arithmetic.
_TARGET = hooks.ConfigValue("qnumcheck_target", dispatch=True, compilation=True)
# The logs of the open blocks, outermost first.
_LOGS = hooks.ConfigValue("qnumcheck_logs")
# Which runs must be seen: all, from the start of a block until it has done arithmetic; then those
# with something to list (None), or only with something unmodelled if no open log lists entries.
_WATCH = hooks.ConfigValue("qnumcheck_watch", dispatch=True)
_ALL, _UNMODELLED = "all", "unmodelled"
# The notes of the program being called that are exempt from the target's arithmetic.
_EXEMPT = hooks.ConfigValue("qnumcheck_exempt", compilation=True)
# Tells from a note and all its frames whether it is exempt.
_SWITCH = hooks.ConfigValue("qnumcheck_switch")
_NOTES: WeakKeyDictionary[Any, dict[Target, tuple[PendingEntry, ...]]] = WeakKeyDictionary()
_INSTALLING = threading.Lock()

_FOREIGN = PendingEntry(Unmodelled("a function compiled ahead of time, outside this emulation"))


@dataclass(frozen=True, eq=False)
class _Key:
    """A target in JAX's cache keys, which are compared at every call: by identity that is fast.

    ``beside_host``, work that is put on the CPU by name is native.
    """

    target: Target
    beside_host: bool


_key = cache(_Key)


@dataclass(frozen=True, eq=False)
class _ProgramTag:
    """Travels with a compiled program, so that a run from the cache is logged like the first.

    ``placed`` entries have their line in the program. ``unplaced`` ones, such as the product in
    an eager ``a @ b``, take the line that runs it.
    """

    key: _Key | None
    computes: bool = True
    placed: tuple[Entry, ...] = ()
    unplaced: tuple[PendingEntry, ...] = ()
    on_host: bool = False
    has_unmodelled: bool = False


_NATIVE = _ProgramTag(key=None)


def _install_hooks() -> None:
    with _INSTALLING:
        if not hooks.INSTALLED.is_set():
            host.install(lambda: key.target if (key := _TARGET.value) and key.beside_host else None)
            hooks.install(
                before_lowering=_before_lowering,
                around_call=_around_call,
                on_run=_on_run,
                may_run_unseen=_may_run_unseen,
                is_logging=lambda: bool(_LOGS.value),
            )


def is_emulating() -> bool:
    """Tell whether this thread's programs are compiled for a target."""
    return _TARGET.value is not None


@contextmanager
def block(log: Log, beside_host: bool = False) -> Iterator[None]:
    """Compute with the arithmetic of the log's target in this thread, and fill the log."""
    key, outer = _key(log.target, beside_host) if log.emulated else None, _TARGET.value
    if log.emulated:
        _require_cpu(log.target, [device_target().name])
    _install_hooks()
    if not jax_internals.is_tracing():
        if log.emulated:
            self_test()
    elif (key and key.target) == (outer and outer.target):
        key = outer
    else:
        raise UsageError(
            f"emulate({log.target.name!r}) was entered inside jit, grad, vmap or a JAX loop, where "
            "operations may be computed after the block has ended. Put it outside them: above "
            "@jax.jit, or around the call."
        )
    with _TARGET(key), _LOGS((*(_LOGS.value or ()), log)), _WATCH(_ALL):
        yield


@contextmanager
def whole_process(
    log: Log, is_exempt: Callable[[PendingEntry, Iterable[Frame]], bool] | None = None
) -> Iterator[None]:
    """Emulate in every thread that is in no block. This does not start JAX's backend.

    ``is_exempt`` is asked about each product and function, with its frames, whenever it runs.
    """
    _install_hooks()
    key = _key(log.target, log.target.name != "cpu") if log.emulated else None
    settings = {_TARGET: key, _LOGS: (log,), _WATCH: _ALL, _SWITCH: is_exempt}
    with ExitStack() as stack, _WATCH(_ALL):
        for switch, value in settings.items():
            stack.enter_context(switch.for_the_process(value))
        yield


@contextmanager
def process_target(target: Target | None) -> Iterator[None]:
    """Change the target of ``whole_process`` for a while. ``None`` is native arithmetic."""
    with _TARGET.for_the_process(target and _key(target, True)):
        yield


def watch_again() -> None:
    """Let the open logs see this thread's next arithmetic, as at the start of a block."""
    _WATCH.set_for_this_thread(_ALL)


@cache
def self_test() -> None:
    """Raise unless the hooks do their work on this JAX. It passes at most once a process."""
    # One bfloat16 pass rounds 1 + 2⁻⁸ to 1.
    matrix = np.float32(1 + 2**-8) * np.eye(2, dtype=np.float32)

    @jax.jit
    def square(x: jax.Array) -> Any:
        return jax.lax.fori_loop(0, 1, lambda _, y: jax.lax.dot(y, y, precision="default"), x)

    def run(emulated: bool) -> tuple[float, int]:
        log = Log(TARGETS["tpu-v5e"])
        with _TARGET(_key(log.target, False) if emulated else None), _LOGS((log,)), _SWITCH(None):
            return float(np.asarray(square(matrix))[0, 0]), len(log.products)

    try:
        with jax.disable_jit(False), jax.transfer_guard("allow"), jax.default_device("cpu"):
            results = [run(emulated) for emulated in (True, True, False)]
    except Exception as error:
        raise jax_internals.moved(f"a trial product raised {type(error).__name__}") from error
    if results != [(1.0, 1), (1.0, 1), ((1 + 2**-8) ** 2, 0)]:
        raise jax_internals.moved("a trial product was not emulated and logged as it should be")


def _require_cpu(target: Target, platforms: Sequence[str]) -> None:
    if others := [platform for platform in platforms if platform != "cpu"]:
        raise UnsupportedError(
            f"cannot emulate {target} while JAX computes on a real accelerator ({others[0]}): its "
            "own rounding would add to the model's. Set JAX_PLATFORMS=cpu, or name no target "
            "to use the device as it is."
        )


def _around_call(jaxpr: Any) -> AbstractContextManager[object]:
    if not (is_exempt := _SWITCH.value) or not (key := _TARGET.value):
        return nullcontext()
    known = _NOTES.setdefault(jaxpr, {})
    if key.target not in known:
        # Dead code is still there, and may be in float64.
        known[key.target] = rewrite(jaxpr, replace(key.target, has_float64=True)).notes
    callers = tuple(jax_internals.calling_frames()) if known[key.target] else ()
    exempt: Exempt = frozenset(
        note for note in known[key.target] if is_exempt(note, note.frames + callers)
    )
    return _EXEMPT(exempt or None)


def _before_lowering(
    jaxpr: Any, platforms: Sequence[str], client: Any, for_export: bool
) -> tuple[Any, _ProgramTag | None]:
    if (key := _TARGET.value) is None:
        return jaxpr, None
    target = key.target
    if target == device_target():
        return jaxpr, _ProgramTag(key)
    if key.beside_host and host.is_chosen(client):
        return jaxpr, _ProgramTag(key, computes=False, on_host=True)
    if for_export:
        raise UnsupportedError(
            f"jax.export would store the model of {target} in the exported function. "
            "Export outside the emulation."
        )
    _require_cpu(target, platforms)
    program = rewrite(jaxpr, target, _EXEMPT.value or frozenset())
    placed: dict[Entry, None] = {}
    unplaced = []
    for note in program.notes:
        if any(is_user_file(frame.file) for frame in note.frames):
            placed[_locate(note)] = None
        else:
            unplaced.append(note)
    has_unmodelled = any(isinstance(note.entry, Unmodelled) for note in program.notes)
    tag = _ProgramTag(key, program.computes, tuple(placed), tuple(unplaced), False, has_unmodelled)
    return program.jaxpr, tag


def _on_run(attachments: Sequence[object]) -> None:
    if not (logs := _LOGS.value):
        return
    compiled = _find(attachments)
    if (compiled.key and compiled.key.target) != (_TARGET.value and _TARGET.value.target):
        for log in logs:
            log.add(_locate(_FOREIGN))
        return
    entries = [*compiled.placed, *map(_locate, compiled.unplaced)]
    for log in logs:
        log.ran = True
        log.computed |= compiled.computes
        log.on_host |= compiled.on_host
        for entry in entries:
            log.add(entry)


def _may_run_unseen(attachments: Sequence[object]) -> bool:
    """Tell whether later calls of a program, under the same switches, have nothing to log."""
    if _WATCH.value == _ALL:
        # A call further out was looked up under this value, and would be cached under it.
        if _LOGS.value[-1].computed and hooks.in_outermost_dispatch():
            _WATCH.set_for_this_thread(
                None if any(log.lists for log in _LOGS.value) else _UNMODELLED
            )
        return False
    compiled = _find(attachments)
    if _WATCH.value == _UNMODELLED:
        return not compiled.has_unmodelled
    return not (compiled.placed or compiled.unplaced or compiled.on_host)


def _find(attachments: Sequence[object]) -> _ProgramTag:
    return next((each for each in attachments if isinstance(each, _ProgramTag)), _NATIVE)


def _locate(note: PendingEntry) -> Entry:
    entry, frame = note.entry, innermost(chain(note.frames, jax_internals.calling_frames()))
    if note.is_pinned and isinstance(entry, ReducedProduct):
        pin = next(chain(note.frames, jax_internals.calling_frames()), frame)
        if pin and pin != frame and is_installed(pin.file):
            entry = replace(entry, advice=f"{entry.advice} It is set at {printable(str(pin))}.")
    return replace(entry, file=frame.file, line=frame.line) if frame else entry
