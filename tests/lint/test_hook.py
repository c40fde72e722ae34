import os
import re
import subprocess
import sys
import tomllib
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

    hook = "{id: qnumcheck, language: system, additional_dependencies: []}"
    repository = f"repo: '{hooks}', rev: v1, hooks: [{hook}]"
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


ONLY_LISTED = """
import sys
from importlib.machinery import PathFinder

class Refuse:
    def find_spec(name, path=None, target=None):
        spec = None if path else PathFinder.find_spec(name)
        if spec and "-packages" in str(spec.origin) and name not in {listed}:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Refuse)
from qnumcheck.cli import main
sys.exit(main(["lint", "--fix", "--format", "text"]))
"""


def test_the_linter_runs_on_the_packages_that_the_hook_installs(project, root):
    listed = re.findall(r"^    - (\w.*)", (root / ".pre-commit-hooks.yaml").read_text(), re.M)
    declared = tomllib.loads((root / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(listed) <= set(declared)
    names = ["qnumcheck", *(re.split("[<>=]", line)[0].replace("-", "_") for line in listed)]
    project.write("a.py", project.RISKY + "é = np.arccos(np.dot(a, b))\n")
    project.notebook("b.ipynb", project.RISKY)
    words = [sys.executable, "-c", ONLY_LISTED.format(listed=names)]
    result = subprocess.run(words, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "Made 2 fixes.\n")
