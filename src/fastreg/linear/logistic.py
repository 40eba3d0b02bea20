"""Penalized logistic regression."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._data.classification import Classification
from .._data.columns import feature_names
from .._data.labels import Labels
from .._data.sample import NO_TARGETS, Sample
from .._parameters import check_choice, check_flag, check_number
from .._progress import reporting
from .._threads import thread_team
from .._typing import Data, Floats
from .base import Fitted
from .classifier import LinearClassifier
from .grid import AutomaticGrid, Landmarks, lasso_landmarks, ridge_landmarks
from .least_squares import build_path, check_starts
from .path import Path, finish_path, fitted_at, join_paths
from .penalty import Penalty, build_penalty, check_shared_options
from .solvers.newton import first_alpha, solve_by_newton
from .stopping import DEFAULT_MAX_ITER, Stopping

SOLVERS = ("auto", "lbfgs", "liblinear", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky", "sag", "saga")
PENALTIES = ("deprecated", "l1", "l2", "elasticnet", None, "none")


class LogisticRegression(LinearClassifier):
    """Logistic regression with L1 and L2 penalties, for two classes or many, certified by its duality gap.

    Minimizes, over the coefficients w and unpenalized intercepts::

        summed log loss + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|**2 / 2)

    More than two classes share one multinomial loss. Sample weights count as they are. A solution with up to 500
    non-zero coefficients is exact to rounding, whatever `tol`, and the columns need no scaling.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        Another way to say ``l1_ratio=1``, ``l1_ratio=0``, that `l1_ratio` is given, or ``alpha=0``.
    alpha, C : float, default=None
        The penalty's strength, or its inverse; give one at most. The default is 1. With no penalty the answer is the
        one of least norm, and classes that the columns separate get a warning, since no finite optimum exists.
    l1_ratio : float in [0, 1], default=0.0
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights. "balanced" gives every class the same total weight.
    max_iter : int, default=1000
        The most rounds. A round is a Newton step, and up to 19 more that reuse its Hessian.
    tol, fit_intercept, warm_start, positive, standardize, penalty_factors, bounds
        As in `ElasticNet`.
    n_jobs : int, default=None
        The number of threads. None is as many as BLAS may use.
    verbose : bool, default=False
        Show a progress bar.
    multi_class : {"auto", "multinomial", "ovr"}, default="auto"
        Accepted where it means the loss above; otherwise an error.
    dual, intercept_scaling, random_state, solver
        Accepted as in scikit-learn. They do not change the answer.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels of the rows that have any weight.
    coef_ : ndarray of shape (1, n_features) for two classes, or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
        With many classes they sum to zero.
    n_iter_ : ndarray of shape (1,)
    support_, standardized_coef_, dual_gap_, n_features_in_, feature_names_in_
        As in `ElasticNet`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastreg import LogisticRegression
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = LogisticRegression(alpha=10, l1_ratio=1, standardize=True).fit(X, y)
    >>> int(model.support_.sum()), round(model.score(X, y), 3)
    (8, 0.974)
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float | None = None,
        alpha: float | None = None,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = DEFAULT_MAX_ITER,
        multi_class: str = "auto",
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        positive: bool = False,
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.positive = positive
        self.standardize = standardize
        self.penalty_factors = penalty_factors
        self.bounds = bounds

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model, with one label a row and other arguments as in `ElasticNet.fit`.

        If that fails, the estimator stays as it was.
        """
        self._check_parameters()
        alphas, (sample, labels), names = np.array([self._alpha()]), self._read(X, y, sample_weight), feature_names(X)
        start = self._last_fit(sample, labels) if self.warm_start and hasattr(self, "coef_") else None
        with thread_team(sample.effort, n_jobs=self.n_jobs) as team, reporting(team, self.verbose, 1, "fit"):
            path = self._solve_path(Classification(sample, labels, team), alphas, start, is_exact=True)
        self._adopt(fitted_at(path, 0), labels.classes, names)
        return self

    def _check_parameters(self) -> Stopping:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("multi_class", self.multi_class, ("auto", "multinomial", "ovr"))
        check_flag("warm_start", self.warm_start)
        self._l1_ratio()
        return check_shared_options(self)

    def _l1_ratio(self) -> float:
        check_choice("penalty", self.penalty, PENALTIES)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError('l1_ratio must be specified when penalty is "elasticnet".')
        given = check_number("l1_ratio", 0 if self.l1_ratio is None else self.l1_ratio, 0, 1)
        meant = {"l1": 1.0, "l2": 0.0}.get(self.penalty or "", given)
        if given not in (0, meant):
            raise ValueError(f"penalty={self.penalty!r} and l1_ratio={given} disagree. Give l1_ratio alone.")
        return meant

    def _alpha(self) -> float:
        if self.C is not None and self.alpha is not None:
            raise ValueError(f"Give alpha or C = 1 / alpha, not both: they are {self.alpha!r} and {self.C!r}.")
        alpha = 1.0 if self.alpha is None else check_number("alpha", self.alpha)
        if self.C is not None:
            alpha = 0.0 if np.ndim(self.C) == 0 and np.inf == self.C else 1 / check_number("C", self.C, 1e-300)
        if self.penalty in (None, "none") and alpha not in (0, 1):
            raise ValueError("penalty=None means no penalty, but alpha or C asks for one. Give only one of them.")
        return 0.0 if self.penalty in (None, "none") else alpha

    def _read(self, X: Data, y: Data, sample_weight: Data) -> tuple[Sample, Labels]:
        sample = Sample(X, NO_TARGETS, sample_weight, self.fit_intercept)
        labels = Labels(y, sample.n_rows, sample.weights, self.class_weight)
        if self.multi_class == ("multinomial" if len(labels.classes) == 2 else "ovr"):
            raise ValueError(
                f"multi_class={self.multi_class!r} is not offered for {len(labels.classes)} classes. Leave it out or, "
                "for one model a class, wrap this estimator in sklearn.multiclass.OneVsRestClassifier."
            )
        return sample, labels

    def _last_fit(self, sample: Sample, labels: Labels) -> Fitted:
        coefs, count = np.array(self.coef_, np.float64, ndmin=2), len(labels.classes)
        if not np.array_equal(last := getattr(self, "classes_", labels.classes), labels.classes):
            raise ValueError(f"With warm_start=True, the classes must stay {last}, but are now {labels.classes}.")
        check_starts(coefs, (1 if count == 2 else count, sample.n_features), "With warm_start=True, the last fit")
        intercepts = np.nan_to_num(np.resize(getattr(self, "intercept_", 0.0), len(coefs)))
        return Fitted(coefs, intercepts, np.empty(0), [], np.empty(0))

    def _penalty(self, problem: Classification) -> Penalty:
        return build_penalty(self, problem, self._l1_ratio(), 1 / problem.unit, problem.unit)

    def _landmarks(self, problem: Classification) -> Landmarks:
        penalty = self._penalty(problem)
        if penalty.l1_ratio == 0:
            return ridge_landmarks(penalty, problem.null_curvature * problem.squares)
        first = first_alpha(problem, penalty, self._check_parameters())
        return lasso_landmarks(first, penalty, problem.squares, problem.target_squares.max(), problem.sample.is_wide)

    def _path(self, X: Data, y: Data, grid: Floats | AutomaticGrid, sample_weight: Data, verbose: bool | int) -> Path:
        self._check_parameters()
        if self.penalty in (None, "none"):
            raise ValueError("penalty=None has no alpha to vary. Give l1_ratio instead.")
        (sample, labels), names = self._read(X, y, sample_weight), feature_names(X)
        with thread_team(sample.effort, n_jobs=self.n_jobs) as team, reporting(team, verbose, len(grid), "alpha"):
            problem = Classification(sample, labels, team)
            alphas = grid.alphas(self._landmarks(problem)) if isinstance(grid, AutomaticGrid) else grid
            return finish_path(self._solve_path(problem, alphas, None), len(labels.classes) == 2, names)

    def _solve_path(
        self, problem: Classification, alphas: Floats, start: Fitted | None, is_exact: bool = False
    ) -> Path:
        if alphas[0] > 0 == alphas[-1]:  # no penalty at all is another kind of problem
            penalized = self._solve_path(problem, alphas[alphas > 0], start)
            return join_paths(penalized, self._solve_path(problem, alphas[alphas == 0], None))
        penalty = self._penalty(problem)
        solutions, intercepts = solve_by_newton(problem, penalty, alphas, self._check_parameters(), start, is_exact)
        path = build_path(problem, penalty, alphas, solutions)
        intercepts += path.intercepts
        if intercepts.shape[1] > 1:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        return replace(path, intercepts=intercepts, classes=problem.labels.classes)
