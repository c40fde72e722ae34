"""Brackets and line breaks, as the usual formatters set them."""

import ast
import re
from functools import lru_cache

from qnumcheck.lint.fixes.brackets import binding
from qnumcheck.lint.reading import cst

WIDTH = 88


@lru_cache(maxsize=1 << 10)
def binding_of(text: str) -> int:
    """Return how tightly an expression binds, without any brackets around it."""
    return binding(cst.parse_expression(f"({text})"))


def wrapped(text: str, used: int, margin: str, *, is_bracketed: bool = False) -> str:
    """Lay out one line of code, beside which ``used`` columns are taken."""
    if used + len(text) <= WIDTH:
        return text
    inner = margin + ("\t" if "\t" in margin else "    ")

    def bracketed(body: str) -> str:
        return f"(\n{inner}{wrapped(body, len(inner), inner, is_bracketed=True)}\n{margin})"

    match node := ast.parse(text, mode="eval").body:
        case _ if node.col_offset:  # The whole is in brackets.
            return bracketed(text[1:-1])
        case ast.Call(callee, arguments, keywords) if arguments:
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
        case ast.IfExp(test, taken, other) if is_bracketed:
            a, b, c = (ast.get_source_segment(text, x) for x in (taken, test, other))
            a = f"({a})" if isinstance(taken, ast.IfExp) else a
            return f"{a}\n{margin}if {b}\n{margin}else {c}"
        case ast.UnaryOp(ast.USub(), ast.Call()):
            return "-" + wrapped(text[1:], used + 1, margin)
        case ast.BinOp() | ast.IfExp():
            return bracketed(text)
    return text


def _operands(code: bytes, node: ast.BinOp) -> list[str]:
    """Cut before each of the operators that bind least."""
    gap = node.left.end_col_offset or 0
    cut = gap + len(re.split(rb"[^) ]", code[gap:])[0])
    left = code[:cut].decode().rstrip()
    is_alike = b")" not in code[gap:cut] and binding_of(left) == binding_of(code.decode())
    head = (
        _operands(code[:cut], node.left)
        if is_alike and isinstance(node.left, ast.BinOp)
        else [left]
    )
    return [*head, code[cut:].decode().rstrip()]
