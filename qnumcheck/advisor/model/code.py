"""The code that selects each arithmetic for a model. What is printed is what is run.

It finds ``model``, ``inputs`` and ``keywords``, and leaves ``output``.
"""

from collections.abc import Collection, Sequence

import torch

_TREE_MAP = "from torch.utils._pytree import tree_map_only\n"
_IN_FLOAT32 = """
def in_float32(forward, *args, **kwargs):
    widen = lambda x: x.float() if x.dtype == torch.{half} else x
    args, kwargs = tree_map_only(torch.Tensor, widen, (args, kwargs))
    with torch.autocast("cpu", enabled=False):
        return forward(*args, **kwargs)

for module in map(model.get_submodule, {names!r}):
    module.forward = functools.partial(in_float32, module.forward)
"""


def selecting(
    dtype: str, kept: Sequence[str], held: Collection[torch.dtype], has_keywords: bool
) -> str:
    """Run in float32, float64 or autocast to a half, given the dtypes that the model now holds."""
    arguments = "inputs, keywords" if has_keywords else "inputs"
    call = f"output = model(*inputs{', **keywords' * has_keywords})"
    code = _conversion(torch.float64 if dtype == "float64" else torch.float32, held, arguments)
    if kept:
        code += _IN_FLOAT32.format(half=dtype, names=list(kept))
    if code:
        imports = "import functools\n" * bool(kept) + _TREE_MAP * ("tree_map_only" in code)
        code = imports + code
    if dtype in ("float32", "float64"):
        return code + call
    return f'{code}with torch.autocast("cpu", torch.{dtype}):\n    {call}'


def _conversion(real: torch.dtype, held: Collection[torch.dtype], arguments: str) -> str:
    """A model that has float32 parts keeps its float64 ones: those are its author's choice."""
    code = "" if torch.get_default_dtype() == real else f"torch.set_default_dtype({real})\n"
    if real == torch.float32 and real in held:
        return code
    wanted = {old: real.to_complex() if old.is_complex else real for old in sorted(held, key=str)}
    if not (changes := {old: new for old, new in wanted.items() if old != new}):
        return code
    code += f"convert = lambda x: x.to({changes}.get(x.dtype, x.dtype))\n"
    if any(old.is_complex for old in changes):
        # Module.double leaves complex tensors alone, and Module.to drops their imaginary parts.
        code += "for tensor in [*model.parameters(), *model.buffers()]:\n"
        code += "    tensor.data = convert(tensor.data)\n"
    else:
        code += f"model.{'double' if real == torch.float64 else 'float'}()\n"
    given = f"({arguments})" if "," in arguments else arguments
    return f"{code}{arguments} = tree_map_only(torch.Tensor, convert, {given})\n"
