"""Unpenalized columns that depend on each other: set the spare ones aside, and then share the fit out by least norm."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from ..._data.regression import RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices
from ..penalty import Penalty
from .orthogonal import penalized_svd, rank_cut
from .solutions import Solutions
from .spectrum import few_rows

MOST_COLUMNS = 2000  # beyond this many in both rows and columns, looking would take longer than the fit


@dataclass(slots=True)
class Redundancy:
    features: Indices  # the unpenalized columns
    spare: Indices  # those of them that add nothing to the rest
    to_fit: Floats  # coefficients of least norm = from_fit @ to_fit @ any coefficients
    from_fit: Floats

    @classmethod
    def find(cls, problem: RowRegression, penalty: Penalty) -> Redundancy | None:
        l1, l2, low, high = penalty.table
        features = np.flatnonzero((l1 == 0) & (l2 == 0) & np.isinf(low) & np.isinf(high) & (problem.squares > 0))
        count = len(features)
        if count < 2 or min(count, problem.n_rows) > MOST_COLUMNS:
            return None
        if count < problem.n_features / 2:
            part, used = RowRegression(problem.sample.with_columns(features), problem.team), np.arange(count)
        else:
            part, used = problem, features
        if count < problem.n_rows:
            gram = part.gram()[np.ix_(used, used)]
            system = core.RidgeSystem(gram, 0, np.ones(count), np.ones(count, bool), part.team)
            if system.amplifies_within(core.CAN_BE_REFINED):
                return None
        if not (small := few_rows(part)):
            return None
        columns, norms = small[0][:, used], np.sqrt(problem.squares[features])
        weights = penalty.quadratic_weights(0)[features]
        left, lengths, basis = penalized_svd(columns, norms, weights, rank_cut(problem), any_basis=True)
        order = linalg.qr(columns / norms, mode="r", pivoting=True)[1]
        return cls(features, features[order[len(lengths) :]], left.T @ columns, basis / lengths)

    def set_aside(self, penalty: Penalty) -> Penalty:
        table = penalty.table.copy()
        table[2:, self.spare] = 0
        return replace(penalty, table=table)

    def share_out(self, found: Solutions) -> Solutions:
        features = np.union1d(found.features, self.features)
        coefs, rows = found.on_features(features).copy(), features.searchsorted(self.features)
        coefs[rows] = self.from_fit @ (self.to_fit @ coefs[rows])
        return found._replace(features=features, coefs=coefs)
