"""What the solvers return."""

from typing import NamedTuple

import numpy as np

from ..._typing import Floats, Indices

EVERY = slice(None)


class Answer(NamedTuple):
    """Some targets' solutions at one alpha. Gaps are in the design's units."""

    coefs: Floats  # (targets, features)
    gaps: Floats
    rounds: list[int]  # at least 1


class Solutions(NamedTuple):
    """One target's coefficients at some alphas."""

    features: Indices  # those that may be non-zero, in order
    coefs: Floats  # (features, alphas)
    gaps: Floats
    rounds: Indices

    def column(self, index: int, n_features: int) -> Floats:
        """All the coefficients at one alpha."""
        coef = np.zeros(n_features)
        coef[self.features] = self.coefs[:, index]
        return coef

    def on_features(self, features: Indices) -> Floats:
        """The coefficients, with a row for each of a sorted superset of the features."""
        if len(features) == len(self.features):
            return self.coefs
        coefs = np.zeros((len(features), self.coefs.shape[1]))
        coefs[features.searchsorted(self.features)] = self.coefs
        return coefs


def all_features(parts: list[Solutions]) -> Indices:
    if len(parts) == 1:
        return parts[0].features
    return np.flatnonzero(np.bincount(np.concatenate([part.features for part in parts])))


def concatenate(parts: list[Solutions]) -> Solutions:
    """Join the solutions for successive alphas."""
    if len(parts) == 1:
        return parts[0]
    features = all_features(parts)
    return Solutions(
        features,
        np.hstack([part.on_features(features) for part in parts]),
        np.concatenate([part.gaps for part in parts]),
        np.concatenate([part.rounds for part in parts]),
    )
