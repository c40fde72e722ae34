"""Breaks a long expression into lines, as the usual formatters do."""

import ast
import re

from qnumcheck.repairs.formulas.terms import BINDING, OPERATORS

WIDTH = 88


def wrapped(text: str, used: int, margin: str, *, is_bracketed: bool = False) -> str:
    """Lay out one line of code, beside which ``used`` columns are taken."""
    if used + len(text) <= WIDTH:
        return text
    inner = margin + ("\t" if "\t" in margin else "    ")
    match node := ast.parse(text, mode="eval").body:
        case ast.Call(callee, arguments, keywords) if arguments and not node.col_offset:
            head, *given = (
                ast.get_source_segment(text, x) or "" for x in (callee, *arguments, *keywords)
            )
            body = ", ".join(given)
            if len(inner + body) > WIDTH:
                given[: len(arguments)] = (
                    wrapped(x, len(inner) + 1, inner, is_bracketed=True)
                    for x in given[: len(arguments)]
                )
                body = f",\n{inner}".join(given) + "," * (len(given) > 1)
            return f"{head}(\n{inner}{body}\n{margin})"
        case ast.BinOp() if is_bracketed:
            return f"\n{margin}".join(_operands(text.encode(), node))
        case ast.BinOp() | ast.IfExp():
            return f"(\n{inner}{wrapped(text, len(inner), inner, is_bracketed=True)}\n{margin})"
    return text


def _operands(code: bytes, node: ast.BinOp) -> list[str]:
    """Cut before each of the operators that bind least."""
    gap = node.left.end_col_offset or 0
    cut = gap + len(re.split(rb"[^) ]", code[gap:])[0])
    left, head = node.left, [code[:cut].decode().rstrip()]
    if isinstance(left, ast.BinOp) and b")" not in code[gap:cut]:
        levels = {BINDING.get(OPERATORS.get(type(x.op), "")) for x in (left, node)}
        head = _operands(code[:cut], left) if len(levels) == 1 else head
    return [*head, code[cut:].decode().rstrip()]
