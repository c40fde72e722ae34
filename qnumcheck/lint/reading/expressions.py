"""libcst expressions to terms."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from qnumcheck.lint.reading import cst
from qnumcheck.lint.reading.annotations import hints
from qnumcheck.lint.reading.builder import Builder
from qnumcheck.lint.reading.calls import WrittenCall, read_call
from qnumcheck.lint.reading.members import field_hints, member
from qnumcheck.lint.reading.namespaces import is_namespace
from qnumcheck.lint.reading.operations import operation
from qnumcheck.lint.reading.scopes import Function
from qnumcheck.lint.terms import Term

_OPERATORS = {
    "Add": "add",
    "Subtract": "sub",
    "Multiply": "mul",
    "Divide": "div",
    "FloorDivide": "floor_divide",
    "Modulo": "mod",
    "Power": "pow",
    "MatrixMultiply": "matmul",
    "BitAnd": "and",
    "BitOr": "or",
    "BitXor": "xor",
    "LeftShift": "shift",
    "RightShift": "shift",
    "And": "and",
    "Or": "or",
    "Minus": "neg",
    "Not": "not",
    "BitInvert": "not",
    "In": "member",
    "NotIn": "not_member",
    "Equal": "equal",
    "NotEqual": "not_equal",
    **dict.fromkeys(("LessThan", "GreaterThan"), "less"),
    **dict.fromkeys(("LessThanEqual", "GreaterThanEqual"), "less_equal"),
}
_PROPERTIES = {
    **{name: name for name in ("real", "imag")},
    **dict.fromkeys(("T", "mT"), "transpose"),
    **dict.fromkeys(("H", "mH"), "adjoint"),
}
# The fields of a comprehension that hold what it yields.
_YIELDED = ("elt", "key", "value")


def operator_name(operator: cst.CSTNode) -> str:
    return _OPERATORS.get(type(operator).__name__.removesuffix("Assign"), "other")


def dotted(node: cst.CSTNode) -> str:
    """Return ``a.b.c`` for a chain of names, or nothing for another expression."""
    if type(node) is cst.Attribute:
        owner = dotted(node.value)
        return owner and f"{owner}.{node.attr.value}"
    return node.value if type(node) is cst.Name else ""


class Expressions(Builder):
    """Reads the expressions of one scope."""

    def read(self, node: cst.BaseExpression) -> Term:
        # By the name of the class: testing against libcst's abstract classes in turn is slow.
        return _READERS.get(type(node).__name__, Expressions._other)(self, node)

    def hints(self, annotation: cst.BaseExpression) -> dict[str, Term]:
        """Return what an annotation says. Its own terms are not computed, so no rule sees them."""
        written, terms = annotation, self.scope.host.terms
        if isinstance(written, cst.SimpleString):
            with suppress(cst.ParserSyntaxError, cst.CSTValidationError):
                written = cst.parse_expression(written.raw_value[:200])
        before = len(terms)
        found = hints(self.read(written))
        del terms[before:]
        return {key: term.seen_at(annotation, self.place) for key, term in found.items()}

    def annotated(self, value: Term, annotation: cst.BaseExpression) -> Term:
        """Return a value with what is declared about it, if its origin tells nothing."""
        is_opaque = value.op in ("call", "attribute", "unknown") and not value.library
        if is_opaque and not value.source and (declared := self.hints(annotation)):
            value.keywords = {**declared, **value.keywords}
        return value

    def subscript(self, node: cst.Subscript) -> Term:
        indices = [
            self.read(item.slice.value)
            if isinstance(item.slice, cst.Index)
            else self._slice(cst.ensure_type(item.slice, cst.Slice))
            for item in node.slice
        ]
        return indices[0] if len(indices) == 1 else self.make("sequence", indices, node.lbracket)

    def define(self, node: cst.FunctionDef | cst.Lambda, name: str) -> Term:
        scope = self.scope
        moment = next(scope.module.clock)
        function = Function(scope.qualified(name), node, scope, moment, self.place.conditions)
        scope.functions.append(function)
        return Term("function", (), node, self.place, function=function)

    def assign(self, target: cst.BaseExpression, value: Term) -> None:
        if type(target) is cst.Tuple or type(target) is cst.List:
            self._unpack(target.elements, value)
        elif type(target) is cst.Subscript:
            buffer = self.read(target.value)
            stored = self.make("stored", (buffer, self.subscript(target), value), target)
            if buffer.op != "global" and (name := dotted(target.value)):
                stored.names = buffer.names
                self.scope.bind(name, stored)
        elif type(target) is cst.Attribute and (setting := self._target(target)).op == "global":
            self.make("assign", (setting, value), target)
        elif name := dotted(target):
            label = name.rpartition(".")[2]
            if value.source is None and not value.names:
                value.names = (label,)
            if "." in name:
                self.make("other", (value,), target)
            self.scope.bind(name, value.seen_at(value.node, value.place, label))

    def element(self, iterable: Term) -> Term:
        """Return what a loop over a value gives at each turn."""
        node = iterable.node
        if iterable.op == "call" and iterable.library == "python" and iterable.args:
            if iterable.text == "zip":
                return self.make("sequence", [self.element(arg) for arg in iterable.args], node)
            if iterable.text == "enumerate":
                counter = self.unknown(node, "index")
                return self.make("sequence", (counter, self.element(iterable.args[0])), node)
        return self.make("index", (iterable, self.unknown(node)), node)

    def _target(self, node: cst.Attribute) -> Term:
        """Return the owner of an attribute that is assigned, or the attribute of a module."""
        owner = self.read(node.value)
        if owner.op == "global":
            return self.imported(f"{owner.text}.{node.attr.value}", node)
        return self.make("other", (owner,), node)

    def _all(self, *nodes: cst.BaseExpression) -> list[Term]:
        return [self.read(node) for node in nodes]

    def _slice(self, node: cst.Slice) -> Term:
        given = {"lower": node.lower, "upper": node.upper, "step": node.step}
        return self.make("slice", (), node, {k: self.read(v) for k, v in given.items() if v})

    def _unpack(self, targets: Sequence[cst.BaseElement], value: Term) -> None:
        in_step = value.op == "sequence" and len(value.args) == len(targets)
        counted = True
        for index, target in enumerate(targets):
            counted = counted and not isinstance(target, cst.StarredElement)
            if not counted:
                item = self.make("other", (value,), target)
            elif in_step:
                item = value.args[index]
            else:
                item = self.make("index", (value, self.literal(index, target)), target.value)
            self.assign(target.value, item)

    def _other(self, node: cst.BaseExpression) -> Term:
        return self.make("other", self._all(*_expressions_in(node)), node)

    def _number(self, node: cst.Integer | cst.Float | cst.Imaginary) -> Term:
        return self.make("literal", (), node, text=node.value, number=_value_of(node))

    def _string(self, node: cst.SimpleString) -> Term:
        return Term("literal", (), node, self.place, text=node.raw_value[:200])

    def _binary(self, node: cst.BinaryOperation) -> Term:
        return self.make(operator_name(node.operator), self._all(node.left, node.right), node)

    def _unary(self, node: cst.UnaryOperation) -> Term:
        if isinstance(node.operator, cst.Plus):
            return self.read(node.expression).seen_at(node, self.place)
        return self.make(operator_name(node.operator), self._all(node.expression), node)

    def _boolean(self, node: cst.BooleanOperation) -> Term:
        op, first = operator_name(node.operator), self.read(node.left)
        with self.assuming(first, op == "and"):
            second = self.read(node.right)
        return self.make(op, (first, second), node)

    def _item(self, node: cst.Subscript) -> Term:
        return self.make("index", (self.read(node.value), self.subscript(node)), node)

    def _sequence(self, node: cst.Tuple | cst.List | cst.Set) -> Term:
        items = self._all(*(item.value for item in node.elements))
        starred = any(type(item) is cst.StarredElement for item in node.elements)
        return self.make("other" if starred else "sequence", items, node)

    def _lambda(self, node: cst.Lambda) -> Term:
        return self.define(node, f"lambda{len(self.scope.functions)}")

    def _named(self, node: cst.NamedExpr) -> Term:
        value = self.read(node.value)
        self.assign(node.target, value)
        return value.seen_at(node, self.place)

    def _name(self, node: cst.Name) -> Term:
        name = node.value
        if name in ("None", "True", "False"):
            return Term("literal", (), node, self.place, text=name)
        value = self.scope.lookup(name) or self.scope.module.unbound(name, node)
        return self._followed(value).seen_at(node, self.place, name)

    def _followed(self, value: Term) -> Term:
        """Return what an imported name stands for, if the project defines it."""
        if value.op != "global" or value.library:
            return value
        module = self.scope.module
        return module.importer.resolve(value.text, module.file) or value

    def _attribute(self, node: cst.Attribute) -> Term:
        name = node.attr.value
        if known := self.scope.variables.get(dotted(node)):
            return known.seen_at(node, self.place, name)
        owner = self.read(node.value)
        if owner.op == "global" and owner.number is None:
            term = self.imported(f"{owner.text}.{name}", node)
            term.names = () if term.library else (name,)
            followed = self._followed(term)
            return term if followed is term else followed.seen_at(node, self.place, name)
        if is_namespace(owner):
            if name in ("pi", "inf"):
                return self.imported(f"math.{name}", node)
            if operation(name):
                return self.make("attribute", (owner,), node, text=name, names=(name,))
        if found := member(owner, name, self.scope):
            found = found.seen_at(node, self.place, name)
            found.facts["receiver"] = owner
            return found
        if name in _PROPERTIES and owner.op not in ("class", "self"):
            return self.make(_PROPERTIES[name], (owner,), node)
        declared = field_hints(owner, name)
        return self.make("attribute", (owner,), node, declared, text=name, names=(name,))

    def _call(self, node: cst.Call) -> Term:
        callee = self.read(node.func)
        args, keywords = [], {}
        for argument in node.args:
            value = self.read(argument.value)
            if key := argument.keyword.value if argument.keyword else argument.star:
                keywords[key] = value
            elif "*" not in keywords:
                args.append(value)
        spread = keywords.get("**")
        if spread and (spread.op == "dictionary" or (spread.text == "dict" and not spread.args)):
            del keywords["**"]
            keywords.update(spread.keywords)
        term = read_call(self, WrittenCall(node, callee, args, keywords))
        if callee.op == "attribute" and callee.args[0] in term.args:
            self._drop_use(callee)
        if (changed := _changed_in_place(term)) and (name := dotted(changed.node)):
            self.scope.bind(name, term)
        module, receiver = self.scope.module, callee.facts.get("receiver")
        if callee.function and (result := module.inline(term, callee.function, receiver)):
            result = result.seen_at(node, self.place)
            result.helper_call = term
            return result
        return term

    def _drop_use(self, method: Term) -> None:
        """Forget that ``x.sum`` uses ``x``, now that the operation ``sum(x)`` does."""
        uses = method.args[0].uses
        if method in uses[-8:]:
            uses.remove(method)

    def _comparison(self, node: cst.Comparison) -> Term:
        left = self.read(node.left)
        result = None
        for link in node.comparisons:
            right = self.read(link.comparator)
            swapped = isinstance(link.operator, cst.GreaterThan | cst.GreaterThanEqual)
            operands = (right, left) if swapped else (left, right)
            test = self.make(operator_name(link.operator), operands, node)
            result = self.make("and", (result, test), node) if result else test
            left = right
        return result or left

    def _choice(self, node: cst.IfExp) -> Term:
        test = self.read(node.test)
        arms = []
        for arm, truth in ((node.body, True), (node.orelse, False)):
            with self.assuming(test, truth):
                arms.append(self.read(arm))
        return self.make("either", arms, node)

    def _comprehension(self, node: cst.BaseComp) -> Term:
        with self.scope.branch(), self.assuming():
            loop: cst.CompFor | None = node.for_in
            while loop:
                self.assign(loop.target, self.element(self.read(loop.iter)))
                for clause in loop.ifs:
                    self.assume(self.read(clause.test), True)
                loop = loop.inner_for_in
            results = self._all(*(getattr(node, part) for part in _YIELDED if hasattr(node, part)))
        return self.make("each" if len(results) == 1 else "other", results, node)

    def _dictionary(self, node: cst.Dict) -> Term:
        entries = {}
        for item in node.elements:
            key = self.read(item.key) if isinstance(item, cst.DictElement) else None
            entries[key.text if key and key.op == "literal" else "**"] = self.read(item.value)
        return self.make("dictionary", (), node, entries)


_READERS: dict[str, Callable[[Expressions, Any], Term]] = {
    "Name": Expressions._name,
    "Attribute": Expressions._attribute,
    "Call": Expressions._call,
    "SimpleString": Expressions._string,
    "BinaryOperation": Expressions._binary,
    "UnaryOperation": Expressions._unary,
    "BooleanOperation": Expressions._boolean,
    "Comparison": Expressions._comparison,
    "Subscript": Expressions._item,
    "IfExp": Expressions._choice,
    "Lambda": Expressions._lambda,
    "NamedExpr": Expressions._named,
    "Dict": Expressions._dictionary,
    **dict.fromkeys(("Integer", "Float", "Imaginary"), Expressions._number),
    **dict.fromkeys(("Tuple", "List", "Set"), Expressions._sequence),
    **dict.fromkeys(
        ("GeneratorExp", "ListComp", "SetComp", "DictComp"), Expressions._comprehension
    ),
}


def _expressions_in(node: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    """Yield the outermost expressions below a node."""
    for child in node.children:
        if isinstance(child, cst.BaseExpression):
            yield child
        else:
            yield from _expressions_in(child)


def _changed_in_place(term: Term) -> Term | None:
    if term.op != "call" and term.args and term.callee and term.callee.text.endswith("_"):
        return term.args[0] if term.callee.op == "attribute" else None
    return term.option("out")


def _value_of(node: cst.Integer | cst.Float | cst.Imaginary) -> complex | None:
    """Return the value of a literal, unless it is too large to compute with."""
    if len(node.value) > 300:
        return None
    kind = float if type(node) is cst.Float else complex
    number = int(node.value, 0) if type(node) is cst.Integer else kind(node.value)
    return number if abs(number) < (math.inf if kind is float else 1e300) else None
