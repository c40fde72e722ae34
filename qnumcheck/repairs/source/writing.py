"""A new formula as edits that read like the code around them."""

import ast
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
from qnumcheck.repairs.source.temporaries import comments_in, reads, removals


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
    comments += comments_in(file.text(node))
    named, edits = dict(printer.assignments()), []
    is_bracketed = before.endswith("(") and after.startswith(")")
    text = printer.text(needed=0 if is_bracketed else _binding_needed(file.parents[node], node))
    top = file.ancestors(node)[-2]
    assert isinstance(top, ast.stmt)
    unit = "\t" if any(x.startswith("\t") for x in file.lines) else "    "
    if named and not has_room:  # As in a lambda. The statements go into a function of their own.
        starts = {f"{x} = ": value for x, value in named.items()} | {"return ": printer.text()}
        local = stored_names([top]).intersection(reads(ast.parse("\n".join(starts.values()))))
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
    return [*edits, *removals(expression, "\n".join([*named.values(), text]))]


def _binding_needed(parent: ast.AST, node: ast.AST) -> int:
    if isinstance(parent, ast.BinOp | ast.UnaryOp) or (
        isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node
    ):
        return TIGHTEST
    return int(isinstance(parent, ast.Compare | ast.IfExp | ast.BoolOp | ast.comprehension))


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
