"""The folds of a classification problem: each is a vector of weights on the one X."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from ..._data.classification import Classification
from ..._data.labels import Labels
from ..._data.products import multiply_rows
from ..._data.sample import Sample
from ..._kernels import core
from ..._probabilities import log_probabilities
from ..._typing import Floats, Indices, Names
from ..grid import Landmarks
from ..logistic import LogisticRegression
from ..path import Path, fitted_at, last_points
from .folds import Folds
from .scoring import Scoring
from .splits import Split

NO_CHANCE = -1e100  # as a logit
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
        self.compacted = sample.compact(team)
        self.whole = Classification(self.compacted, labels, team)

    def landmarks(self, model: LogisticRegression) -> Landmarks:
        return model._landmarks(self.whole)

    def fit(
        self, model: LogisticRegression, fold: int | None, alphas: Floats, before: Path | None, team: core.Team
    ) -> Path:
        start = None if before is None else fitted_at(before, -1)
        if fold is None:
            return model._solve_path(self.whole, alphas, start)
        weights = self.splits[fold].training_weights(self.weights, self.sample.n_rows)
        sample = self.compacted.reweighted(weights, self.sample.rows.centred)
        is_present = np.bincount(self.labels.codes, weights) > 0
        if is_present.all():
            return model._solve_path(Classification(sample, self.labels, team), alphas, start)
        if is_present.sum() == 1:
            raise ValueError(
                f"The training rows of fold {fold} have only class {self.labels.classes[is_present].tolist()[0]!r}. "
                "Use stratified folds, with at least two rows of each class."
            )
        labels = Labels(self.labels.given, sample.n_rows, weights, self.labels.class_weight)
        return _with_absent_classes(model._solve_path(Classification(sample, labels, team), alphas, None), is_present)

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
            of_truth = logs[np.arange(len(logs)), :, codes[block]]
            clipped = np.minimum(-of_truth, WORST_LOSS)  # apart, for mypy takes a minute over the nested overloads
            losses += weights[block] @ clipped
        return losses / weights.sum()


def _with_absent_classes(path: Path, is_present: np.ndarray) -> Path:
    """A class that was never seen gets no coefficients, and no chance."""
    outputs = np.flatnonzero(is_present)[-path.values.shape[1] :]
    values = np.zeros((len(path.alphas), len(is_present), len(path.features)))
    intercepts = np.tile(np.where(is_present, 0, NO_CHANCE), (len(path.alphas), 1))
    values[:, outputs], intercepts[:, outputs] = path.values, path.intercepts
    shared = {name: getattr(path, name)[:, [0] * len(is_present)] for name in ("dual_gaps", "n_iters")}
    return replace(path, values=values, intercepts=intercepts, **shared)
