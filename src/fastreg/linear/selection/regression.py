"""The folds of a least-squares problem: from merged moments where one pass over X can give them, else from its rows."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate

import numpy as np
from sklearn.base import clone

from ..._data.moments import sum_rows
from ..._data.partitions import add_up
from ..._data.products import multiply_rows
from ..._data.regression import WIDEST_GRAM, NeedsRows, Regression, RowRegression
from ..._data.sample import LARGEST_SQUARE, LEAST_SQUARE, Sample
from ..._data.summary import RootRegression, Summary
from ..._kernels import core
from ..._typing import Floats, Names
from ..grid import Landmarks
from ..least_squares import PenalizedRegressor
from ..path import Path, coefs_at, fitted_at
from .folds import Folds
from .scoring import Scoring
from .splits import Split, are_a_partition

# The folds' moments may take this share of X, or this many cells.
MOMENTS_SHARE, SPARE_CELLS = 1 / 8, 1 << 25
CANCELLED = 1e-10  # an error this small beside its terms has too few digits left, and is recomputed from the rows
FEW_FEATURES = 40  # with moments no larger, a fold takes less time than threads spend waiting for the interpreter
BY_NAME = ("neg_mean_squared_error", "r2")  # the scores that sums of squares give

Errors = tuple[Floats, Floats, int]  # the mean squared error by alpha and target, each target's variance, and the rows


class RegressionFolds(Folds):
    """`scoring` is one of BY_NAME, or any other scorer."""

    scoring: str | Scoring
    is_wide: bool

    @abstractmethod
    def act[Result](
        self, model: PenalizedRegressor, fold: int | None, team: core.Team, action: Callable[[Regression], Result]
    ) -> Result:
        """Act on a fold's training problem."""

    @abstractmethod
    def errors(self, fold: int, path: Path) -> Errors: ...

    @abstractmethod
    def score(self, model: PenalizedRegressor, fold: int, path: Path, scoring: Scoring) -> Floats: ...

    def landmarks(self, model: PenalizedRegressor) -> Landmarks:
        return self.act(model, None, self.team, partial(model._landmarks, is_wide=self.is_wide))

    def fit(
        self, model: PenalizedRegressor, fold: int | None, alphas: Floats, before: Path | None, team: core.Team
    ) -> Path:
        starts = None if before is None else coefs_at(before, -1)
        return self.act(model, fold, team, partial(model._solve_path, alphas=alphas, starts=starts))

    def evaluate(self, model: PenalizedRegressor, fold: int, path: Path) -> tuple[Floats, Floats]:
        errors, variances, n_rows = self.errors(fold, path)
        losses = errors.mean(axis=1)
        if isinstance(self.scoring, Scoring):
            return losses, self.score(model, fold, path, self.scoring)
        if self.scoring == "r2":  # with scikit-learn's values where it is undefined
            unexplained = np.divide(errors, variances, out=1.0 * (errors > 0), where=variances > 0)
            return losses, 1 - unexplained.mean(axis=1) + (np.nan if n_rows < 2 else 0)
        return losses, -losses


class RowFolds(RegressionFolds):
    """Each fold is a vector of weights on the one X."""

    def __init__(
        self, sample: Sample, splits: list[Split], scoring: str | Scoring, names: Names, team: core.Team
    ) -> None:
        self.sample, self.splits, self.scoring, self.names, self.team = sample, splits, scoring, names, team
        self.count, self.is_wide = len(splits), sample.is_wide

    @cached_property
    def compacted(self) -> Sample:
        return self.sample.compact(core.Team())  # a fold's thread may be the first to ask

    @cached_property
    def whole(self) -> RowRegression:
        return RowRegression(self.compacted, self.team)

    def act[Result](
        self, model: PenalizedRegressor, fold: int | None, team: core.Team, action: Callable[[Regression], Result]
    ) -> Result:
        if fold is None:
            return action(self.whole)
        weights = self.splits[fold].training_weights(self.sample.weights, self.sample.n_rows)
        sample = self.compacted.reweighted(weights, self.sample.rows.centred)
        return action(RowRegression(sample, team, model._wants_gram))

    def unexplained(self, path: Path) -> Floats:
        return unexplained(self.whole, path)

    def errors(self, fold: int, path: Path) -> Errors:
        rows, sample = self.splits[fold].test_rows(), self.sample
        y = sample.Y[rows].astype(np.float64)
        weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        errors = np.zeros(path.intercepts.shape)
        for block, products in multiply_rows(sample.X, rows, path.features, path.values):
            misses: Floats = products + path.intercepts - y[block, None]
            errors += np.einsum("i,ijk->jk", weights[block], misses**2)
        y -= y[weights.argmax()]
        variances = np.average((y - np.average(y, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        return errors / weights.sum(), variances, len(rows)

    def score(self, model: PenalizedRegressor, fold: int, path: Path, scoring: Scoring) -> Floats:
        models = [clone(model).set_params(alpha=alpha) for alpha in path.alphas]
        for index, fitted in enumerate(models):
            fitted._adopt(fitted_at(path, index), self.sample.is_flat, self.names)
        return scoring.score_models(models, self.splits[fold].test_rows())

    def summarize(self) -> Summary | None:
        """The moments of each fold's test rows; None where the folds must be read as rows."""
        sample, (n, p) = self.sample, self.sample.X.shape
        fits = 3 * self.count * p * p <= max(MOMENTS_SHARE * sample.size, SPARE_CELLS) and p * p <= sample.size
        if not (fits and p <= min(n, WIDEST_GRAM) and self.count > 1 and are_a_partition(self.splits, n)):
            return None
        if not isinstance(sample.X, np.ndarray):
            sample = sample.by_rows()
        with np.errstate(all="ignore"):
            parts = [sum_rows(sample, split.test, self.team) for split in self.splits]
            squares, offsets = np.array([(part.squares, part.offset) for part in parts]).transpose(1, 0, 2)
            extent = np.max([part.weight * part.mean**2 for part in parts]) + squares.max()
        if not extent < LARGEST_SQUARE or offsets[squares < LEAST_SQUARE].any():
            return None  # reading the rows explains what is wrong with them, if anything is
        return Summary(parts, p, sample.n_targets, sample.is_flat, sample.rows.centred)


class MomentFolds(RegressionFolds):
    """Folds known by the moments of their test rows, which together are all rows. `rows` helps out, if there is one."""

    def __init__(self, summary: Summary, scoring: str | Scoring, team: core.Team, rows: RowFolds | None) -> None:
        self.summary, self.scoring, self.team, self.rows = summary, scoring, team, rows
        self.count, self.is_wide = len(summary.parts), (rows or summary).is_wide
        self.is_worth_threads = summary.n_features > FEW_FEATURES
        # Merging the others never cancels, as subtracting from the total would after one wild row.
        self._before, self._after = list(accumulate(summary.parts[:-1])), list(accumulate(summary.parts[::-1]))[::-1]
        self._drifts: dict[int, Floats] = {}  # by fold: its test means, less its training means
        self.whole = summary.problem(self._after[0], team)

    def act[Result](
        self, model: PenalizedRegressor, fold: int | None, team: core.Team, action: Callable[[Regression], Result]
    ) -> Result:
        problem = self.whole
        if fold is not None:
            trained = add_up([*self._before[:fold][-1:], *self._after[fold + 1 : fold + 2]])
            problem, self._drifts[fold] = (
                self.summary.problem(trained, team),
                self.summary.parts[fold].mean_above(trained),
            )
        try:
            return action(problem)
        except NeedsRows:
            return self.rows.act(model, fold, team, action) if self.rows else action(RootRegression(problem))

    def unexplained(self, path: Path) -> Floats:
        return unexplained(self.whole, path)

    def errors(self, fold: int, path: Path) -> Errors:
        test, p, used = self.summary.parts[fold], self.summary.n_features, path.features
        means = self._drifts[fold] if self.summary.centred else test.mean
        products, coefs, squares = test.products[used], path.values.transpose(1, 0, 2), np.abs(test.squares)
        spread = np.einsum("kij,kij->ik", coefs, coefs @ products[:, used] - 2 * products[:, p:].T[:, None])
        errors = (spread + squares[p:]) / test.weight + (means[p:] - (coefs @ means[used]).T) ** 2
        bulk = (np.abs(coefs) @ np.sqrt(squares[used])).T + np.sqrt(squares[p:])
        if self.rows and (errors * test.weight < CANCELLED * bulk**2).any():
            return self.rows.errors(fold, path)
        return np.maximum(errors, 0), squares[p:] / test.weight, test.n_rows

    def score(self, model: PenalizedRegressor, fold: int, path: Path, scoring: Scoring) -> Floats:
        assert self.rows is not None
        return self.rows.score(model, fold, path, scoring)


def unexplained(problem: Regression, path: Path) -> Floats:
    """The residual sum of squares at a path's last two alphas, as shares of the intercept-only model's."""
    coefs = problem.kept.narrow(coefs_at(path, slice(-2, None)))
    return problem.residual_squares(coefs).sum(axis=1) / (problem.target_squares.sum() or 1)
