import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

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
    pyplot.switch_backend("agg")
    names = {}
    for block in (ROOT / page).read_text().split("```python\n")[1:]:
        exec(block.partition("```")[0], names)
    pyplot.close("all")


@pytest.mark.parametrize("build", [build for build in AVAILABLE_BUILDS if build != BUILD])
def test_the_other_builds_solve_too(build):
    result = run(
        "-m",
        "pytest",
        "-qx",
        "tests/linear/test_elastic_net.py",
        "tests/linear/test_shared_options.py",
        "tests/linear/test_logistic_cv.py",
        "tests/nn/test_functions.py",
        FASTREG_BUILD=build,
    )
    assert result.returncode == 0, result.stdout


def test_an_unknown_build_is_refused():
    assert "FASTREG_BUILD is 'v9'" in run("-c", "import fastreg", FASTREG_BUILD="v9").stderr


def test_a_plain_fit_imports_nothing_slow():
    script = "import sys, fastreg; fastreg.Lasso().fit([[0], [1]], [0, 1]); print(*sys.modules)"
    loaded = set(run("-c", script).stdout.split())
    assert "fastreg" in loaded
    assert not loaded & {"dask", "matplotlib", "scipy.optimize", "scipy.stats", "sklearn.metrics", "tqdm"}


def test_show_config(capsys):
    fastreg.show_config()
    assert f"kernel build: {BUILD}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("demo", r"bmi.*age.*scikit-learn.*trace.png.*choice.png"),
        ("select_features", r"bmi.*R2 on new patients: 0\.[3-6]"),
        ("classify_text", r"accuracy on new paragraphs: [6-9]\d%.*cluster: .*cluster"),
        ("regularize_network", r"none +100.0% +9\d.*shifts"),
        ("stream_a_file", r"in memory: \de-1\d.*alpha 30: bmi"),
    ],
)
def test_examples(script, expected):
    result = run(f"examples/{script}.py", MPLBACKEND="agg")
    assert re.search(expected, result.stdout, re.DOTALL), result.stdout + result.stderr
