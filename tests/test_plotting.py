import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from catalogue import SOLVERS, each
from fastreg import (
    EarlyStopping,
    ElasticNetCV,
    Lasso,
    LassoCV,
    MLPRegressor,
    Ridge,
    RidgeCV,
    RidgeGD,
    regularization_path,
)
from problems import basic, correlated


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@each(SOLVERS)
def test_trace(model, ax):
    X, y = correlated(80, 25)
    names = ["$a_b$", "_id", r"$\broken{$", *(f"column {k}" for k in range(22))]
    path = regularization_path(model, pd.DataFrame(X * 1e3, columns=names), y + 9 * X[:, :3].sum(axis=1))
    assert path.plot(ax) is ax
    ax.figure.draw_without_rendering()
    assert len(ax.texts) == 10
    assert set(names[:3]) <= {text.get_text() for text in ax.texts}
    assert not any(text.get_parse_math() for text in ax.texts)
    for first, second in itertools.combinations(ax.texts, 2):
        assert (
            not type(first).__base__.get_window_extent(first).overlaps(type(first).__base__.get_window_extent(second))
        )
    leading = np.abs(standardized := path.coefs * 1e3 * X.std(axis=0)).sum(axis=0).argmax()
    assert_allclose(ax.lines[1].get_xydata(), np.column_stack([path.alphas, standardized[:, leading]]))
    counts = [label.get_text() for label in ax.child_axes[0].get_xticklabels()]
    assert {str(path.n_nonzero[0]), str(path.n_nonzero[-1])} <= set(counts)
    assert ax.get_xscale() == "log"


def test_a_huge_trace_draws_few_lines(ax):
    regularization_path(Ridge(), *correlated(20, 50_000), alphas=20).plot(ax)
    assert 20 < len(ax.collections[0].get_segments()) < 3000


@pytest.mark.parametrize("alphas", [[1], [0], [1, 0.1, 0], [1e3, 1e2]], ids=str)
def test_odd_grids_are_drawn_whole(alphas, ax):
    regularization_path(Lasso(), *basic(), alphas=alphas).plot(ax).figure.draw_without_rendering()
    assert ax.get_xlim()[0] >= max(alphas) >= min(alphas) >= ax.get_xlim()[1]


@each([LassoCV(), ElasticNetCV(l1_ratio=[0.5, 1], scoring="r2"), RidgeCV(), RidgeCV(cv=4)])
def test_choice(model, ax):
    assert model.fit(*correlated(80, 25)).plot(ax) is ax
    curve, best, simpler = ax.lines
    assert_allclose(np.abs(curve.get_ydata()), np.abs(model.mean_scores_))
    assert (best.get_xdata()[0], simpler.get_xdata()[0]) == (model.alpha_min_, model.alpha_1se_)


@each([EarlyStopping(RidgeGD(0), random_state=0), MLPRegressor(9, early_stopping=True, learning_rate_init=0.1)])
def test_losses(model, ax):
    assert model.fit(*correlated(80, 60)).plot(ax) is ax
    training, validation, best = ax.lines
    assert_allclose(training.get_ydata(), model.loss_curve_)
    assert validation.get_xdata()[np.argmin(validation.get_ydata())] == best.get_xdata()[0] == model.best_epoch_


def test_without_matplotlib_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        regularization_path(Lasso(), *basic()).plot()


@pytest.mark.parametrize(
    ("job", "count"),
    [
        (lambda **options: regularization_path(Lasso(), *basic(), **options), "100/100"),
        (lambda **options: LassoCV(**options).fit(*correlated(60, 300)), "600/600"),
        (lambda **options: RidgeCV(**options).fit(*correlated(60, 30)), "100/100"),
        (lambda **options: RidgeGD(**options).fit(*basic()), "epoch"),
    ],
)
def test_progress_is_shown_only_when_asked_for(job, count, capsys):
    job()
    assert capsys.readouterr() == ("", "")
    job(verbose=True)
    assert count in capsys.readouterr().err
