"""Where an operation stands: in which module, and in a backward pass, for which forward line."""

import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from qnumcheck.frontends.recording.recorder import Place, Recorder
from qnumcheck.frontends.torch.state import Snapshot


class Places:
    """A module's path is its name in the outermost module that holds it."""

    def __init__(self, recorder: Recorder, snapshot: Snapshot) -> None:
        self._recorder, self._snapshot = recorder, snapshot
        #: Whether Python code outside torch took part in a backward pass.
        self.has_custom_backward = False
        self._thread = threading.get_ident()
        self._paths: dict[int, tuple[Any, str]] = {}
        self._callers: list[str] = []
        # autograd numbers its nodes, and makes each just before its operation is dispatched.
        self._counts = [torch.autograd._get_sequence_nr()]
        # The first and the last are for nodes that were made before the run, or out of its sight.
        self._forward = [Place(), Place()]

    def name(self, root: Any) -> None:
        for path, module in root.named_modules(prefix=self._recorder.module):
            self._paths.setdefault(id(module), (module, path))
            self._snapshot.keep_buffers(module)

    @contextmanager
    def following_modules(self) -> Iterator[None]:
        with (
            register_module_forward_pre_hook(self._enter),
            register_module_forward_hook(self._leave, always_call=True),
        ):
            yield

    def update(self) -> None:
        """Set the recorder's place for the operation that is being dispatched."""
        place, node = self._recorder.place(), torch._C._current_autograd_node()
        if node is not None:
            self.has_custom_backward |= bool(place.stack)
            forward = self._forward[bisect_right(self._counts, node._sequence_nr())]
            is_custom = isinstance(node, torch.autograd.function.BackwardCFunction) and place.stack
            place = Place(place.stack, forward.module) if is_custom else forward
        self._recorder.fixed_place = place
        if (count := torch.autograd._get_sequence_nr()) > self._counts[-1]:
            self._counts.append(count)
            self._forward.insert(-1, place)

    def _enter(self, module: Any, inputs: Any) -> None:
        if threading.get_ident() == self._thread:
            if id(module) not in self._paths:
                self.name(module)
            self._callers.append(self._recorder.module)
            self._recorder.module = self._paths[id(module)][1]

    def _leave(self, module: Any, inputs: Any, output: Any) -> None:
        if threading.get_ident() == self._thread and self._callers:
            self._recorder.module = self._callers.pop()
