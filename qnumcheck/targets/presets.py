"""The arithmetic of each ``DotAlgorithmPreset``, on the devices that have it.

A GPU's are those of XLA's ``IsSupportedDotAlgorithmOnGpu``, a TPU's those that JAX's tests run on
one, and the CPU's those that JAX accepts there.

JAX ignores a preset in a convolution, and drops the imaginary parts of complex operands for it; so
does the model. ``F16_F16_F16`` and ``BF16_BF16_BF16`` run on no accelerator.
"""

from dataclasses import replace

from qnumcheck.core import formats
from qnumcheck.targets.arithmetic import (
    FLOAT32,
    TF32,
    Arithmetic,
    NativeArithmetic,
    bfloat16_passes,
)

_FLOAT16 = Arithmetic("float16", formats.FLOAT16.bits, (1, 1), piece=formats.FLOAT16)
# Each row is scaled into the range of float8_e4m3fn first, so only the bits count.
_SCALED_FLOAT8 = replace(formats.FLOAT32, name="float8", width=8, bits=4)
_FLOAT8_X3 = Arithmetic("3 float8 passes", 8, (2, 2), piece=_SCALED_FLOAT8, rounds_first_piece=True)
#: That of the presets which take float8 operands as they are, and no others.
FLOAT8 = Arithmetic("float8", _SCALED_FLOAT8.bits)

TPU = {
    "BF16_BF16_F32": bfloat16_passes(1, 1),
    "BF16_BF16_F32_X3": bfloat16_passes(2, 2),
    "BF16_BF16_F32_X6": bfloat16_passes(3, 3),
}
OLDER_GPU = {
    "F16_F16_F32": _FLOAT16,
    "F32_F32_F32": FLOAT32,
    "F64_F64_F64": NativeArithmetic(formats.FLOAT64.name, formats.FLOAT64.bits),
}
GPU = {
    **OLDER_GPU,
    **TPU,
    "BF16_BF16_F32_X9": Arithmetic("9 bfloat16 passes", 24, (3, 3), every_pass=True),
    "TF32_TF32_F32": TF32,
    "TF32_TF32_F32_X3": Arithmetic("3 TF32 passes", 22, (2, 2), piece=formats.TF32),
    "F8E4M3FN_F8E4M3FN_F32_X3": _FLOAT8_X3,
    "F8E4M3FN_F8E4M3FN_F32_X4": replace(_FLOAT8_X3, name="4 float8 passes", every_pass=True),
    **{f"ANY_F8_ANY_F8_{to}{how}": FLOAT8 for to in ("F32", "ANY") for how in ("", "_FAST_ACCUM")},
}
# It accepts the bfloat16 presets, and computes them in float32.
CPU = {**OLDER_GPU, **dict.fromkeys(TPU, FLOAT32), "F16_F16_F16": _FLOAT16}
