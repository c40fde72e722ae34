"""Whether an error is the fault of a line, or is no more than the problem and the dtype allow.

- An entry is lost alone if it has fewer than two correct digits, and its error is over 30 times
  what moving the inputs by eps does to it. So a batch cannot hide a bad member. Products, long
  sums, FFTs, factorisations and ``expm`` promise accuracy only in norm, so an entry lost inside one
  does not count. Nor does an error below ``atol``, or below the dtype's smallest normal number.
- A true zero is judged against the largest term summed into it. It must stay zero when the
  arguments move far (by up to 6%, and to at least 1/8; an argument of 0 stays). ⟨Z⟩ on the equator
  does, and the variance of equal samples does not. What rounded constants leave of a zero counts as
  zero.
- The bound on accumulation is n · eps times the larger of the result and its sensitivity, where n
  is the longest chain of roundings; a sum of k terms counts k.
- Neither that bound nor the constants excuse a known hazard: a line such as ``1 - fidelity``, a
  running sum that drops its small terms, or a bfloat16 product is at fault once it takes two
  digits.
- An integer or boolean output must be equal to the exact one. A result that underflows is not
  accurate.
- Conditioning is the largest change over up to eight draws of signs. A constant counts as rounded
  if it needs more than 16 bits, so 1, 0.5 and 1000 stay as they are.
"""

import math
from dataclasses import replace

import numpy as np

from qnumcheck import primitives
from qnumcheck.accuracy.blame.attribution import Attribution
from qnumcheck.accuracy.blame.loss_sites import Site
from qnumcheck.accuracy.comparison import OutputComparison
from qnumcheck.accuracy.diagnosis import Output
from qnumcheck.accuracy.replay.sensitivity import Sensitivity
from qnumcheck.accuracy.sizes import largest, position_of_largest
from qnumcheck.core.formats import FLOAT64, format_of
from qnumcheck.exact.engine import Array
from qnumcheck.primitives.spec import Trait
from qnumcheck.program.types import is_float

#: An error up to this many times the change that rounding the inputs causes is the problem's.
CONDITION_FACTOR = 10
#: The same for one entry, whose change is a less steady figure than the largest of many.
ENTRY_FACTOR = 30
#: An entry with this relative error has fewer than two correct digits.
LOST = 0.01
# Beside the largest entry, a float64 replay cannot tell this from zero.
_FLOAT64_NOISE = 2.0**-44
# A random perturbation may happen to move an entry this much less than it could.
_BAD_LUCK = 2.0**10
# What is left of an exact zero, beside its terms, where a Padé approximant took part.
_PADE_RESIDUE = 1e-25
# What is left of a zero may grow this much with its terms, when the arguments move.
ZERO_GROWTH = 100
# Noise in the replay is at least this much smaller than the error that it is there to measure.
_NEGLIGIBLE = 2.0**-30
# Digits are counted whole, so a line is at fault for this many more than the problem takes.
_SPARE_DIGITS = 1.5

# These lose what the problem itself loses, in sound code. Any other hazard is a choice.
_INEVITABLE = ("amplification", "cancellation", "domain-edge")
_HARMLESS = ("rounding", "narrowed-input")


class Unresolved(Exception):
    """An entry is too small for a float64 replay to judge, and is no true zero."""


class Excuses:
    def __init__(self, comparison: OutputComparison) -> None:
        call, exact, engine = comparison.call, comparison.exact, comparison.engine
        self._comparison = comparison
        self.sensitivity = Sensitivity(call, exact, engine, comparison.asked.seed)
        eps = min(each.eps for each in comparison.formats.values())
        self.attribution = Attribution(call, exact, engine, comparison.asked.target, eps)

    def judged(self, place: int) -> Output:
        output = self._comparison.output(place)
        if output.verdict == "unstable" and np.isfinite(output.error):
            output = self._as_a_whole(place, output)
        if output.stable and is_float(output.value) and output.value.size > 1:
            return self._entry_by_entry(place, output)
        return output

    def _as_a_whole(self, place: int, output: Output) -> Output:
        comparison, sensitivity = self._comparison, self.sensitivity
        eps, wanted = comparison.formats[place].eps, output.error / CONDITION_FACTOR
        if is_float(output.value) and self._zeros(place, np.ones(output.value.shape, bool)).all():
            terms = max(self.attribution.terms(place), output.scale)
            if output.error > comparison.rtol(place) * terms:
                # cos(π/2) has no terms, but its constant gives it a scale.
                terms = max(terms, sensitivity.to_constants.largest(place, wanted) / eps)
            output = replace(comparison.at_scale(place, output, terms), is_zero=True)
        # Errors and changes below float64's range are all reported alike, and cannot be compared.
        if output.ok or output.error <= FLOAT64.tiny:
            return output
        if (change := sensitivity.to_arguments.largest(place, wanted)) >= wanted:
            return replace(output, verdict="ill-conditioned")
        if not is_float(output.value):
            return output
        change = max(change, sensitivity.to_constants.largest(place, wanted))
        reach = max(output.scale, change / eps)
        is_within_bound = output.error <= comparison.call.roundings * eps * reach
        if not (change >= wanted or is_within_bound) or self._has_a_fault(place, output, reach):
            return output
        return replace(output, verdict="ill-conditioned" if change >= wanted else "accumulated")

    def _has_a_fault(self, place: int, output: Output, reach: float) -> bool:
        """Tell whether a line takes more digits from the worst entry than the problem does.

        ``reach`` is the size that rounding errors of the output are in proportion to.
        """
        attribution = self.attribution
        worst = attribution.worst_entry(place)
        size = float(self._comparison.sizes(place)[worst].max())
        allowed = math.log10(max(reach / size, 1)) if size and not output.is_zero else math.inf
        return bool(
            attribution.digits(place, worst, _is_a_choice).max() > 1
            or attribution.digits(place, worst, _is_inevitable).max() > allowed + _SPARE_DIGITS
            or attribution.undersquared_expm({place: output})
        )

    def _entry_by_entry(self, place: int, output: Output) -> Output:
        """Look for an entry that has lost its digits alone, among larger ones that have not."""
        comparison, sensitivity = self._comparison, self.sensitivity
        errors, sizes = comparison.errors[place], comparison.sizes(place)
        least = max(comparison.asked.atol, format_of(output.value.dtype).tiny)
        tolerances = least + max(LOST, comparison.rtol(place)) * sizes
        noise = comparison.exact.noise[place] if comparison.exact.noise else np.zeros(())
        unresolved = noise > np.maximum(sizes, least)
        lost = (errors > tolerances) | unresolved
        lost &= ~self._zeros(place, lost, by_constants=False)
        changes = sensitivity.to_arguments.entries(
            place, np.where(lost & ~unresolved, errors, 0) / ENTRY_FACTOR
        )
        lost &= unresolved | (errors > ENTRY_FACTOR * changes)
        if (lost & (sizes <= self._noise(place))).any() and noise.any():
            if not comparison.is_costly:
                raise Unresolved
            lost &= errors > np.maximum(tolerances, noise)
        lost &= ~self._zeros(place, lost)
        if lost.any():
            lost[lost] = self._are_faults(place, lost, changes)
        if not lost.any():
            return output
        index = position_of_largest(np.where(lost, errors / tolerances, 0))
        error, size, tolerance = (float(x[index]) for x in (errors, sizes, tolerances))
        figures = {"error": error, "scale": size, "tolerance": tolerance}
        return replace(output, verdict="unstable", index=index, lost=lost, is_zero=False, **figures)  # type: ignore[arg-type]

    def _are_faults(self, place: int, lost: Array, changes: Array) -> Array:
        """Tell, for each of some lost entries, whether a line is at fault."""
        errors, digits = self._comparison.errors[place], self.attribution.digits
        factor = max(ENTRY_FACTOR, self._comparison.call.roundings)
        wanted = np.where(lost & (errors > factor * changes), errors, 0) / factor
        changes = np.maximum(changes, self.sensitivity.to_constants.entries(place, wanted))
        is_excused = (errors <= factor * changes)[lost] & (digits(place, lost, _is_a_choice) <= 1)
        in_norm, total = digits(place, lost, _errs_in_norm), digits(place, lost, lambda site: True)
        return np.asarray(~is_excused & ~((in_norm > 0) & (2 * in_norm >= total)))

    def _zeros(self, place: int, among: Array, *, by_constants: bool = True) -> Array:
        """Tell which of some entries are zero, and stay so when the arguments move."""
        sizes, floor = self._comparison.sizes(place), self._noise(place)
        error = largest(self._comparison.errors[place])
        # What the rounding of constants leaves of a zero is no larger than other rounding errors.
        wanted = np.where(among & (sizes > floor) & (sizes <= ENTRY_FACTOR * error), sizes, 0)
        if by_constants and wanted.any():
            residue = self.sensitivity.to_stored_constants.entries(place, wanted / ENTRY_FACTOR)
            floor = np.maximum(floor, ENTRY_FACTOR * residue)
        zeros = among & (sizes <= floor)
        if not zeros.any() or (far := self.sensitivity.far_sizes.get(place)) is None:
            return np.zeros(among.shape, bool)
        engine = self._comparison.engine
        noise = max(_NEGLIGIBLE * error, largest(far) * _FLOAT64_NOISE * 2.0 ** (53 - engine.bits))
        return np.asarray(zeros & (far <= np.maximum(ZERO_GROWTH * floor, noise)))

    def _noise(self, place: int) -> Array:
        """Return the size below which the replay cannot tell an entry from zero."""
        comparison, exact = self._comparison, self._comparison.exact
        floor = largest(comparison.sizes(place)) * _FLOAT64_NOISE * 2.0 ** (53 - exact.engine.bits)
        if exact.noise:
            noise = exact.noise[place]
            return np.asarray(np.maximum(noise, np.minimum(floor, _BAD_LUCK * noise)))
        if exact.truncation:
            terms = largest(comparison.errors[place]) / comparison.formats[place].eps
            floor = max(floor, _PADE_RESIDUE * terms)
        return np.asarray(floor)


def _is_inevitable(site: Site) -> bool:
    return site.cause.hazard in _INEVITABLE


def _is_a_choice(site: Site) -> bool:
    return site.cause.hazard not in (*_INEVITABLE, *_HARMLESS)


def _errs_in_norm(site: Site) -> bool:
    """Products, transforms, factorisations and ``expm`` promise nothing of a small entry."""
    in_norm = Trait.LONG_SUM | Trait.FACTORISATION
    step = site.step
    return step.function == "expm" or "in_product" in step.params or primitives.has(step, in_norm)
