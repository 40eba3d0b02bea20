"""Weighted means and centred products, which merge to rounding, and the problem that needs nothing else."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .._kernels import core
from .._saving import record
from .._typing import Floats, Indices
from .designs import is_summed_by_rows
from .kept import Kept
from .regression import Regression, RowRegression
from .sample import Sample

COPIED_CELLS = 1 << 20  # of X at a time, where rows must be copied to be summed


@record("moments")
@dataclass(slots=True)
class Moments:
    """The mean is shift + offset, kept apart so that a large mean costs no digits."""

    n_rows: int
    weight: float
    shift: Floats
    offset: Floats
    products: Floats  # sums of weighted, centred products: the whole matrix, or only its diagonal

    @property
    def mean(self) -> Floats:
        return self.shift + self.offset

    @property
    def squares(self) -> Floats:
        return self.products.diagonal() if self.products.ndim == 2 else self.products

    def mean_above(self, other: Moments) -> Floats:
        return (self.shift - other.shift) + (self.offset - other.offset)

    def __add__(self, other: Moments) -> Moments:
        heavy, light = (self, other) if self.weight >= other.weight else (other, self)
        weight, gap = self.weight + other.weight, light.mean_above(heavy)
        share = light.weight / weight
        spread = gap * np.sqrt(heavy.weight * share)
        products = spread[:, None] * spread if self.products.ndim == 2 else spread * spread
        products += self.products
        products += other.products
        return Moments(self.n_rows + other.n_rows, weight, heavy.shift, heavy.offset + share * gap, products)


def sum_rows(sample: Sample, rows: slice | Indices, team: core.Team) -> Moments:
    """The moments of [X, y] over some rows, of which one at least has weight. The values are not checked."""
    if isinstance(rows, slice):
        return _sum_all(sample.subset(rows, centred=True), team)
    size = max(COPIED_CELLS * sample.n_rows // max(sample.X.size, 1), sample.n_features)
    count = -(-len(rows) // size)
    if sample.weights is not None:  # deal out the rows with weight first, so that every block has some
        has_weight = sample.weights[rows] > 0
        rows, count = np.append(rows[has_weight], rows[~has_weight]), min(count, int(has_weight.sum()))
    return reduce(Moments.__add__, (_sum_all(sample.subset(rows[k::count], True), team) for k in range(count)))


def _sum_all(sample: Sample, team: core.Team) -> Moments:
    targets = sample.rows.dense_design(sample.Y)
    if is_summed_by_rows(sample.X):
        summed = sample.rows.summed_design(sample.X)
        design: core.Design = summed
        products = core.comoments(summed, targets, team)
    else:
        targets.describe(np.empty((0, sample.n_rows)), team)
        y = np.ascontiguousarray(targets.rows(0, sample.n_rows).T)
        design, cross = sample.rows.described_design(sample.X, y, team)
        products = np.block([[design.gram(team), cross.T], [cross, y @ y.T]])
    if sample.rows.unit != 1:
        products *= sample.rows.unit
    shift, offset = np.concatenate([design.shift, targets.shift]), np.concatenate([design.offset, targets.offset])
    return Moments(sample.n_rows, design.weight * sample.rows.unit, shift, offset, products)


def column_moments(problem: RowRegression) -> Moments:
    """The diagonal moments of [X, y]. Without an intercept, those of y are left about zero."""
    means = problem.means if problem.centred else problem.sums / problem.weight
    squares = np.append(problem.deviations**2 * problem.weight, problem.target_squares)
    means = np.append(means, problem.target_means)
    return Moments(problem.n_rows, problem.weight * problem.unit, means, np.zeros_like(means), squares * problem.unit)


class MomentRegression(Regression):
    """A problem known only by the moments of [X, y]."""

    def __init__(self, moments: Moments, n_features: int, centred: bool, team: core.Team) -> None:
        p, products, means = n_features, moments.products, moments.mean
        if not centred:
            products, means = products + moments.weight * np.outer(means, means), np.zeros_like(means)
        self.moments, self.team, self.n_rows, self.n_features = moments, team, moments.n_rows, p
        self.kept = Kept(p)
        self.weight, self.unit, self.means, self.target_means = moments.weight, 1.0, means[:p], means[p:]
        self.design = core.GramDesign(products[:p, :p], moments.n_rows)
        self.squares, self.target_squares = self.design.squares, products.diagonal()[p:]
        self.correlations = products[p:, :p]

    @cached_property
    def deviations(self) -> Floats:
        return core.deviations(self.moments.squares[: self.n_features], self.weight)
