"""Fit a cross-validated regressor."""

from typing import Any

from ..._data.columns import feature_names
from ..._data.sample import Sample
from ..._progress import reporting
from ..._threads import thread_team
from ..._typing import Data, Floats
from ..base import LinearRegressor
from ..grid import AutomaticGrid
from ..least_squares import PenalizedRegressor
from ..path import finish_path, fitted_at
from .base import CrossValidated, stack_trials
from .folds import FoldTrial
from .regression import BY_NAME, RegressionFolds
from .scoring import Scoring
from .search import search

CURVE_LABELS = {"neg_mean_squared_error": ("mean squared error", -1), "r2": ("R\N{SUPERSCRIPT TWO}", 1)}


class CrossValidatedRegressor(LinearRegressor, CrossValidated):
    verbose: bool | int
    n_jobs: int | None

    def _fit_folds(
        self,
        X: Data,
        sample: Sample,
        models: list[PenalizedRegressor],
        grid: Floats | AutomaticGrid,
        default_score: str,
        routed: tuple[Any, Any],
    ) -> PenalizedRegressor:
        """Search the models' grids, take up the best point, and return the model that it came from."""
        names, y = feature_names(X), sample.Y[:, 0] if sample.is_flat else sample.Y
        splits = self._splits(sample.X, y, sample.weights, routed[0])
        scoring: str | Scoring = default_score
        if isinstance(self.scoring, str) and self.scoring in BY_NAME and (sample.weights is None or routed[1]):
            scoring = self.scoring
        elif self.scoring is not None:
            scoring = self._scoring(sample.X if names is None else X, y, sample.n_rows, routed[1])
        n_solves = len(models) * len(grid) * (len(splits) + 1) * sample.Y.shape[1]
        with (
            thread_team(sample.X.size, n_jobs=self.n_jobs) as team,
            reporting(team, self.verbose, n_solves, "fit"),
        ):
            folds = RegressionFolds(sample, splits, scoring, names, team)
            trials = [FoldTrial(model, folds) for model in models]
            choice = search(list(trials), grid)
        best = next(trial for trial in trials if trial is choice.trial)
        assert best.path is not None
        index = self._keep_choice(choice, CURVE_LABELS[default_score])
        self._adopt(fitted_at(best.path, index), sample.is_flat, names)
        self.path_, self.selection_frequency_ = (
            finish_path(best.path, sample.is_flat, names),
            best.selection_frequency(index),
        )
        self.alphas_ = stack_trials([trial.alphas for trial in trials]) if isinstance(grid, AutomaticGrid) else grid
        self.mse_path_ = stack_trials([trial.losses for trial in trials])
        return best.model
