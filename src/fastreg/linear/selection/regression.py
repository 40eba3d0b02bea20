"""The folds of a least-squares problem: from merged moments where one pass over X can give them, else from its rows."""

from contextlib import suppress
from functools import cached_property
from itertools import accumulate

import numpy as np
from sklearn.base import clone

from ..._data.moments import MomentRegression, Moments, sum_rows
from ..._data.products import multiply_rows
from ..._data.regression import WIDEST_GRAM, Regression, RowRegression
from ..._data.sample import LARGEST_SQUARE, LEAST_SQUARE, Sample
from ..._kernels import core
from ..._typing import Floats, Names
from ..grid import Landmarks
from ..least_squares import PenalizedRegressor
from ..path import Path, coefs_at, fitted_at
from ..solvers.solutions import NeedsRows
from .folds import Folds
from .scoring import Scoring
from .splits import Split, are_a_partition

# The folds' moments may take this share of X, or this many cells.
MOMENTS_SHARE, SPARE_CELLS = 1 / 8, 1 << 25
CANCELLED = 1e-10  # an error this small beside its terms has too few digits left, and is recomputed from the rows
FEW_FEATURES = 40  # with moments no larger, a fold takes less time than threads spend waiting for the interpreter
BY_NAME = ("neg_mean_squared_error", "r2")  # the scores that sums of squares give


class RegressionFolds(Folds):
    """`scoring` is one of BY_NAME, or any other scorer."""

    def __init__(
        self, sample: Sample, splits: list[Split], scoring: str | Scoring, names: Names, team: core.Team
    ) -> None:
        self.sample, self.splits, self.scoring, self.names, self.team = sample, splits, scoring, names, team
        self.tested = self._sum_folds()
        if self.tested:
            # Merging the others never cancels, as subtracting from the total would after one wild row.
            self._before, self._after = list(accumulate(self.tested)), list(accumulate(self.tested[::-1]))[::-1]
            self.is_worth_threads = sample.n_features > FEW_FEATURES
        self.whole: Regression = self._from_moments(self._after[0], team) if self.tested else self._whole_from_rows

    def _sum_folds(self) -> list[Moments]:
        """Each fold's test rows, summed; nothing if the rows must be read."""
        sample, (n, p), count = self.sample, self.sample.X.shape, len(self.splits)
        fits = 3 * count * p * p <= max(MOMENTS_SHARE * sample.X.size, SPARE_CELLS) and p * p <= sample.X.size
        if not (fits and p <= min(n, WIDEST_GRAM) and count > 1 and are_a_partition(self.splits, n)):
            return []
        if not isinstance(sample.X, np.ndarray):
            sample = sample.by_rows()
        with np.errstate(all="ignore"):
            tested = [sum_rows(sample, split.test, self.team) for split in self.splits]
            squares, offsets = np.array([(part.squares, part.offset) for part in tested]).transpose(1, 0, 2)
            extent = np.max([part.weight * part.mean**2 for part in tested]) + squares.max()
        # Reading the rows explains what is wrong with them, if anything is.
        return tested if extent < LARGEST_SQUARE and not offsets[squares < LEAST_SQUARE].any() else []

    @cached_property
    def _whole_from_rows(self) -> RowRegression:
        return RowRegression(self.sample, self.team)

    def _from_moments(self, moments: Moments, team: core.Team) -> MomentRegression:
        return MomentRegression(moments, self.sample.n_features, self.sample.rows.centred, team)

    def _trained(self, fold: int) -> Moments:
        if fold in (0, len(self.splits) - 1):
            return self._before[-2] if fold else self._after[1]
        return self._before[fold - 1] + self._after[fold + 1]

    def landmarks(self, model: PenalizedRegressor) -> Landmarks:
        with suppress(NeedsRows):
            return model._landmarks(self.whole, self.sample.is_wide)
        return model._landmarks(self._whole_from_rows, self.sample.is_wide)

    def fit(
        self, model: PenalizedRegressor, fold: int | None, alphas: Floats, before: Path | None, team: core.Team
    ) -> Path:
        start = None if before is None else coefs_at(before, -1)
        if self.tested:
            with suppress(NeedsRows):
                problem = self.whole if fold is None else self._from_moments(self._trained(fold), team)
                return model._solve_path(problem, alphas, start)
        if fold is None:
            return model._solve_path(self._whole_from_rows, alphas, start)
        weights = self.splits[fold].training_weights(self.sample.weights, self.sample.n_rows)
        sample = self.sample.reweighted(weights, self.sample.rows.centred)
        return model._solve_path(RowRegression(sample, team, model._wants_gram), alphas, start)

    def unexplained(self, path: Path) -> Floats:
        return unexplained(self.whole, path)

    def evaluate(self, model: PenalizedRegressor, fold: int, path: Path, team: core.Team) -> tuple[Floats, Floats]:
        sums = self._errors_from_moments(fold, path) if self.tested else None
        errors, variances, n_rows = sums or self._errors_from_rows(fold, path, team)
        losses = errors.mean(axis=1)
        if isinstance(self.scoring, Scoring):
            models = [self._model_at(model, path, k) for k in range(len(path.alphas))]
            return losses, self.scoring.score_models(models, self.splits[fold].test_rows())
        if self.scoring == "r2":  # with scikit-learn's values where it is undefined
            unexplained = np.divide(errors, variances, out=1.0 * (errors > 0), where=variances > 0)
            return losses, 1 - unexplained.mean(axis=1) + (np.nan if n_rows < 2 else 0)
        return losses, -losses

    def _errors_from_moments(self, fold: int, path: Path) -> tuple[Floats, Floats, int] | None:
        """The mean squared error by alpha and target, each target's variance, and the rows. None if it cancels."""
        test, p, used = self.tested[fold], self.sample.n_features, path.features
        means = test.mean_above(self._trained(fold)) if self.sample.rows.centred else test.mean
        products, coefs = test.products[used], path.values
        spread = np.sum(coefs * (coefs @ products[:, used] - 2 * products[:, p:].T), axis=-1) + test.squares[p:]
        errors = spread / test.weight + (means[p:] - coefs @ means[used]) ** 2
        bulk = np.abs(coefs) @ np.sqrt(np.abs(test.squares[used])) + np.sqrt(np.abs(test.squares[p:]))
        if (errors * test.weight < CANCELLED * bulk**2).any():
            return None
        return errors, test.squares[p:] / test.weight, test.n_rows

    def _errors_from_rows(self, fold: int, path: Path, team: core.Team) -> tuple[Floats, Floats, int]:
        rows, sample = self.splits[fold].test_rows(), self.sample
        y = sample.Y[rows].astype(np.float64)
        weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        errors = np.zeros(path.intercepts.shape)
        for block, products in multiply_rows(sample.X, rows, path.features, path.values):
            errors += np.einsum("i,ijk->jk", weights[block], (products + path.intercepts - y[block, None]) ** 2)
        y -= y[weights.argmax()]
        variances = np.average((y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        return errors / weights.sum(), variances, len(rows)

    def _model_at(self, template: PenalizedRegressor, path: Path, index: int) -> PenalizedRegressor:
        model = clone(template).set_params(alpha=path.alphas[index])
        model._adopt(fitted_at(path, index), self.sample.is_flat, self.names)
        return model


def unexplained(problem: Regression, path: Path) -> Floats:
    """The residual sum of squares at a path's last two alphas, as shares of the intercept-only model's."""
    return problem.residual_squares(coefs_at(path, slice(-2, None))).sum(axis=1) / (problem.target_squares.sum() or 1)
