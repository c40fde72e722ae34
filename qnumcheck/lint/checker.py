"""Running the rules over one file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qnumcheck.lint.findings import Finding
from qnumcheck.lint.noqa import Directives
from qnumcheck.lint.reading.module import Module, ProjectFacts
from qnumcheck.lint.reading.outline import unscreened
from qnumcheck.lint.reading.parsing import guarded, screen
from qnumcheck.lint.reading.scopes import Scope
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


def check(
    source: Source,
    rules: Sequence[Rule],
    project: ProjectFacts,
    package: str = "",
    *,
    screened: bool = True,
) -> list[Finding]:
    """Return a file's findings in order, or raise ``InputError``. The screen only saves time."""

    def analysis() -> list[Finding]:
        needs = [()]  # A need of no words is always met.
        outline = screen(source, needs, project.orders) if screened else unscreened(source.code)
        if outline is None:
            return []
        module = Module(source.code, outline, package, project)
        matches = [match for scope in module.scopes(needs) for match in _matches(scope, rules)]
        noqa = Directives(source.code)
        found = (_finding(source, m) for m in _winners(matches) if not _is_silenced(m, noqa))
        return sorted(found, key=lambda f: (f.cell or 0, f.line, f.column, f.code))

    return guarded(source, analysis)


def _matches(scope: Scope, rules: Sequence[Rule]) -> Iterator[_Match]:
    by_op = defaultdict(list)
    for term in scope.terms:
        by_op[term.op].append(term)
    for rule in rules:
        if not by_op.keys().isdisjoint(rule.on):
            terms = (term for op in rule.on for term in by_op.get(op, ()))
            yield from (_Match(rule, hit, term) for term in terms for hit in rule.check(term))


def _winners(matches: list[_Match]) -> Iterator[_Match]:
    """Keep one match for each rule and place, less those that another rule's match covers."""
    beaten: set[tuple[str, object]] = set()
    for rule, hit, anchor in matches:
        if rule.beats:
            for part in (*_expression(hit.term), *hit.covers, anchor):
                beaten.update((code, part.origin.node) for code in rule.beats)
    kept: dict[tuple[str, Position], _Match] = {}
    # A helper is also read at each of its calls. Its own reading comes first.
    for match in sorted(matches, key=lambda match: match.term.scope.caller is not None):
        code = match.rule.code
        if (code, match.term.node) not in beaten and (code, match.anchor.node) not in beaten:
            kept.setdefault((code, _span(match.term)[0]), match)
    yield from kept.values()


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
        fix_is_safe=bool(fix) and rule.fix == "safe",
        in_json=source.in_json(*_span(match.term)),
    )
