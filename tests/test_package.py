import doctest
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fastreg
from fastreg._kernels import AVAILABLE_BUILDS, BUILD

ROOT = Path(__file__).parents[1]
PUBLIC = {name: getattr(fastreg, name) for name in fastreg.__all__}


def run(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_examples(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(PUBLIC[name], name):
        runner.run(example)
    assert PUBLIC[name].__doc__
    assert runner.failures == 0


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md")))])
def test_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in (ROOT / page).read_text().split("```python\n")[1:]:
        exec(block.partition("```")[0], names)


@pytest.mark.parametrize("build", [build for build in AVAILABLE_BUILDS if build != BUILD])
def test_the_other_builds_solve_too(build):
    result = run(
        "-m",
        "pytest",
        "-qx",
        "tests/linear/test_elastic_net.py",
        "tests/linear/test_shared_options.py",
        FASTREG_BUILD=build,
    )
    assert result.returncode == 0, result.stdout


def test_an_unknown_build_is_refused():
    assert "FASTREG_BUILD is 'v9'" in run("-c", "import fastreg", FASTREG_BUILD="v9").stderr


def test_show_config(capsys):
    fastreg.show_config()
    assert f"kernel build: {BUILD}" in capsys.readouterr().out


def test_demo():
    result = run("examples/demo.py")
    assert result.stdout.index("bmi") < result.stdout.index("age") < result.stdout.index("scikit-learn"), result.stderr
