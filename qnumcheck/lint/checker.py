"""Running the rules over one file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from qnumcheck.lint.findings import Finding
from qnumcheck.lint.noqa import Directives
from qnumcheck.lint.reading.module import Module
from qnumcheck.lint.reading.scopes import ImportedPosition, Scope
from qnumcheck.lint.reading.sources import Position, Source
from qnumcheck.lint.rule import Hit, Rule
from qnumcheck.lint.terms import Term, parts

# How much of a long line is shown on each side of a finding's start.
_CONTEXT = 100


class _Match(NamedTuple):
    rule: Rule
    hit: Hit
    anchor: Term

    @property
    def term(self) -> Term:
        return self.hit.term.origin


def check(module: Module, scopes: Sequence[Scope], rules: Sequence[Rule]) -> list[Finding]:
    """Return the findings in the scopes of a file, in order."""
    by_op = defaultdict(list)
    for rule in rules:
        for op in rule.on:
            by_op[op].append(rule)
    matches = [
        _Match(rule, hit, term)
        for scope in scopes
        for term in scope.terms
        for rule in by_op[term.op]
        for hit in rule.check(term)
    ]
    noqa = Directives(module.text)
    kept: dict[tuple[str, Position], _Match] = {}
    for match in filter(None, map(_in_own_file, _winners(matches))):
        kept.setdefault((match.rule.code, _span(match.term)[0]), match)
    found = (_finding(module.source, m) for m in kept.values() if not _is_silenced(m, noqa))
    return sorted(found, key=lambda f: (f.cell or 0, f.line, f.column, f.code))


def _in_own_file(match: _Match) -> _Match | None:
    """Move a match in a wrapper or imported helper to its call, unless the helper has it too."""
    scope = match.term.scope
    is_wrapper = match.term in scope.returns and _takes_only_arguments(match.term)
    if is_wrapper and scope.call and scope.function and not scope.module.is_imported:
        is_its_own = _holds(scope.module.read(scope.function), match)
        return None if is_its_own else match._replace(hit=Hit(scope.call))
    if not scope.module.is_imported:
        return match
    term = match.term if match.term.scope.caller else match.anchor
    while term.scope.module.is_imported:
        scope = term.scope
        if not _is_formula_of(scope, term):
            return None
        if not (scope.call and scope.function) or _holds(scope.module.read(scope.function), match):
            return None
        term = scope.call
    return match._replace(hit=replace(match.hit, term=term, fix=None))


def _is_formula_of(helper: Scope, term: Term) -> bool:
    """Tell a step of the result from one in a branch or a loop, which a call may never reach."""

    def is_straight(part: Term) -> bool:
        return part.op not in ("either", "carried")

    steps = (part for result in helper.returns for part in parts(result, is_straight))
    return any(step.origin is term.origin for step in steps)


def _takes_only_arguments(term: Term) -> bool:
    return all(arg.origin.scope is not term.scope for arg in term.args)


def _holds(scope: Scope, match: _Match) -> bool:
    scope.module.importer.reads.words.add(scope.module.file.key)  # A rule may read any of it.
    terms = (term for term in scope.terms if term.node is match.anchor.node)
    return any(any(match.rule.check(term)) for term in terms if term.op in match.rule.on)


def _winners(matches: list[_Match]) -> Iterator[_Match]:
    """Yield the matches, less those that another rule's match covers."""
    beaten: set[tuple[str, object]] = set()
    for rule, hit, anchor in matches:
        if rule.beats:
            for part in (*_expression(hit.term), *hit.covers, anchor):
                beaten.update((code, part.origin.node) for code in rule.beats)
    # A helper is also read at each of its calls. Its own reading comes first.
    for match in sorted(matches, key=lambda match: match.term.scope.caller is not None):
        code = match.rule.code
        if (code, match.term.node) not in beaten and (code, match.anchor.node) not in beaten:
            yield match


def _expression(term: Term) -> Iterator[Term]:
    """Yield the operations that are written inside a term's own expression."""
    return (part for part in parts(term.origin, lambda p: not p.source) if not part.source)


def _span(term: Term) -> tuple[Position, Position]:
    return term.scope.syntax.span(term.node)


def _is_silenced(match: _Match, noqa: Directives) -> bool:
    (first, _), (last, _) = _span(match.term)
    return noqa.silence(match.rule, first, last)


def _finding(source: Source, match: _Match) -> Finding:
    rule, scope = match.rule, match.term.scope
    (first, start), (last, end) = _span(match.term)
    line = scope.module.lines[first - 1]
    stop = min(end if first == last else len(line), start + _CONTEXT)
    cell, shown_first = source.locate(first)
    # What suits one call of a helper may not suit the others.
    fix = None if scope.caller else match.hit.fix
    if any(isinstance(at, ImportedPosition) for edit in fix or () for at in edit[:2]):
        fix = None
    return Finding(
        code=rule.code,
        rule=rule.name,
        path=source.name,
        line=shown_first,
        column=start + 1,
        end_line=shown_first + last - first,
        end_column=end + 1,
        message=rule.hazard.message,
        cell=cell,
        excerpt=(line[max(0, start - _CONTEXT) : start], line[start:stop], line[stop:][:_CONTEXT]),
        expression=re.sub(r"#.*|\s+|,(?=\s*[)\]])", "", scope.text_of(match.term.node))[:200],
        function=scope.name,
        fix=fix or (),
        fix_is_safe=bool(fix) and rule.fix == "safe" and match.hit.is_safe,
        in_json=source.in_json(*_span(match.term)),
    )
