"""Which names some code uses and binds, and which of the user's functions a call means."""

import ast
import sys
from collections.abc import Iterable

from qnumcheck.repairs.source.patch import Patch, SourceFile


def names_in(node: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)}


def taken_names(tree: ast.AST) -> set[str]:
    """Return every name that some code uses or defines."""
    fields = ("id", "arg", "name", "asname")
    return {getattr(node, field, None) or "" for node in ast.walk(tree) for field in fields}


def stored_names(statements: Iterable[ast.AST]) -> set[str]:
    """Return the names that statements bind, or whose objects they may change."""
    found = set()
    for node in (x for statement in statements for x in ast.walk(statement)):
        if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            found |= names_in(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            found |= names_in(node.value.func)
        elif isinstance(node, ast.arg):
            found.add(node.arg)
        elif isinstance(node, ast.If):
            found |= _handed_over(node)
    return found


def _handed_over(branch: ast.If) -> set[str]:
    """A call such as ``np.fill_diagonal(x, 0)`` changes an array, where no trial may come."""
    calls = (x.value for x in ast.walk(branch) if isinstance(x, ast.Expr))
    return {
        each.id
        for call in calls
        if isinstance(call, ast.Call) and ast.unparse(call.func) != "print"
        for each in (*call.args, *(x.value for x in call.keywords))
        if isinstance(each, ast.Name)
    }


def assigned(statement: ast.stmt) -> dict[str, ast.expr]:
    """Return the value of each name, if a statement does no more than assign to names."""
    pairs: list[tuple[ast.expr, ast.expr]] = []
    match statement:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs += zip(targets, values, strict=True)
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            pairs.append((target, value))
        case ast.AugAssign(target, op, value):
            pairs.append((target, ast.BinOp(target, op, value)))
    found = {target.id: value for target, value in pairs if isinstance(target, ast.Name)}
    return found if len(found) == len(pairs) else {}


def function_called(
    file: SourceFile, callee: ast.expr, within: ast.AST
) -> tuple[ast.FunctionDef, bool] | None:
    """Return the function that is called from ``within``, and whether another file defines it."""
    around = file.ancestors(within)
    name = getattr(callee, "attr", None) or getattr(callee, "id", "")
    if ast.unparse(callee) == f"self.{name}":
        # A method that is defined twice may be overridden.
        methods = [x for x in ast.walk(file.tree) if getattr(x, "name", None) == name]
        classes = [x for x in around if isinstance(x, ast.ClassDef)]
        holders = classes[:1] if len(methods) == 1 else []
    elif names_in(callee) & stored_names(x for x in around if isinstance(x, ast.FunctionDef)):
        return None
    else:
        is_plain = isinstance(callee, ast.Name)
        holders = [x for x in around if is_plain and isinstance(x, ast.FunctionDef | ast.Module)]  # type: ignore[misc]
    if own := next(filter(None, (_defined(x.body, name) for x in holders)), None):
        return own, False
    module, _, name = file.imported(ast.unparse(callee)).rpartition(".")
    other = Patch().file(getattr(sys.modules.get(module), "__file__", None) or "")
    found = other and _defined(other.tree.body, name)
    return (found, True) if found else None


def _defined(body: list[ast.stmt], name: str) -> ast.FunctionDef | None:
    found = [x for x in body if getattr(x, "name", None) == name]
    return found[-1] if found and isinstance(found[-1], ast.FunctionDef) else None
