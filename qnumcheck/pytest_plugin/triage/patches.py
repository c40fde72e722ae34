"""The patch for the lines that triage names. It is shown only after a rerun of its own source."""

from collections.abc import Iterator, Mapping

from qnumcheck.core.wording import counted
from qnumcheck.pytest_plugin.triage.reruns import Line, Reruns, Switches


def patch_report(needed: Mapping[str, frozenset[Line]], rerun: Reruns) -> Iterator[str]:
    """Write and try a patch, given the lines that each test needs changed."""
    lines = frozenset[Line]().union(*needed.values())
    if not (wanted := sorted(line for line in lines if line.cause == "products")):
        return
    from qnumcheck.repairs.source.patch import Patch
    from qnumcheck.repairs.source.products import products_at, raised

    products = {line: found for line in wanted if (found := products_at(Patch(), *line[:2]))}
    if products:
        patch = raised(Patch(), (x for found in products.values() for x in found))
        sources = tuple((str(x.path), x.before, x.after) for x in patch.changes)
        rest = lines.difference(products)
        tests = (test for test, own in needed.items() if own & products.keys())
        results = rerun(dict.fromkeys(tests, Switches(lines=rest, sources=sources)))
        if passed := sum(not result.failure for result in results.values()):
            also = ", and the other lines changed as above" * bool(rest)
            share = f"{passed} of the {counted(len(results), 'test')}"
            yield f"With this patch{also}, {share} that it is for passed in a rerun:"
            yield from patch.diff.split("\n")
        else:
            yield "No patch: one was written for these lines, but no test passed with it."
    if left := len(wanted) - len(products):
        yield f"No patch for {counted(left, 'line')}: the products are made inside a library."
