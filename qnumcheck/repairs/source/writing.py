"""A new formula as edits that read like the code around them."""

import ast
import io
import tokenize
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from qnumcheck.lint.fixes.brackets import TIGHTEST
from qnumcheck.lint.reading.sources import Edit
from qnumcheck.repairs.formulas.terms import Formula
from qnumcheck.repairs.source.layout import WIDTH, wrapped
from qnumcheck.repairs.source.names import assigned, stored_names
from qnumcheck.repairs.source.patch import SourceFile, first_line
from qnumcheck.repairs.source.printing import Printer
from qnumcheck.repairs.source.reading import Expression
from qnumcheck.repairs.source.spelling import Speller


def edits_for(
    expression: Expression, formula: Formula, speller: Speller, assumption: str = ""
) -> list[Edit]:
    """Replace an expression, name what it repeats, and remove the temporaries that it drops."""
    file, node, statement = expression.file, expression.node, expression.statement
    (line, column), _ = file.span(statement)
    (first, start), (last, end) = file.span(node)
    before, after = file.lines[first - 1][:start], file.lines[last - 1][end:]
    has_room = expression.is_direct and not file.lines[line - 1][:column].strip()
    if not has_room and not file.lines[first - 2].endswith("\\"):
        line = first
    margin = _margin(file.lines[line - 1])

    printer = Printer(expression, speller, formula)
    comments = [f"# This assumes that {assumption}."] * bool(assumption)
    comments += _comments(file.text(node))
    named, edits = dict(printer.assignments()), []
    parent = file.parents[node]
    is_operand = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Attribute) or (
        isinstance(parent, ast.Subscript) and parent.value is node
    )
    is_bracketed = before.endswith("(") and after.startswith(")")
    is_tested = isinstance(parent, ast.Compare | ast.IfExp | ast.BoolOp | ast.comprehension)
    text = printer.text(needed=TIGHTEST if is_operand and not is_bracketed else int(is_tested))
    top = file.ancestors(node)[-2]
    assert isinstance(top, ast.stmt)
    unit = "\t" if any(x.startswith("\t") for x in file.lines) else "    "
    if named and not has_room:  # As in a lambda. The statements go into a function of their own.
        starts = {f"{x} = ": value for x, value in named.items()} | {"return ": printer.text()}
        local = stored_names([top]).intersection(_uses(ast.parse("\n".join(starts.values()))))
        own = [x.arg for x in expression.scope.args.args if x.arg in local]
        parameters = ", ".join(sorted(local.difference(own)) + own)
        text = f"{printer.fresh(f'_stable_{_purpose(expression)}')}({parameters})"
        printer.definitions[text] = comments + [_statement(*x, unit) for x in starts.items()]
        comments, named = [], {}
    if printer.definitions:
        edits.append(_definitions(file, top, printer.definitions, unit))
    above = [*comments, *(_statement(f"{x} = ", value, margin) for x, value in named.items())]
    if above:
        edits.append(Edit((line, 0), (line, 0), "".join(f"{margin}{x}\n" for x in above)))
    target = f"{file.text(node.target)} = " if isinstance(node, ast.AugAssign) else ""
    used = len(before + target + after.partition("#")[0].rstrip())
    # A line that was too long already is the user's own taste.
    used -= max(len(file.lines[first - 1]) - WIDTH, 0)
    # An expression that starts a later line of its statement is in brackets already.
    is_inside = first > statement.lineno and not (
        before.strip() or file.lines[first - 2].endswith("\\")
    )
    laid_out = wrapped(text, used, _margin(before), is_bracketed=is_inside)
    if is_bracketed and laid_out.startswith("(\n"):
        laid_out = laid_out[1:-1]
    edits.append(Edit((first, start), (last, end), target + laid_out))
    return [*edits, *_removals(expression, "\n".join([*named.values(), text]))]


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _statement(start: str, value: str, margin: str) -> str:
    return start + wrapped(value, len(margin + start), margin)


def _purpose(expression: Expression) -> str:
    """Return the name that the function around an expression goes by."""
    for node in expression.file.ancestors(expression.scope):
        names = assigned(node) if isinstance(node, ast.stmt) else {}
        if (
            name := getattr(node, "name", None)
            or getattr(node, "arg", None)
            or min(names, default="")
        ):
            return name.strip("_")
    return "formula"


def _definitions(
    file: SourceFile, top: ast.stmt, bodies: dict[str, list[str]], margin: str
) -> Edit:
    """Define functions above a statement of the top level, and above its comment."""
    line = first_line(top)
    while line > 1 and file.lines[line - 2].startswith("#"):
        line -= 1
    blank = len(list(takewhile(lambda x: not x.strip(), reversed(file.lines[: line - 1]))))
    gap = "\n" * (2 - blank) * (line > 1)
    texts = (f"\n{margin}".join([f"def {head}:", *body]) for head, body in bodies.items())
    return Edit((line, 0), (line, 0), gap + "".join(f"{text}\n\n\n" for text in texts))


def _uses(node: ast.AST) -> Counter[str]:
    changed = [x.target for x in ast.walk(node) if isinstance(x, ast.AugAssign)]
    names = (x for x in ast.walk(node) if isinstance(x, ast.Name))
    return Counter(x.id for x in names if isinstance(x.ctx, ast.Load) or x in changed)


def _removals(expression: Expression, new: str) -> Iterator[Edit]:
    file, statement = expression.file, expression.statement
    added = _uses(ast.parse(new))
    left = _uses(expression.scope) - _uses(expression.node) + added
    here = _uses(statement) - _uses(expression.node) + added
    shared = (x for x in ast.walk(expression.scope) if isinstance(x, ast.Global | ast.Nonlocal))
    left.update(name for x in shared for name in x.names)
    pending = {
        name: each
        for name, each in expression.temporaries.items()
        if all(_has_its_own_lines(file, x) for x in each)
    }
    dropped: dict[ast.stmt, set[str]] = {}

    def own_uses(name: str) -> Counter[str]:
        return sum((_uses(_value(x, name)) for x in pending[name]), Counter())

    def is_unused(name: str) -> bool:
        is_overwritten = (
            name in assigned(statement)
            and not here[name]
            and all(
                statement.lineno == (x.end_lineno or 0) + 1 and statement.col_offset == x.col_offset
                for x in pending[name]
            )
        )
        return is_overwritten or left[name] <= own_uses(name)[name]

    while name := next(filter(is_unused, pending), None):
        left -= own_uses(name)
        for each in pending.pop(name):
            dropped.setdefault(each, set()).add(name)
    for each, names in dropped.items():
        (first, start), (last, end) = file.span(each)
        indent, rest = file.lines[first - 1][:start], file.lines[last - 1][end:]
        if kept := {x: value for x, value in assigned(each).items() if x not in names}:
            text = f"{', '.join(kept)} = {', '.join(map(ast.unparse, kept.values()))}"
            comments = _comments(file.text(each))
            yield Edit(*file.span(each), "".join(f"{x}\n{indent}" for x in comments) + text)
        else:
            text = "".join(f"{indent}{x}\n" for x in _comments(file.text(each) + rest))
            is_spaced = isinstance(each, ast.FunctionDef) and not file.lines[last].strip()
            yield Edit((first_line(each), 0), (last + 1 + is_spaced, 0), text)


def _value(statement: ast.stmt, name: str) -> ast.AST:
    """Return the part of a statement that is there only to bind a name."""
    return assigned(statement)[name] if isinstance(statement, ast.Assign) else statement


def _has_its_own_lines(file: SourceFile, statement: ast.stmt) -> bool:
    (first, start), (last, end) = file.span(statement)
    rest = file.lines[last - 1][end:].strip()
    return not file.lines[first - 1][:start].strip() and rest[:1] in ("", "#")


def _comments(code: str) -> list[str]:
    tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
