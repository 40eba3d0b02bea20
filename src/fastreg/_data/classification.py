"""A classification problem, as the Newton solver takes it."""

import numpy as np

from .._kernels import core
from .._typing import Floats
from .arrays import LONGEST_AXIS
from .labels import Labels
from .regression import RowRegression
from .sample import Sample


class Classification(RowRegression):
    """Its targets are the residuals of the model with no coefficients, so that `correlations` is that one's gradient.

    Two classes have one output.
    """

    def __init__(self, sample: Sample, labels: Labels, team: core.Team) -> None:
        self._unweighed = sample  # by class
        count, sample = len(labels.classes), sample.reweighted(labels.weigh(sample.weights), sample.rows.centred)
        if (cells := count * max(sample.X.shape)) > LONGEST_AXIS:
            raise ValueError(
                f"y has {count:,} classes, which with X of shape {sample.X.shape} makes vectors of {cells:,} numbers; "
                f"the limit is {LONGEST_AXIS:,}. If y is a quantity, use a regressor."
            )
        roots = sample.rows.root_weights
        totals = np.bincount(labels.codes, None if roots is None else roots**2, count)
        shares = totals / totals.sum() if sample.rows.centred else np.full(count, 1 / count)
        logs = np.log(shares)
        self.labels, self.loss, self.null_loss = labels, core.LogLoss(labels.codes, count), -float(totals @ logs)
        self.null_intercepts = logs[1:] - logs[0] if count == 2 else logs - logs.mean()
        self.null_curvature = shares @ (1 - shares) / count
        outputs = np.arange(count == 2, count)
        sample.Y = ((labels.codes == outputs[:, None]) - shares[outputs, None]).T
        super().__init__(sample.compact(team), team, wants_gram=False)
        self.target_means = np.zeros(len(outputs))

    def with_matrix(self, X: Floats) -> Classification:
        """The same labels and weights on other columns."""
        return Classification(self._unweighed.with_matrix(X), self.labels, self.team)
