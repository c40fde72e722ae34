"""What a helper returns that is too long to be read in the place of its call."""

from qnumcheck.lint.terms import Term, parts


def results(term: Term) -> list[Term]:
    """Return what a call of one of the project's functions can give, with unknown arguments."""
    position = None
    if term.op == "index" and type(term.args[1].number) is int:
        term, position = term.args[0], term.args[1].number
    function = term.callee.function if term.op == "call" and term.callee else None
    host = term.scope.host
    # An imported module's terms are shared, so what they lead to could not be noted for each user.
    if not function or term.origin.scope.host.module.is_imported:
        return []
    if not host.module.is_plain(function):
        return []
    returned = host.module.read(function).returns
    if position is not None:
        if not all(each.op == "sequence" and 0 <= position < len(each.args) for each in returned):
            return []
        returned = [each.args[position] for each in returned]
    return [] if any(map(_has_local_call, returned)) else returned


def _has_local_call(result: Term) -> bool:
    """Recognise a result that could lead back to the call which is asked about."""
    if result.scope.host.module.is_imported:
        return False
    inlined = {part.helper_call for part in parts(result)}
    calls = (part for part in parts(result) if part.op == "call" and part not in inlined)
    return any(call.callee and call.callee.function for call in calls)
