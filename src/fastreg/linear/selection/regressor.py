"""Fit a cross-validated regressor."""

from numbers import Integral
from typing import Any

import numpy as np

from ..._data.arrays import is_dask
from ..._data.columns import feature_names
from ..._data.sample import Sample
from ..._data.summary import read_regression
from ..._parameters import check_choice, check_count
from ..._progress import reporting
from ..._threads import thread_team
from ..._typing import Data, Floats
from ..base import LinearRegressor
from ..grid import AutomaticGrid
from ..least_squares import PenalizedRegressor
from ..path import finish_path, fitted_at
from .base import CrossValidated
from .folds import FoldTrial
from .regression import BY_NAME, MomentFolds, RegressionFolds, RowFolds
from .scoring import Scoring
from .search import search
from .splits import Split

CURVE_LABELS = {"neg_mean_squared_error": ("mean squared error", -1), "r2": ("R\N{SUPERSCRIPT TWO}", 1)}


class CrossValidatedRegressor(LinearRegressor, CrossValidated):
    verbose: bool | int
    n_jobs: int | None

    def _fit_folds(
        self,
        data: tuple[Data, Data, Data],
        params: dict[str, Any],
        models: list[PenalizedRegressor],
        grid: Floats | AutomaticGrid,
        default_score: str,
    ) -> PenalizedRegressor:
        """Search the models' grids on X, y and their weights, take up the best point, and return its model."""
        check_choice("rule", self.rule, ("min", "1se"))
        names, n_groups = feature_names(data[0]), self._count_groups(params) if is_dask(data[0]) else 1
        sample = read_regression(*data, self.fit_intercept, n_groups)
        with thread_team(sample.effort, n_jobs=self.n_jobs) as team:
            folds: RegressionFolds
            if isinstance(sample, Sample):
                rows = RowFolds(sample, *self._plan(sample, data, params, default_score), names, team)
                folds = MomentFolds(summary, rows.scoring, team, rows) if (summary := rows.summarize()) else rows
            elif len(sample.parts) > 1:
                folds = MomentFolds(sample, self.scoring or default_score, team, None)
            else:
                raise ValueError("Only one group of partitions has any rows of positive weight. Repartition X.")
            with reporting(team, self.verbose, len(models) * len(grid) * (folds.count + 1) * sample.n_targets, "fit"):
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
        self.alphas_ = _stack_trials([trial.alphas for trial in trials]) if isinstance(grid, AutomaticGrid) else grid
        self.mse_path_ = _stack_trials([trial.losses for trial in trials])
        return best.model

    def _plan(
        self, sample: Sample, data: tuple[Data, Data, Data], params: dict[str, Any], default_score: str
    ) -> tuple[list[Split], str | Scoring]:
        (X, _, sample_weight), y = data, sample.Y[:, 0] if sample.is_flat else sample.Y
        splitting, scoring = self._route(sample_weight, sample.weights, params)
        splits = self._splits(sample.X, y, sample.weights, splitting)
        if self.scoring is None:
            return splits, default_score
        if isinstance(self.scoring, str) and self.scoring in BY_NAME and (sample.weights is None or scoring):
            return splits, self.scoring
        return splits, self._scoring(sample.X if feature_names(X) is None else X, y, sample.n_rows, scoring)

    def _count_groups(self, params: dict[str, Any]) -> int:
        """Of partitions, for a Dask X."""
        if not isinstance(self.cv, Integral | None) or any(value is not None for value in params.values()):
            raise ValueError(
                "Folds of Dask input are groups of partitions, so it takes no splitter and no groups. Pass a number, "
                "such as cv=5, and partition the rows so that each group of yours lies in one partition."
            )
        if not (self.scoring is None or (isinstance(self.scoring, str) and self.scoring in BY_NAME)):
            raise ValueError(f"Dask input is scored from its moments. Pass scoring=None, or one of {BY_NAME}.")
        return 5 if self.cv is None else check_count("cv", self.cv, 2)


def _stack_trials(arrays: list[np.ndarray]) -> np.ndarray:
    """With a first axis of trials only where there are several."""
    return arrays[0] if len(arrays) == 1 else np.stack(arrays)
