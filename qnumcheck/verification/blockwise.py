"""The error of a wide state, or of all its probabilities, with neither side ever held twice."""

import math
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qnumcheck.circuits import Circuit
from qnumcheck.circuits.repeat import tally
from qnumcheck.core.errors import UsageError
from qnumcheck.exact.threads import one_blas_thread
from qnumcheck.oracle.classical import packed
from qnumcheck.oracle.factored_state import FactoredState
from qnumcheck.verification import peers
from qnumcheck.verification.shards import Shard
from qnumcheck.verification.values import Array, not_finite

# A state in complex64 then takes 9 TB.
MAX_BLOCKWISE_QUBITS = 40


class _ShardError(NamedTuple):
    """A shard's part of the error, and the entry that differs most in its worst block."""

    total: float
    place: float
    got_real: float
    got_imag: float
    exact_real: float
    exact_imag: float


@dataclass(frozen=True)
class Blockwise:
    """Compares shards with a reference that is computed for one block at a time."""

    circuit: Circuit
    reference: FactoredState
    is_squared: bool
    """Whether the numbers are probabilities, whose errors add as they are and not as squares."""
    is_little_endian: bool

    def error(self, shards: Sequence[Shard], up_to_phase: bool) -> tuple[float, str]:
        """Return the error, and a sentence on where it lies."""
        phase = 1 + 0j
        if up_to_phase and not self.is_squared:
            overlaps = self._from_all(shards, self._overlap, 2)
            phase = np.exp(1j * np.angle(overlaps.sum(0).view(np.complex128)[0]))
        table = self._from_all(
            shards, lambda s: self._shard_error(s, phase), len(_ShardError._fields)
        )
        errors = [_ShardError(*row) for row in table.tolist()]
        for each in errors:
            if not np.isfinite(got := complex(each.got_real, each.got_imag)):
                raise not_finite(got, int(each.place))
        # Of the copies of a shard, the worst counts.
        regions: dict[object, float] = {}
        for shard, each in zip(shards, errors, strict=True):
            region = tuple(shard.fixed.items())
            regions[region] = max(regions.get(region, 0), each.total)
        total = sum(regions.values())
        worst, shard = max(zip(errors, shards, strict=True), key=lambda pair: pair[0].total)
        got, exact = np.real_if_close(np.array(worst[2:]).view(np.complex128), tol=1e-300)
        device = f" on {shard.device}" if shard.device else ""
        where = f"It is largest around index {int(worst.place)}{device}: got {got}, exact {exact}"
        return total if self.is_squared else math.sqrt(total), where

    def _pairs(self, shard: Shard) -> Iterator[tuple[list[Array], Array, Array]]:
        for bits, got in shard.blocks(self.circuit.qubits):
            exact = self.reference.rounded(bits[::-1] if self.is_little_endian else bits)
            yield bits, got, exact.real**2 + exact.imag**2 if self.is_squared else exact

    def _overlap(self, shard: Shard) -> Sequence[float]:
        total = sum(np.vdot(exact, got.astype(complex)) for _, got, exact in self._pairs(shard))
        return (total.real, total.imag) if np.isfinite(total) else (0, 0)

    def _shard_error(self, shard: Shard, phase: complex) -> _ShardError:
        total, most, entry = 0.0, -1.0, (0, 0j, 0j)
        for bits, got, exact in self._pairs(shard):
            exact = exact if phase == 1 else exact * phase
            gaps = np.ravel(got - exact)
            own = float(np.abs(gaps).sum() if self.is_squared else np.vdot(gaps, gaps).real)
            total += math.inf if math.isnan(own) else own
            if not own <= most:
                is_finite = np.isfinite(gaps)
                at = int(np.abs(gaps).argmax() if is_finite.all() else is_finite.argmin())
                most, entry = own, (int(packed(bits).flat[at]), got.flat[at], exact.flat[at])
                if not is_finite.all():
                    break
        index, value, wanted = entry[0], complex(entry[1]), complex(entry[2])
        return _ShardError(total, index, value.real, value.imag, wanted.real, wanted.imag)

    def _from_all(
        self, shards: Sequence[Shard], measure: Callable[[Shard], Sequence[float]], count: int
    ) -> Array:
        """Return a row of figures for each shard. Only these pass between processes."""
        started = time.monotonic()
        # The last column tells which circuit each process has judged.
        table = np.zeros((len(shards), count + 1))
        is_shared = any(shard.data is None for shard in shards)
        with np.errstate(all="ignore"), one_blas_thread():
            for row, shard in zip(table, shards, strict=True):
                if shard.data is not None:
                    row[:] = *measure(shard), self._checksum() if is_shared else 0
        if is_shared:
            table = peers.summed(table, time.monotonic() - started)
            if np.ptp(table[:, -1]):
                raise UsageError(
                    "the processes ran different circuits. Give each the same circuits and seed, "
                    "and see whether the simulator raised an exception in one of them"
                )
        return table[:, :-1].copy()

    def _checksum(self) -> int:
        return zlib.crc32(repr(tally(self.circuit.operations)).encode())
