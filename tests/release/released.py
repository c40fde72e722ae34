"""What the release 857e49a promised. A later release may add to it, and may take nothing away.

``recorded/`` was written by running these tests on that release's code, with
``QNUMCHECK_RECORD_RELEASE=1``. A file that is there is never written again. The atlas's JSON
is held to its recording in ``tests/atlas``, so that the suite makes only one whole atlas.
"""

import os
from pathlib import Path

import pytest

RECORDED = Path(__file__).parent / "recorded"


@pytest.fixture(scope="session")
def recorded():
    """Return the lines of a recording. ``observed`` is what to write if one is being made."""

    def read(name, observed):
        file = RECORDED / f"{name}.txt"
        if os.environ.get("QNUMCHECK_RECORD_RELEASE") and not file.exists():
            file.write_text("".join(f"{line}\n" for line in sorted(set(observed))), "utf-8")
        lines = file.read_text("utf-8").splitlines()
        assert lines
        return lines

    return read


@pytest.fixture(scope="session")
def assert_kept(recorded):
    """Assert that every fact of a recording is among those observed."""

    def check(name, observed):
        observed = set(observed)
        lost = [fact for fact in recorded(name, observed) if fact not in observed]
        assert not lost, "the release had:\n" + "\n".join(lost)

    return check


@pytest.fixture(scope="session")
def assert_keys_kept(recorded):
    """Assert that JSON documents still have every key, and no key a type that it did not have.

    A key that may be ``null`` is one that was so in a recorded document.
    """

    def types(value, path):
        names = {bool: "boolean", int: "integer", float: "number", str: "string"}
        names |= {dict: "object", list: "array", type(None): "null"}
        yield path, names[type(value)]
        if isinstance(value, dict):
            for key, item in value.items():
                yield from types(item, f"{path}.{key}")
        elif isinstance(value, list):
            for item in value:
                yield from types(item, f"{path}[]")

    def check(name, *documents):
        now = {pair for document in documents for pair in types(document, "$")}
        lines = recorded(f"json-{name}", (f"{path} {kind}" for path, kind in now))
        then = {tuple(line.rsplit(" ", 1)) for line in lines}
        then_paths = {path for path, _ in then}
        assert not then_paths - {path for path, _ in now}
        allowed = then | {(path, "integer") for path, kind in then if kind == "number"}
        assert not {(path, kind) for path, kind in now - allowed if path in then_paths}
        filled = {path for path, kind in now if kind != "null"}
        assert not {path for path, kind in then if kind != "null"} - filled

    return check
