import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("pre_commit")


def test_the_real_pre_commit_runs_the_hook(project, root, tmp_path):
    """The hook is read from its own file, but runs this installation: a fresh one takes minutes."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
    environment["PRE_COMMIT_HOME"] = str(tmp_path / "home")
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*words, folder=project.folder):
        return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)

    hooks = tmp_path / "hooks"
    hooks.mkdir()
    (hooks / ".pre-commit-hooks.yaml").write_bytes((root / ".pre-commit-hooks.yaml").read_bytes())
    identity = (
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    )
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "hooks"], ["tag", "v1"]):
        assert run("git", *words, folder=hooks).returncode == 0

    repository = f"repo: '{hooks}', rev: v1, hooks: [{{id: qnumcheck, language: system}}]"
    project.write(".pre-commit-config.yaml", f"repos: [{{{repository}}}]")
    project.write("pyproject.toml", '[tool.qnumcheck]\nexclude = ["vendor"]')
    project.write("start.py", "import jax\njax.config.update('jax_enable_x64', True)\n")
    project.write("sim.py", "import jax.numpy as jnp\nx = jnp.zeros(2, 'float64')\n")
    project.write("vendor/old.py", project.RISKY)
    project.notebook("study.ipynb", project.RISKY)
    run("git", "init")
    run("git", "add", ".")

    pre_commit = (sys.executable, "-m", "pre_commit", "run")
    failed = run(*pre_commit)
    assert failed.returncode == 1
    assert "study.ipynb:cell 1:2:5: QNC605" in failed.stdout
    assert "1 finding in 3 files" in failed.stdout
    assert run(*pre_commit, "--files", "sim.py", "vendor/old.py").returncode == 0
