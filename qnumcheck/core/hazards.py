"""The catalogue of hazards: one row to a way of losing digits.

Each checker has its own detectors. What it then says, and advises, comes from here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hazard:
    """A way of losing digits. ``code`` is that of the lint rule, if the source alone can show it.

    ``signs`` are how ``check`` knows it in a running program, by the names of primitives:
    ``1 - f`` cancels; ``g of f`` is at the edge of g's domain, as is ``edge of g`` whatever made
    the argument; ``range of f`` overflows or underflows.

    ``rewrites`` maps each risky form to a better one, as a template in which ``{name}`` is an
    operand of the form or a function of the user's array library.
    """

    name: str
    problem: str
    cure: str
    code: str | None = None
    signs: tuple[str, ...] = ()
    rewrites: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def message(self) -> str:
        return f"{self.problem} {self.cure}"

    @property
    def rule(self) -> str | None:
        """The lint rule's code and name."""
        return self.code and f"{self.code} {self.name}"

    def cause(self, seen: str) -> "Cause":
        """Return this hazard as the cause of what a detector has seen."""
        return Cause(seen, self.cure, self.name)


@dataclass(frozen=True)
class Cause:
    """What probably went wrong, and what to do. A plain mistake names no ``hazard``."""

    cause: str
    cure: str
    hazard: str | None = None


def shown_by(sign: str) -> Hazard | None:
    """Return the hazard that has this among its ``signs``."""
    return next((hazard for hazard in HAZARDS.values() if sign in hazard.signs), None)


_ROWS = (
    Hazard(
        "x64-not-enabled",
        "JAX turns this 64-bit dtype into 32 bits, since x64 is enabled nowhere in the project.",
        'Call jax.config.update("jax_enable_x64", True) at start-up.',
        "QNC101",
    ),
    Hazard(
        "complex-into-real",
        "This array is real, so the imaginary part of the value stored in it is dropped.",
        "Allocate it with a complex dtype.",
        "QNC102",
    ),
    Hazard(
        "x64-too-late",
        "x64 is switched on too late: JAX has already been imported or made an array in single "
        "precision.",
        "Move the switch to the start of the program.",
        "QNC103",
    ),
    Hazard(
        "small-int-math",
        "Small integers make this wrap around, or run in 16 or 32 bits.",
        "Widen them first, with astype(float) or astype(int).",
        "QNC104",
    ),
    Hazard(
        "narrowing-cast",
        "This cast rounds a double-precision state or gate to 7 digits.",
        "Keep its dtype.",
        "QNC105",
    ),
    Hazard(
        "complex-to-float",
        "This value is complex even where its imaginary part is noise, so the conversion warns or "
        "raises TypeError.",
        "Take its real part or its modulus first.",
        "QNC106",
    ),
    Hazard(
        "integer-weights",
        "These powers are fixed-width integers, which wrap around at 2**63, or at 2**31 in JAX.",
        "Use Python's integers, as with dtype=object, or refuse that many digits.",
        "QNC107",
    ),
    Hazard(
        "setting-assigned",
        "This sets nothing: the library never reads the attribute, or the context is not entered.",
        "Call jax.config.update(name, value), or torch's own set_ function.",
        "QNC108",
    ),
    Hazard(
        "single-then-widened",
        "This constant was rounded in single precision, so the double result has only 7 digits.",
        "Give the constant the wide dtype when it is made.",
        "QNC109",
    ),
    Hazard(
        "matmul-precision-default",
        "On a TPU or GPU this product of gates or states is rounded to bfloat16 or TF32.",
        'Pass precision="highest", or call jax.config.update("jax_default_matmul_precision", '
        '"highest").',
        "QNC201",
        rewrites={
            "matmul(a, b)": '{matmul}({a}, {b}, precision="highest")',
            "dot(a, b)": '{dot}({a}, {b}, precision="highest")',
        },
    ),
    Hazard(
        "half-precision-circuit",
        "Here a circuit's angles, gates or states are in 16 bits or fewer: 3 digits at best.",
        "Run the circuit in float32, outside autocast.",
        "QNC202",
    ),
    Hazard(
        "matmul-precision-lowered",
        "This precision rounds the operands of gate and state products to fewer bits than "
        "float32 on a GPU or TPU.",
        'Set the precision to "highest" where it is set lower.',
        "QNC203",
    ),
    Hazard(
        "preset-on-complex",
        "A DotAlgorithmPreset converts complex operands to real, which drops their imaginary "
        "parts.",
        'Use precision="highest".',
        "QNC204",
    ),
    Hazard(
        "sqrt-of-difference",
        "Rounding can make this difference negative where it should be zero, and the root is "
        "then NaN.",
        "Compute the small quantity directly, or clamp it at 0.",
        "QNC301",
        signs=("sqrt of sub",),
    ),
    Hazard(
        "eigenvalue-domain",
        "A zero eigenvalue is computed as noise that may be negative, and this is then NaN.",
        "Zero or drop the eigenvalues below n * eps * max first.",
        "QNC302",
        signs=("log of eigh", "pow of eigh", "sqrt of eigh"),
    ),
    Hazard(
        "arccos-domain",
        "Rounding can push this argument past ±1, as for equal vectors, and the result is then "
        "NaN.",
        "Use arctan2(sine, cosine), or clip to [-1, 1].",
        "QNC303",
        signs=("edge of acos", "edge of asin"),
    ),
    Hazard(
        "x-log-x",
        "p * log(p) is NaN where p is 0.",
        "Use xlogy(p, p), or keep only the positive p.",
        "QNC304",
        signs=("mul of log",),
        rewrites={"p * log(q)": "{xlogy}({p}, {q})"},
    ),
    Hazard(
        "real-det-root",
        "The determinant of a real matrix such as Pauli X is a negative float, and its root is "
        "NaN.",
        "Make it complex first: complex(det(u)) ** (1 / n).",
        "QNC305",
    ),
    Hazard(
        "exp-overflow",
        "This exp overflows or vanishes for large arguments, and the result is then NaN or "
        "infinite.",
        "Subtract the largest exponent first, or use softmax, logsumexp or logaddexp.",
        "QNC306",
        signs=("range of exp",),
        rewrites={"log(1 + exp(x))": "{logaddexp}(0, {x})"},
    ),
    Hazard(
        "product-overflow",
        "With many factors this product overflows or vanishes, though the result is moderate.",
        "Add logarithms instead: a sum of logs, slogdet or gammaln.",
        "QNC307",
        signs=("log of reduce_prod", "range of reduce_prod"),
        rewrites={
            "log(abs(det(x)))": "{slogdet}({x})[1]",
            "log(abs(prod(x)))": "{log}(abs({x})).sum()",
        },
    ),
    Hazard(
        "sample-unnormalised",
        "These probabilities add up to 1 only within rounding, and NumPy then raises ValueError.",
        "Cast them to double, clip at 0 and divide by their sum.",
        "QNC308",
        rewrites={"p": "abs({p}).astype(float) / abs({p}).astype(float).sum()"},
    ),
    Hazard(
        "negative-probabilities",
        "Rounding can leave a zero probability just below 0, and NumPy then raises ValueError.",
        "Clip at 0, then divide by the sum.",
        "QNC309",
    ),
    Hazard(
        "vanishing-spread",
        "The spread of equal samples is 0, and this quotient is then NaN or infinite.",
        "Handle a zero spread with where(), or give it a floor.",
        "QNC310",
    ),
    Hazard(
        "clamped-divisor",
        "The clamp lets this divisor be exactly 0, and the quotient is then NaN or infinite.",
        "Treat the limit as a case of its own, or clamp short of it.",
        "QNC311",
    ),
    Hazard(
        "single-where",
        "The branch that where() discards is still differentiated, so the gradient is NaN at "
        "the very point that the test guards.",
        "First replace x by a safe value with an inner where().",
        "QNC401",
    ),
    Hazard(
        "norm-at-zero",
        "The gradient of this norm is NaN where the vector is zero.",
        "Use the sum of squares, or add a small offset under the root.",
        "QNC402",
        signs=("div of sqrt",),
    ),
    Hazard(
        "clipped-singularity",
        "The clip lands exactly where this function's slope is infinite, so the gradient is NaN"
        " whenever it acts.",
        "Use a smooth form such as arctan2, or a bound strictly inside the domain.",
        "QNC403",
    ),
    Hazard(
        "eigh-gradient",
        "The gradient through these vectors is NaN where two eigenvalues or singular values "
        "coincide.",
        "Use eigvalsh, expm or a custom derivative.",
        "QNC404",
    ),
    Hazard(
        "abs-squared-hessian",
        "Autodiff gives abs(z)**2 a wrong second derivative where the complex z is 0.",
        "Write real(z)**2 + imag(z)**2.",
        "QNC405",
        rewrites={"abs(z) ** 2": "{real}({z}) ** 2 + {imag}({z}) ** 2"},
    ),
    Hazard(
        "hidden-rtol",
        "The default rtol is at least 100 times this atol, so for values near 1 the check is "
        "much looser than it reads.",
        "State rtol, such as rtol=0.",
        "QNC501",
    ),
    Hazard(
        "tolerance-below-resolution",
        "This tolerance is below the spacing of floats near 1 in this precision, so a correct "
        "result fails.",
        "Use a multiple of finfo(dtype).eps.",
        "QNC502",
    ),
    Hazard(
        "zero-without-atol",
        "Against zero a relative tolerance accepts nothing but zero itself.",
        "Give an absolute one: atol or abs_tol.",
        "QNC503",
    ),
    Hazard(
        "float-equality",
        "This value is rounded, so it can differ from the exact one in its last bit.",
        "Compare with an explicit tolerance.",
        "QNC504",
    ),
    Hazard(
        "exact-total",
        "Rounding can take a sum of probabilities just past 1, so valid ones fail this test.",
        "Allow a tolerance, such as 1e-12.",
        "QNC505",
    ),
    Hazard(
        "exp-minus-one",
        "exp(x) and 1 cancel when x is small, and most digits are lost.",
        "Use expm1(x).",
        "QNC601",
        signs=("1 - exp",),
        rewrites={"1 - exp(x)": "-{expm1}({x})", "exp(x) - 1": "{expm1}({x})"},
    ),
    Hazard(
        "variance-by-moments",
        "The two moments cancel when the spread is small beside the mean, and the variance can "
        "even be negative.",
        "Subtract the mean first, then square.",
        "QNC602",
        rewrites={"mean(x ** 2) - mean(x) ** 2": "{mean}(({x} - {mean}({x})) ** 2)"},
    ),
    Hazard(
        "one-minus-overlap",
        "1 and the overlap cancel for nearly equal states, so an infidelity near eps is noise.",
        "For unit vectors use norm(psi - vdot(phi, psi) * phi) ** 2.",
        "QNC603",
        signs=("1 - abs", "1 - square"),
    ),
    Hazard(
        "finite-diff-single",
        "Dividing by a small step magnifies the rounding of the two values, and in single or half "
        "precision little else is left.",
        "Use autodiff or the parameter-shift rule.",
        "QNC604",
    ),
    Hazard(
        "one-minus-cos",
        "cos(x) and 1 cancel when x is small, and most digits are lost.",
        "Use 2 * sin(x / 2) ** 2, or sin(x) ** 2 for 1 - cos(x) ** 2.",
        "QNC605",
        signs=("1 - cos",),
        rewrites={
            "1 - cos(x)": "2 * {sin}({x} / 2) ** 2",
            "cos(x) - 1": "-2 * {sin}({x} / 2) ** 2",
        },
    ),
    Hazard(
        "log-one-plus",
        "1 ± x rounds away the digits of a small x before the logarithm is taken.",
        "Use log1p(±x).",
        "QNC606",
        signs=("log of add", "log of sub"),
        rewrites={"log(1 + x)": "{log1p}({x})", "log(1 - x)": "{log1p}(-{x})"},
    ),
    Hazard(
        "one-minus-power",
        "1 - (1 - p) ** n loses the digits of a small p.",
        "For p < 1, use -expm1(n * log1p(-p)).",
        "QNC607",
        signs=("1 - pow",),
        rewrites={"1 - (1 - p) ** n": "-{expm1}({n} * {log1p}(-{p}))"},
    ),
    Hazard(
        "one-plus-erf",
        "erf(x) and 1 cancel in the tail, and all digits are lost.",
        "Use erfc(x) for 1 - erf(x), and erfc(-x) for 1 + erf(x).",
        "QNC608",
        signs=("1 - erf",),
        rewrites={
            "1 - erf(x)": "{erfc}({x})",
            "erf(x) - 1": "-{erfc}({x})",
            "1 + erf(x)": "{erfc}(-{x})",
        },
    ),
    Hazard(
        "int-truncation",
        "Rounding can leave this just below a whole number, and the conversion then loses 1: "
        "int(100 * 0.29) is 28.",
        "Round it first.",
        "QNC701",
        rewrites={"int(x)": "int(round(float({x}), 9))"},
    ),
    Hazard(
        "epsilon-below-resolution",
        "This epsilon is too small for the precision in use, so it guards nothing.",
        "Use finfo(dtype).eps beside 1, and finfo(dtype).tiny beside 0.",
        "QNC702",
    ),
    Hazard(
        "truncated-constant",
        "This is a mathematical constant cut short, so results are wrong in that digit whatever"
        " the dtype.",
        "Compute it: pi, sqrt(0.5).",
        "QNC703",
    ),
    Hazard(
        "angle-wrap",
        "Angles that differ only by rounding can lie on both sides of the cut, and then seem 2π"
        " apart.",
        "Use angle(a * conj(b)), or abs(math.remainder(x, math.tau)).",
        "QNC704",
        rewrites={
            "angle(a) - angle(b)": "{angle}({a} * {conj}({b}))",
            "x % turn": "abs(({x} + {turn} / 2) % {turn} - {turn} / 2)",
        },
    ),
    Hazard(
        "arctan-quotient",
        "arctan(y / x) is off by π for a negative x, and fails at x = 0.",
        "Use arctan2(y, x), whose range is the whole circle.",
        "QNC705",
        rewrites={"arctan(y / x)": "{arctan2}({y}, {x})", "atan(y / x)": "{atan2}({y}, {x})"},
    ),
    Hazard(
        "constant-out-of-range",
        "This number is beyond the range of the array's dtype, and becomes infinity.",
        "Derive it from finfo(dtype).max.",
        "QNC706",
    ),
    Hazard(
        "offset-under-root",
        "Each zero adds the root of this offset to the sum: 1e-6 for an offset of 1e-12.",
        "Use abs, or mask the zeros with where() before and after the root.",
        "QNC707",
    ),
    Hazard(
        "eig-for-hermitian",
        "For a Hermitian matrix, eig gives unsorted complex eigenvalues, and eigenvectors that "
        "are not orthogonal where levels coincide.",
        "Use eigh or eigvalsh.",
        "QNC801",
    ),
    Hazard(
        "nested-sqrtm",
        "A root of a product of roots loses half the digits for pure or low-rank states.",
        "Sum the singular values of sqrt(rho) @ sqrt(sigma). Only for a state of exactly low rank, "
        "also set the eigenvalues below n * eps * max to 0 in its root.",
        "QNC802",
    ),
    Hazard(
        "jax-expm-rotation",
        "A general expm loses digits as the angle or time grows; JAX's does from about 8.",
        "For a Pauli generator P use cos(a / 2) * I - 1j * sin(a / 2) * P; else use eigh.",
        "QNC803",
    ),
    Hazard(
        "single-in-double",
        "A step in single precision leaves a double-precision result 7 digits.",
        "Look for a complex64 or float32 step or constant, or for JAX without x64.",
    ),
    Hazard(
        "matmul-precision-pinned",
        "This product passes precision=DEFAULT, and so ignores the global setting.",
        'Pass precision="highest", or None, in place of precision=DEFAULT, which ignores the '
        "global setting.",
    ),
    Hazard(
        "half-precision-operand",
        "A product keeps only the digits of its narrower operand.",
        'Keep both operands in float32, with precision="highest".',
    ),
    Hazard(
        "approximate-function",
        "The device computes this function with fewer digits than float32 has.",
        "Pass accuracy=jax.lax.AccuracyMode.HIGHEST to the function of jax.lax where the device"
        " offers that, or compute it on the CPU.",
    ),
    Hazard(
        "cancellation",
        "Subtracting nearly equal numbers leaves little but their rounding errors.",
        "Rewrite the difference so that the small quantity is computed directly.",
    ),
    Hazard(
        "one-minus",
        "1 and a number near 1 cancel, and leave little but the rounding of that number.",
        "Compute the small complement directly, such as the weight of the other outcomes.",
    ),
    Hazard(
        "narrowed-input",
        "A double-precision constant or argument is rounded to the dtype of the computation.",
        "Form its small part in Python before it is rounded, or compute in float64.",
    ),
    Hazard(
        "integer-overflow",
        "An integer passes the range of its dtype, and wraps around.",
        "Convert to a float, or to a wider integer, before the arithmetic.",
    ),
    Hazard(
        "cast-overflow",
        "A float lies outside the range of the integer dtype that it is cast to.",
        "Keep it a float, cast it to a wider integer, or clip it first.",
    ),
    Hazard(
        "negative-sum",
        "A sum with signed weights can be negative, and then has no logarithm.",
        "Pass return_sign=True, and carry the sign beside the logarithm.",
    ),
    Hazard(
        "expm-squarings",
        "JAX's expm gives NaN for a matrix that needs more squarings than it is allowed.",
        "Pass a larger max_squarings, or exponentiate the eigenvalues from eigh.",
    ),
    Hazard(
        "fused-arithmetic",
        "The compiler fuses and rearranges arithmetic, which changes its rounding.",
        "Put jax.lax.optimization_barrier around the value that must be rounded as written.",
    ),
    Hazard(
        "absorption",
        "A small term that is added to a much larger one loses its own digits.",
        "Keep small terms apart from large ones: multiply a count by the step, or add them up "
        "first.",
    ),
    Hazard(
        "out-of-range",
        "A value on the way is too large or too small for the dtype.",
        "Rescale the values, or work with their logarithms.",
    ),
    Hazard(
        "domain-edge",
        "At the edge of its domain a function magnifies any error, or has no finite value.",
        "Keep the argument inside the domain, or compute its distance from the edge directly.",
    ),
    Hazard(
        "rounded-branch",
        "Rounding decides a comparison between nearly equal numbers.",
        "Compare with a tolerance, or count in integers.",
    ),
    Hazard(
        "wrong-rule",
        "A custom derivative rule is not the derivative of its function.",
        "Correct the rule, or leave the derivative to autodiff. If the rule is meant to be "
        "approximate, pass the rtol that it should meet.",
    ),
    Hazard(
        "stopped-gradient",
        "Autodiff takes a stopped value for a constant, which it is not.",
        "Remove the stop. If it is meant, pass that value as an argument of its own.",
    ),
    Hazard(
        "kink",
        "At a kink or a jump there is no derivative, and autodiff gives some number all the same.",
        "Move away from this point, or use a smooth form.",
    ),
    Hazard(
        "hidden-kink",
        "Autodiff goes step by step, and fails at a step that is not smooth even if the whole is.",
        "Write the function without this step, or give the special case its Taylor series.",
    ),
    Hazard(
        "amplification",
        "A steep function magnifies the rounding of its argument.",
        "Reduce or rescale the argument before it is rounded, or compute this step in a wider "
        "dtype.",
    ),
    Hazard(
        "rounding",
        "Every operation rounds, and the errors add up.",
        "Use a wider dtype or fewer steps.",
    ),
    Hazard(
        "large-angle",
        "Storing an angle moves it in proportion to its size.",
        "Take whole turns out of it first.",
    ),
    Hazard(
        "repeated-gate",
        "A repeated gate repeats its rounding error, so the errors add up and do not average out.",
        "Apply one gate with the total angle.",
    ),
    Hazard(
        "one-minus-expectation",
        "⟨Z⟩ is rounded next to 1, and subtracting it from 1 leaves little but that rounding.",
        "Use twice the probability of outcome 1, which is the same number with no subtraction.",
    ),
    Hazard(
        "entropy-by-eigenvalues",
        "Small eigenvalues of a density matrix drown in the rounding of the large one.",
        "Use the singular values of the amplitudes, which are their square roots and so stand "
        "further above it.",
    ),
)

HAZARDS = {hazard.name: hazard for hazard in _ROWS}
