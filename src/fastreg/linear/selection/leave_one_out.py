"""Ridge's exact leave-one-out errors, for a whole grid from one decomposition. `core.LeftOut` has the formula."""

import numpy as np

from ..._data.regression import WIDEST_GRAM, RowRegression
from ..._kernels import core
from ..._threads import share
from ..._typing import Floats
from ..grid import Landmarks
from ..least_squares import build_path
from ..path import Path, join_paths
from ..ridge import Ridge
from ..solvers.solutions import Solutions
from ..solvers.spectrum import UNPENALIZED, Spectrum, decompose
from .regression import unexplained
from .scoring import Scoring
from .search import Trial

BLOCK_CELLS = 1 << 16  # of U at a time, to stay in cache
ALPHAS_A_CELL = 8  # that count as one more column of U, so that a narrow one still makes blocks to share


class LeaveOneOutTrial(Trial):
    """`scores` has the shape (alphas, targets). `results`, if kept, has (rows, targets, alphas)."""

    def __init__(
        self, model: Ridge, problem: RowRegression, scoring: Scoring | None, per_target: bool, keeps_results: bool
    ) -> None:
        n, n_targets = problem.n_rows, len(problem.correlations)
        self.model, self.problem, self.scoring, self.keeps_results = model, problem, scoring, keeps_results
        self.penalty, self.per_target, self.least_alpha = model._penalty(problem), per_target, np.inf
        self.scores, self.errors = np.empty((0, n_targets)), np.empty(0)
        self.results = np.empty((n, n_targets, 0))
        if self.penalty.is_bounded:
            raise ValueError("Leave-one-out has no closed form under positive or bounds. Pass cv=5, say.")
        if np.count_nonzero(problem.root_weights) < 2:
            raise ValueError("Leave-one-out needs two rows with weight, but there is 1 sample.")

    def landmarks(self) -> Landmarks:
        return self.model._landmarks(self.problem, self.problem.sample.is_wide)

    def extend(self, alphas: Floats) -> None:
        if alphas[-1] <= 0:
            raise ValueError("Leave-one-out needs positive alphas. Pass cv=5, say, to try an alpha of 0.")
        if alphas[-1] < self.least_alpha:
            self.spectrum = self._decompose(alphas[-1])
        coefs, gaps = self.spectrum.solve(alphas)
        features, rounds = np.arange(self.problem.n_features), np.ones(len(alphas), np.intp)
        solutions = [Solutions(features, coef.T, gap, rounds) for coef, gap in zip(coefs, gaps, strict=True)]
        self.path: Path | None = join_paths(self.path, build_path(self.problem, self.penalty, alphas, solutions))

    def _decompose(self, least_alpha: float) -> Spectrum:
        problem = self.problem
        is_too_large = not problem.is_dense and min(problem.sample.X.shape) > WIDEST_GRAM
        if is_too_large or not (spectrum := decompose(problem, self.penalty, least_alpha)):
            raise ValueError(
                f"Leave-one-out needs a dense decomposition, which is out of reach for this sparse X of shape "
                f"{problem.sample.X.shape}. Pass cv=5, say."
            )
        self.least_alpha = min(least_alpha, spectrum.least_alpha())
        return spectrum

    def unexplained(self) -> Floats:
        assert self.path is not None
        return unexplained(self.problem, self.path)

    def curve(self) -> tuple[Floats, Floats]:
        if len(alphas := self.alphas[len(self.scores) :]):
            self._score(alphas)
        return self.scores.mean(axis=1), self.errors

    def _score(self, alphas: Floats) -> None:
        problem, n = self.problem, self.problem.n_rows
        needs_rows = self.keeps_results or self.scoring is not None
        residuals = np.empty((n, len(problem.correlations), len(alphas)) if needs_rows else 0)
        scale = problem.target_squares.mean() / n or 1
        squares, fourths = self._add_up(alphas, scale, residuals if needs_rows else None)
        spread = np.sqrt(np.maximum(fourths / n - (squares.mean(axis=1) / n / scale) ** 2, 0) / (n - 1))
        scores, errors = -squares * problem.unit / n, spread * scale * problem.unit
        if self.scoring is not None:
            residuals, scores = self._predict_and_score(residuals, self.scoring)
            errors = np.zeros(len(alphas))
        elif self.keeps_results:
            residuals = residuals**2 * problem.unit
        if self.keeps_results:
            self.results = np.concatenate([self.results, residuals], axis=2)
        self.scores, self.errors = np.vstack([self.scores, scores]), np.append(self.errors, errors)
        if problem.team.progress:
            problem.team.progress(len(alphas))

    def _add_up(self, alphas: Floats, scale: float, residuals: Floats | None) -> tuple[Floats, Floats]:
        """The sums of `core.LeftOut` over all rows. The residuals carry their rows' root weights."""
        problem, spectrum = self.problem, self.spectrum
        shrink = alphas / (spectrum.values[:, None] + alphas)
        kernel = core.LeftOut(spectrum.targets, shrink, spectrum.values != UNPENALIZED, scale)
        y = np.ascontiguousarray(problem.target_values.T)
        free = 1 - problem.centred * problem.root_weights**2 / problem.weight
        size = max(BLOCK_CELLS // (len(shrink) + len(alphas) // ALPHAS_A_CELL + 1), 256)

        def run(start: int, _: core.Team) -> Floats:
            rows = slice(start, min(start + size, problem.n_rows))
            left = np.ascontiguousarray(spectrum.left_rows(rows.start, rows.stop))
            return kernel.add_up(left, y[rows], free[rows], None if residuals is None else residuals[rows])

        problem.prepare_rows()
        sums = np.sum(share(problem.team, run, range(0, problem.n_rows, size)), axis=0)
        if kernel.is_undefined:
            raise ValueError("Leave-one-out is undefined: unpenalized columns fit some row exactly. Pass cv=5, say.")
        return sums[:-1].T, sums[-1]

    def _predict_and_score(self, residuals: Floats, scoring: Scoring) -> tuple[Floats, Floats]:
        sample, roots = self.problem.sample, self.problem.root_weights
        rows = np.flatnonzero(roots)
        divisors: Floats = np.where(roots > 0, roots, np.nan)
        errors: Floats = residuals / divisors[:, None, None]
        predictions = sample.Y[:, :, None] - errors
        by_alpha, y = np.moveaxis(predictions[rows], 2, 0), sample.Y[rows]
        if self.per_target or sample.is_flat:
            scores = [scoring.score_predictions(by_alpha[..., k], y[:, k], rows) for k in range(y.shape[1])]
            return predictions, np.transpose(scores)
        return predictions, np.tile(scoring.score_predictions(by_alpha, y, rows)[:, None], y.shape[1])
