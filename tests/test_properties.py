"""What must hold for any data and any mix of options. The seed is fixed, so a failure repeats."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier

from catalogue import fitted
from fastreg import ElasticNet, LogisticRegression, Ridge
from oracles import logistic_error, optimality_error

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


class Case(NamedTuple):
    model: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def coef(self, X=None, **options):
        return fitted(self.model, self.X if X is None else X, self.y, self.weights, **options).coef_


@st.composite
def cases(draw, l1_ratios=(0, 0.3, 0.9), classifiers=True):
    """Small whole numbers, which make ties, zeros and dependent columns likely. By default the optimum is unique."""
    n, p = draw(st.integers(3, 40)), draw(st.integers(1, 45))

    def vector(size, values):
        return draw(arrays(float, size, elements=st.sampled_from(values)))

    X, weights = vector((n, p), [0, 1, -1, 2, 5]), vector(n, [1, 0, 2, 3])
    X += np.random.default_rng(0).integers(-9, 9, (n, p)) / 4 * vector(p, [0, 1])
    y, weights[:3] = vector(n, [0, 1, 2]), 1
    y[:2] = 0, 1
    options = {name: draw(st.booleans()) for name in ("fit_intercept", "standardize", "positive")}
    options |= {"alpha": draw(st.sampled_from([1, 0.03, 1e-3])), "penalty_factors": vector(p, [1, 0.5, 4, np.inf])}
    options["bounds"] = -vector(p, [np.inf, 0, 0.1]), vector(p, [np.inf, 0, 0.2])
    kind = draw(st.sampled_from([ElasticNet, Ridge, LogisticRegression][: 2 + classifiers]))
    if kind is not Ridge:
        options["l1_ratio"] = draw(st.sampled_from(l1_ratios))
    return Case(kind(**options), X, y, weights)


@quick
@given(cases(l1_ratios=(1, 0, 0.5)))
def test_the_fit_is_optimal(case):
    model, X, y, weights = case
    error = logistic_error if is_classifier(model) else optimality_error
    assert error(fitted(*case), X, y, weights) < 1e-10


@quick
@given(cases(), st.sampled_from([sparse.csr_array, sparse.csc_matrix, np.asfortranarray]))
def test_storage_does_not_matter(case, store):
    assert_allclose(case.coef(store(case.X)), case.coef(), atol=1e-7)


@quick
@given(cases())
def test_weights_are_repeats(case):
    counts = case.weights.astype(int)
    assert_allclose(fitted(case.model, case.X.repeat(counts, 0), case.y.repeat(counts)).coef_, case.coef(), atol=1e-7)


@quick
@given(cases(), st.sampled_from([1, -300, 1e5]))
def test_shifts_do_not_matter_with_an_intercept(case, shift):
    assert_allclose(case.coef(case.X + shift, fit_intercept=True), case.coef(fit_intercept=True), atol=1e-7)


@quick
@given(cases(), st.randoms(use_true_random=False))
def test_scales_do_not_matter_when_standardizing(case, random):
    scales = 10.0 ** np.array([random.randint(-6, 6) for _ in case.X.T])
    scales[np.ptp(case.X[case.weights > 0], axis=0) == 0] = 1  # a constant column is not scaled
    bounds = [end / scales for end in case.model.bounds]
    scaled = case.coef(case.X * scales, standardize=True, bounds=bounds)
    assert_allclose(scaled * scales, case.coef(standardize=True), atol=1e-7)


@quick
@given(cases(), st.data())
def test_the_order_of_columns_does_not_matter(case, data):
    order = data.draw(st.permutations(range(case.X.shape[1])))
    options = {
        "penalty_factors": case.model.penalty_factors[order],
        "bounds": [end[order] for end in case.model.bounds],
    }
    assert_allclose(case.coef(case.X[:, order], **options), case.coef()[..., order], atol=1e-7)


@quick
@given(cases(classifiers=False), st.lists(st.integers(0, 40), max_size=5), st.booleans())
def test_any_chunking_of_a_stream(case, cuts, is_sparse):
    model, X, n = clone(case.model), sparse.csr_array(case.X) if is_sparse else case.X, len(case.y)
    for start, stop in pairwise(np.minimum([0, *sorted(cuts), n], n)):
        model.partial_fit(X[start:stop], case.y[start:stop], case.weights[start:stop])
    assert_allclose(model.coef_, case.coef(), atol=1e-7)
