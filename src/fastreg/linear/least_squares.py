"""The one route from data to certified solutions, which every penalized least-squares fit and path takes."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._data.columns import feature_names
from .._data.regression import Regression, RowRegression
from .._data.sample import Sample
from .._progress import reporting
from .._threads import thread_team
from .._typing import Data, Floats
from .base import Fitted, LinearRegressor
from .grid import AutomaticGrid, Landmarks, lasso_landmarks
from .path import Path, finish_path
from .penalty import Penalty, check_shared_options
from .solvers import solve
from .solvers.descent import first_alpha
from .solvers.solutions import Solutions, all_features
from .stopping import Stopping


class PenalizedRegressor(LinearRegressor, ABC):
    """Penalized least squares. A subclass says what its alpha means."""

    max_iter: int | None
    tol: float
    _wants_gram: bool | None = None  # True where every column will be active; None leaves it to the data's shape

    @abstractmethod
    def _penalty(self, problem: Regression) -> Penalty:
        """The penalty at alpha = 1."""

    def _check_parameters(self) -> Stopping:
        return check_shared_options(self)

    def _fit(self, X: Data, sample: Sample, alphas: Floats, stopping: Stopping, starts: Floats | None) -> None:
        """Fit each target at its own alpha, or all at one, and only then change the estimator."""
        names = feature_names(X)
        with thread_team(sample.X.size) as team:
            problem = RowRegression(sample, team, self._wants_gram)
            fitted = self._solve(problem, alphas, stopping, starts)
        self._adopt(fitted, sample.is_flat, names)

    def _solve(self, problem: Regression, alphas: Floats, stopping: Stopping, starts: Floats | None) -> Fitted:
        penalty, n_targets = self._penalty(problem), len(problem.correlations)
        coefs, intercepts, gaps = np.zeros((n_targets, problem.n_features)), np.empty(n_targets), np.empty(n_targets)
        solutions = solve(problem, penalty, alphas[:, None], stopping, starts)
        for index, found in enumerate(solutions):
            coefs[index, found.features] = found.coefs[:, 0]
            intercepts[index] = problem.intercepts(index, found.features, found.coefs)[0]
            gaps[index] = found.gaps[0] * penalty.objective_unit
        return Fitted(
            coefs, intercepts, gaps, [max(int(found.rounds[0]), 1) for found in solutions], problem.deviations
        )

    def _landmarks(self, problem: Regression, is_wide: bool) -> Landmarks:
        penalty, stopping = self._penalty(problem), self._check_parameters()
        first = max(first_alpha(problem, index, penalty, stopping) for index in range(len(problem.correlations)))
        return lasso_landmarks(first, penalty, problem.squares, problem.target_squares.max(), is_wide)

    def _path(
        self,
        X: Data,
        y: Data,
        grid: Floats | AutomaticGrid,
        sample_weight: Data,
        verbose: bool | int,
        starts: Floats | None = None,
    ) -> Path:
        self._check_parameters()
        sample, names = Sample(X, y, sample_weight, self.fit_intercept), feature_names(X)
        check_starts(starts, (sample.Y.shape[1], sample.n_features), "coef_init")
        with thread_team(sample.X.size) as team, reporting(team, verbose, len(grid) * sample.Y.shape[1], "alpha"):
            problem = RowRegression(sample, team, self._wants_gram)
            if isinstance(grid, AutomaticGrid):
                grid = grid.alphas(self._landmarks(problem, sample.is_wide))
            return finish_path(self._solve_path(problem, grid, starts), sample.is_flat, names)

    def _solve_path(self, problem: Regression, alphas: Floats, starts: Floats | None) -> Path:
        penalty = self._penalty(problem)
        solutions = solve(problem, penalty, alphas[None], self._check_parameters(), starts)
        return build_path(problem, penalty, alphas, solutions)


def build_path(problem: Regression, penalty: Penalty, alphas: Floats, solutions: list[Solutions]) -> Path:
    """A path that has an axis of outputs, and no feature names."""
    features = all_features(solutions)
    return Path(
        alphas=alphas,
        features=features,
        values=by_output([found.on_features(features).T for found in solutions]),
        intercepts=by_output([problem.intercepts(k, found.features, found.coefs) for k, found in enumerate(solutions)]),
        dual_gaps=by_output([found.gaps * penalty.objective_unit for found in solutions]),
        n_iters=by_output([np.maximum(found.rounds, 1) for found in solutions]),
        deviations=problem.deviations[features],
        n_features=problem.n_features,
    )


def by_output(arrays: list[Any]) -> Any:
    return arrays[0][:, None] if len(arrays) == 1 else np.stack(arrays, axis=1)


def check_starts(starts: Floats | None, shape: tuple[int, int], name: str) -> None:
    if starts is None:
        return
    if starts.shape != shape:
        raise ValueError(
            f"{name} has coefficients for {len(starts)} target(s) and {starts.shape[1]} features, but the data has "
            f"{shape[0]} and {shape[1]}."
        )
    if not np.isfinite(starts).all():
        raise ValueError(f"{name} has coefficients that are not finite.")
