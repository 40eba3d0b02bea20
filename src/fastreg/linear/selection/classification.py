"""The folds of a classification problem: each is a vector of weights on the one X."""

import numpy as np
from sklearn.base import clone

from ..._data.classification import Classification, log_probabilities
from ..._data.labels import Labels
from ..._data.products import multiply_rows
from ..._data.sample import Sample
from ..._kernels import core
from ..._typing import Floats, Indices, Names
from ..grid import Landmarks
from ..logistic import LogisticRegression
from ..path import Path, fitted_at, last_points
from .folds import Folds
from .scoring import Scoring
from .splits import Split

WORST_LOSS = -np.log(np.finfo(np.float64).eps)  # of one row, as in scikit-learn's log_loss


class ClassificationFolds(Folds):
    """A `scoring` of None is the log loss."""

    def __init__(
        self,
        sample: Sample,
        labels: Labels,
        splits: list[Split],
        scoring: Scoring | None,
        names: Names,
        team: core.Team,
    ) -> None:
        self.sample, self.labels, self.splits, self.scoring, self.names = sample, labels, splits, scoring, names
        self.weights, self.team, self.count = labels.known(sample.weights), team, len(splits)
        for number, split in enumerate(splits):
            totals = np.bincount(labels.codes, split.training_weights(self.weights, sample.n_rows))
            if not totals.all():
                missing = labels.classes.tolist()[totals.argmin()]
                raise ValueError(
                    f"The training rows of fold {number} have no sample of class {missing!r}. "
                    "Use stratified folds, or merge or drop the classes that are too rare for that."
                )
        self.whole = Classification(sample, labels, team)

    def landmarks(self, model: LogisticRegression) -> Landmarks:
        return model._landmarks(self.whole)

    def fit(
        self, model: LogisticRegression, fold: int | None, alphas: Floats, before: Path | None, team: core.Team
    ) -> Path:
        problem = self.whole
        if fold is not None:
            weights = self.splits[fold].training_weights(self.weights, self.sample.n_rows)
            problem = Classification(self.sample.reweighted(weights, self.sample.rows.centred), self.labels, team)
        return model._solve_path(problem, alphas, None if before is None else fitted_at(before, -1))

    def evaluate(self, model: LogisticRegression, fold: int, path: Path) -> tuple[Floats, Floats]:
        rows = self.splits[fold].test_rows()
        losses = self._mean_losses(path, rows, self.weights)
        if self.scoring is None:
            return losses, -losses
        models = [clone(model).set_params(alpha=alpha) for alpha in path.alphas]
        for index, fitted in enumerate(models):
            fitted._adopt(fitted_at(path, index), self.labels.classes, self.names)
        return losses, self.scoring.score_models(models, rows if self.weights is None else rows[self.weights[rows] > 0])

    def unexplained(self, path: Path) -> Floats:
        losses = self._mean_losses(last_points(path, 2), np.arange(self.sample.n_rows), self.whole.sample.weights)
        return losses * self.whole.weight / self.whole.null_loss

    def _mean_losses(self, path: Path, rows: Indices, weights: Floats | None) -> Floats:
        codes, weights = self.labels.codes[rows], np.ones(len(rows)) if weights is None else weights[rows]
        losses = np.zeros(len(path.alphas))
        for block, logits in multiply_rows(self.sample.X, rows, path.features, path.values):
            logs = log_probabilities(logits + path.intercepts)
            losses += weights[block] @ np.minimum(-logs[np.arange(len(logs)), :, codes[block]], WORST_LOSS)
        return losses / weights.sum()
