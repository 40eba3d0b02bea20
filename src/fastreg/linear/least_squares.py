"""The one route from data to certified solutions, which every penalized least-squares fit and path takes."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._data.columns import check_columns, feature_names
from .._data.partitions import add_up
from .._data.regression import Regression
from .._data.sample import Sample
from .._data.summary import Summary, read_regression, solve_whole, summarize
from .._kernels import core
from .._parameters import check_number
from .._progress import reporting
from .._threads import thread_team
from .._typing import Data, Floats, Names
from .._warnings import warn
from .base import Fitted, LinearRegressor
from .grid import AutomaticGrid, Landmarks, lasso_landmarks
from .path import Path, finish_path
from .penalty import Penalty, check_shared_options
from .solvers import solve, solve_path
from .solvers.descent import first_alpha
from .solvers.solutions import Solutions, all_features
from .stopping import Stopping


class PenalizedRegressor(LinearRegressor, ABC):
    """Penalized least squares. A subclass says what its alpha means."""

    alpha: Any
    max_iter: int | None
    tol: float
    _wants_gram: bool | None = None  # True where every column will be active; None leaves it to the data's shape

    @abstractmethod
    def _penalty(self, problem: Regression) -> Penalty:
        """The penalty at alpha = 1."""

    def _check_parameters(self) -> Stopping:
        return check_shared_options(self)

    def _alphas(self, n_targets: int) -> list[float]:
        """One for all targets, or one for each."""
        return [check_number("alpha", self.alpha)]

    def _starts(self, shape: tuple[int, int]) -> Floats | None:
        return None

    def _fit(self, X: Data, y: Data, sample_weight: Data) -> Self:
        stopping = self._check_parameters()
        data = read_regression(X, y, sample_weight, self.fit_intercept)
        self._fit_data(data, stopping, feature_names(X), self._starts((data.n_targets, data.n_features)))
        self.__dict__.pop("_stream", None)
        return self

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Take in a chunk of rows. The model then equals `fit` on all the chunks so far.

        The estimator keeps their moments, a square matrix as wide as X, and so takes at most 10,000 features. Changed
        parameters apply at the next call, which may have no rows. A bad chunk leaves the stream as it was.
        """
        stopping = self._check_parameters()
        chunk, stream = summarize(X, y, sample_weight, self.fit_intercept), getattr(self, "_stream", None)
        if hasattr(self, "n_features_in_"):
            check_columns(self, X, chunk.n_features)
        if stream is None:
            names, starts = feature_names(X), None
        else:
            names, starts = getattr(self, "feature_names_in_", None), np.array(self.coef_, float, order="C", ndmin=2)
            if not chunk.parts:
                chunk.n_targets, chunk.is_flat = len(starts), np.ndim(self.intercept_) == 0 and len(starts) == 1
            elif chunk.n_targets != len(starts):
                raise ValueError(f"y has {chunk.n_targets} target(s), but earlier chunks had {len(starts)}.")
            check_starts(starts, (len(stream.shift) - chunk.n_features, chunk.n_features), "coef_")
        if merged := add_up([stream, *chunk.parts]):
            if stream is None and hasattr(self, "coef_"):
                warn("fit keeps no moments, so partial_fit starts a new stream without its rows.")
            self._fit_data(replace(chunk, parts=[merged]), stopping, names, starts)
            self._stream = merged
        return self

    def _fit_data(self, data: Sample | Summary, stopping: Stopping, names: Names, starts: Floats | None) -> None:
        """Solve, and only then change the estimator."""
        alphas = self._alphas(data.n_targets)
        with thread_team(data.effort) as team:
            fitted = self._solve_data(data, alphas, stopping, starts, team)
        self._adopt(fitted, data.is_flat, names)

    def _solve_data(
        self, data: Sample | Summary, alphas: list[float], stopping: Stopping, starts: Floats | None, team: core.Team
    ) -> Fitted:
        action = partial(self._solve, alphas, stopping, starts)
        return solve_whole(data, team, self._wants_gram, action, is_single=len(alphas) == 1)

    def _solve(self, alphas: list[float], stopping: Stopping, starts: Floats | None, problem: Regression) -> Fitted:
        penalty = self._penalty(problem)
        coefs, gaps, rounds = solve(problem, penalty, alphas, stopping, problem.kept.narrow(starts))
        intercepts = problem.target_means - coefs.dot(problem.means)
        gaps = gaps * penalty.objective_unit
        return Fitted(problem.kept.widen(coefs), intercepts, gaps, rounds, problem.kept.widen(problem.deviations))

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
        data, names = read_regression(X, y, sample_weight, self.fit_intercept), feature_names(X)
        check_starts(starts, (data.n_targets, data.n_features), "coef_init")

        def follow(problem: Regression) -> Path:
            alphas = grid.alphas(self._landmarks(problem, data.is_wide)) if isinstance(grid, AutomaticGrid) else grid
            return self._solve_path(problem, alphas, starts)

        with thread_team(data.effort) as team, reporting(team, verbose, len(grid) * data.n_targets, "alpha"):
            return finish_path(solve_whole(data, team, self._wants_gram, follow), data.is_flat, names)

    def _solve_path(self, problem: Regression, alphas: Floats, starts: Floats | None) -> Path:
        penalty = self._penalty(problem)
        solutions = solve_path(problem, penalty, alphas, self._check_parameters(), problem.kept.narrow(starts))
        return build_path(problem, penalty, alphas, solutions)


def build_path(problem: Regression, penalty: Penalty, alphas: Floats, solutions: list[Solutions]) -> Path:
    """A path that has an axis of outputs, and no feature names."""
    features = all_features(solutions)
    return Path(
        alphas=alphas,
        features=problem.kept.among_given(features),
        values=by_output([found.on_features(features).T for found in solutions]),
        intercepts=by_output([problem.intercepts(k, found.features, found.coefs) for k, found in enumerate(solutions)]),
        dual_gaps=by_output([found.gaps * penalty.objective_unit for found in solutions]),
        n_iters=by_output([np.maximum(found.rounds, 1) for found in solutions]),
        deviations=problem.deviations[features],
        n_features=problem.kept.width,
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
