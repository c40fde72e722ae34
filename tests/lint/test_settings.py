import codecs

import pytest

BOTH = "import numpy as np\na = 1 - np.cos(x)\nb = np.arctan(y / x)\n"


@pytest.mark.parametrize(
    ("table", "words", "codes"),
    [
        ("", [], "605"),
        ("", ["--select", "ALL"], "605 705"),
        ("", ["--select", "QNC7"], "705"),
        ("", ["--select", "arctan-quotient,qnc605"], "605 705"),
        ("", ["--extend-select", "QNC705"], "605 705"),
        ("", ["--ignore", "QNC6"], ""),
        ("", ["--select", "QNC605", "--ignore", "ALL"], "605"),
        ('select = ["ALL"]\nignore = ["one-minus-cos"]', [], "705"),
        ('ignore = ["QNC605"]', ["--select", "QNC605"], "605"),
        ('extend-select = ["QNC705"]', ["--ignore", "QNC605"], "705"),
        ('per-file-ignores = { "src/*.py" = ["QNC605"] }', ["--select", "ALL"], "705"),
        ('per-file-ignores = { "other.py" = ["ALL"] }', [], "605"),
        ('per-file-ignores = { "!src/**.py" = ["ALL"] }', [], "605"),
        ('per-file-ignores = { "!tests/*" = ["ALL"] }', [], ""),
        ('per-file-ignores = { "!*/{a,b}.py" = ["ALL"] }', [], "605"),
        ('per-file-ignores = { "**/{docs,s{rc,ub}}/*" = ["ALL"] }', [], ""),
        ('per-file-ignores = { "{docs,tests}/*" = ["ALL"] }', [], "605"),
        ('exclude = ["*.{py,ipynb}"]', [], ""),
        ('exclude = ["{src}/*"]', [], ""),
        ('exclude = ["*.py", "!a.py"]', [], "605"),
        ('exclude = ["src"]', [], ""),
        ("exclude = ['.\\src\\a.py']", [], ""),
        ('exclude = ["src"]', ["src/a.py"], "605"),
        ('exclude = ["src"]', ["src/a.py", "--force-exclude"], ""),
    ],
)
def test_rules_and_files_are_chosen_by_settings_and_then_options(project, table, words, codes):
    project.write("pyproject.toml", f"[tool.qnumcheck]\n{table}\n")
    project.write("src/a.py", BOTH)
    assert [found[-3:] for found in project.found(*words)] == codes.split()


@pytest.mark.parametrize(
    ("table", "words", "message"),
    [
        ("selct = []", [], "Did you mean 'select'?"),
        ("per_file_ignores = {}", [], "Did you mean 'per-file-ignores'?"),
        ('ignore = ["QNC999"]', [], "there is no rule 'QNC999'"),
        ('ignore = "QNC605"', [], "must be a list of strings"),
        ('per-file-ignores = { "x.py" = ["one-minus-coz"] }', [], "Did you mean 'one-minus-cos'?"),
        (f'exclude = ["{"{a,b}" * 30}"]', [], "more than 1000 choices"),
        ("version = 2", [], "this release reads 1"),
        ("select = [", [], "pyproject.toml: not valid TOML"),
        ("", ["--select", "QNC3033"], "Did you mean 'QNC303'?"),
        ("", ["scr"], "Did you mean 'src'?"),
    ],
)
def test_a_mistake_is_an_error_that_suggests_the_nearest_name(project, table, words, message):
    project.write("pyproject.toml", f"[tool.qnumcheck]\n{table}\n")
    project.write("src/a.py", BOTH)
    result = project.lint(*words)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_are_read_as_windows_saves_them(project, encoding):
    project.write(
        "pyproject.toml", '# é\r\n[tool.qnumcheck]\r\n\tselect = ["QNC7"]\r\n'.encode(encoding)
    )
    project.write("a.py", BOTH)
    assert project.found() == ["a.py:3 QNC705"]


def test_each_file_takes_the_nearest_settings(project):
    project.write("pyproject.toml", '[tool.qnumcheck]\nselect = ["QNC7"]')
    project.write("inner/pyproject.toml", '[tool.qnumcheck]\nselect = ["QNC6"]')
    project.write("plain/pyproject.toml", "[project]")
    for folder in ("inner", "plain"):
        project.write(f"{folder}/a.py", BOTH)
    assert project.found() == ["inner/a.py:2 QNC605", "plain/a.py:3 QNC705"]


def test_what_git_ignores_and_environments_are_skipped_unless_named(project):
    project.write(".gitignore", codecs.BOM_UTF8 + b"build/\r\n*_pb.py\r\n\\\r\n")
    project.write("src/.gitignore", "!kept_pb.py\n")
    project.write("env/pyvenv.cfg", "")
    for name in ("build/a.py", "env/a.py", ".tox/a.py", "src/a_pb.py", "src/kept_pb.py"):
        project.write(name, project.RISKY)
    assert project.found() == project.found("src") == ["src/kept_pb.py:2 QNC605"]
    assert project.found("build") == ["build/a.py:2 QNC605"]


def test_links_give_neither_a_loop_nor_a_second_finding(project):
    file = project.write("src/a.py", project.RISKY)
    (file.parent / "up").symlink_to("..")
    (file.parent / "self.py").symlink_to("self.py")
    (file.parent / "b.py").symlink_to("a.py")
    assert project.found(".", "src/a.py") == ["src/a.py:2 QNC605"]


@pytest.mark.parametrize(
    ("line", "is_flagged"),
    [
        ("y = 1 - np.cos(x)  # noqa", False),
        ("y = 1 - np.cos(x)  # type: ignore # NOQA:E501,QNC605 since x is large", False),
        ("y = 1 - np.cos(x)  # noqa: one-minus-cos", False),
        ("y = 1 - np.cos(\n    x\n)  # noqa: QNC605", False),
        ("def f(x):\n    return 1 - np.cos(x)  # noqa: QNC605", False),
        ("# qnumcheck: noqa: QNC605\ndef f(x):\n    return 1 - np.cos(x)", False),
        ("# qnumcheck: noqa: QNC601\ny = 1 - np.cos(x)", True),
        ("y = 1 - np.cos(x)  # noqa: E501", True),
        ("y = 1 - np.cos(x)  # noqa: E501 but not QNC605", True),
        ("y = 1 - np.cos(x)  # noqa: E501QNC605", False),
        ("y = 1 - np.cos(x)  # noqa:", True),
        ("y = 1 - np.cos(x)  # noqa-free since May", True),
        ("y = 1 - np.cos(x)  # noqa: QNC605x", True),
        ("y = 1 - np.cos(x) + \\\n  2  # noqa: QNC605", False),
        ("y = 1 - np.cos(x), '''\n'''  # noqa: QNC605", False),
        ("y = [1 - np.cos(x),\n  2]  # noqa: QNC605", True),
        ("def f(x):\n    # qnumcheck: noqa\n    return 1 - np.cos(x)", False),
        ("y = 1 - np.cos(x)\nz = 0  # qnumcheck: noqa", True),
        ("# ruff: noqa: E501, QNC605\ny = 1 - np.cos(x)", False),
        ("## ruff: noqa: QNC605\ny = 1 - np.cos(x)", False),
        ("y = 1 - np.cos(x)  # noqa: E501 well-known QNC605", True),
        ("y = 1 - np.cos(x)  # noqa: QNC605-like", True),
        ("# ruff: noqa\ny = 1 - np.cos(x)", True),
        ("y = 1 - np.cos(x), '# noqa'", True),
        ("# noqa\ny = 1 - np.cos(x)", True),
    ],
)
def test_noqa_silences_the_rules_that_it_names(project, line, is_flagged):
    project.write("a.py", f"import numpy as np\n{line}\n")
    assert bool(project.found()) == is_flagged


def test_stars_cross_folders_in_the_forms_that_are_ruffs(project):
    project.write("src/deep/a.py", project.RISKY)
    for key, is_flagged in {"src/**.py": False, "!src/*.py": True, "src/*.py": True}.items():
        project.write("pyproject.toml", f'[tool.qnumcheck.per-file-ignores]\n"{key}" = ["ALL"]')
        assert bool(project.found()) == is_flagged, key
