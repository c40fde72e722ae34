"""Removes the temporaries that a new formula leaves unused, and keeps their comments."""

import ast
import io
import tokenize
from collections import Counter
from collections.abc import Iterator

from qnumcheck.lint.reading.sources import Edit
from qnumcheck.repairs.source.names import assigned
from qnumcheck.repairs.source.patch import SourceFile, first_line
from qnumcheck.repairs.source.reading import Expression


def reads(node: ast.AST) -> Counter[str]:
    changed = [x.target for x in ast.walk(node) if isinstance(x, ast.AugAssign)]
    names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
    return Counter(x.id for x in names if isinstance(x.ctx, ast.Load) or x in changed)


def removals(expression: Expression, new: str) -> Iterator[Edit]:
    file, statement = expression.file, expression.statement
    added = reads(ast.parse(new))
    left = reads(expression.scope) - reads(expression.node) + added
    here = reads(statement) - reads(expression.node) + added
    shared = (x for x in ast.walk(expression.scope) if isinstance(x, ast.Global | ast.Nonlocal))
    left.update(name for x in shared for name in x.names)
    pending = {
        name: each
        for name, each in expression.temporaries.items()
        if all(_has_its_own_lines(file, x) for x in each)
    }
    dropped: dict[ast.stmt, set[str]] = {}

    def own_reads(name: str) -> Counter[str]:
        return sum((reads(_value(x, name)) for x in pending[name]), Counter())

    def is_unused(name: str) -> bool:
        is_overwritten = (
            name in assigned(statement)
            and not here[name]
            and all(
                statement.lineno == (x.end_lineno or 0) + 1 and statement.col_offset == x.col_offset
                for x in pending[name]
            )
        )
        return is_overwritten or left[name] <= own_reads(name)[name]

    while name := next(filter(is_unused, pending), None):
        left -= own_reads(name)
        for each in pending.pop(name):
            dropped.setdefault(each, set()).add(name)
    for each, names in dropped.items():
        (first, start), (last, end) = file.span(each)
        indent, rest = file.lines[first - 1][:start], file.lines[last - 1][end:]
        if kept := {x: value for x, value in assigned(each).items() if x not in names}:
            text = f"{', '.join(kept)} = {', '.join(map(ast.unparse, kept.values()))}"
            comments = comments_in(file.text(each))
            yield Edit(*file.span(each), "".join(f"{x}\n{indent}" for x in comments) + text)
        else:
            text = "".join(f"{indent}{x}\n" for x in comments_in(file.text(each) + rest))
            is_spaced = isinstance(each, ast.FunctionDef) and not file.lines[last].strip()
            yield Edit((first_line(each), 0), (last + 1 + is_spaced, 0), text)


def _value(statement: ast.stmt, name: str) -> ast.AST:
    """Return the part of a statement that is there only to bind a name."""
    return assigned(statement)[name] if isinstance(statement, ast.Assign) else statement


def _has_its_own_lines(file: SourceFile, statement: ast.stmt) -> bool:
    (first, start), (last, end) = file.span(statement)
    rest = file.lines[last - 1][end:].strip()
    return not file.lines[first - 1][:start].strip() and rest[:1] in ("", "#")


def comments_in(code: str) -> list[str]:
    tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
