import textwrap

import pytest

from qnumcheck.core.loading import load_function


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Saves some code as model.py in the working folder, and returns its function ``f``."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def write(code, head="import jax\nimport jax.numpy as jnp\n\n\n", newline="\n"):
        text = head + textwrap.dedent(code).lstrip("\n")
        (tmp_path / "model.py").write_text(text, "utf-8", newline=newline)
        return load_function("model.py:f")

    return write
