"""Logistic regression, with its penalty chosen by cross-validation."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted
lazy from sklearn.metrics import check_scoring

from .._data.arrays import as_numbers
from .._data.columns import feature_names
from .._parameters import check_flag
from .._progress import reporting
from .._threads import thread_team
from .._typing import Data, Floats
from .base import Fitted
from .classifier import LinearClassifier
from .grid import AutomaticGrid, check_grid
from .logistic import LogisticRegression
from .path import Path, finish_path, fitted_at
from .penalty import shared_options
from .selection.base import CrossValidated
from .selection.classification import ClassificationFolds
from .selection.folds import FoldTrial
from .selection.search import search
from .stopping import DEFAULT_MAX_ITER

DEFAULT_COUNT = 10


class LogisticRegressionCV(LinearClassifier, CrossValidated):
    """`LogisticRegression`, with alpha and `l1_ratio` chosen by cross-validation.

    The folds run on threads, with no copy of a dense X. Scales and class weights come from each training fold.

    Parameters
    ----------
    Cs, alphas : int or array-like, default=10 and None
        The grid, as inverse strengths or as strengths. A count is an automatic grid that follows the data's scale, and
        goes on as `ElasticNetCV`'s does.
    l1_ratios : list of float, default=None
        None is what `penalty` says, and otherwise 0.
    cv : int, splitter or iterable, default=None
        None is 5 stratified folds. A class that a fold does not train on has no probability in that fold.
    scoring : str or callable, default=None
        Any scikit-learn score. None is the log loss.
    refit : bool, default=True
        False takes the mean of each fold's own best model, instead of fitting all rows at the chosen alpha.
    eps, rule, n_jobs, verbose
        As in `ElasticNetCV`.
    penalty, class_weight, max_iter, tol, fit_intercept, positive, standardize, penalty_factors, bounds
        As in `LogisticRegression`.
    dual, intercept_scaling, multi_class, random_state, solver
        Likewise.

    Attributes
    ----------
    alpha_ : float
        The chosen strength.
    C_, l1_ratio_ : float
        Its inverse, and the chosen ratio.
    alphas_, Cs_, l1_ratios_ : ndarray
        Those tried, in the order given. With several automatic grids, the first two are those of the chosen ratio.
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas, n_outputs, n_features + fit_intercept)
        The coefficients and then the intercept. Made when asked for.
    alpha_min_, alpha_1se_, path_, mean_scores_, standard_errors_, best_score_, selection_frequency_
        As in `ElasticNetCV`, in the order of `path_.alphas`.
    classes_, coef_, intercept_, support_, standardized_coef_, dual_gap_, n_features_in_, feature_names_in_
        As in `LogisticRegression`. Without `refit`, nothing certifies the mean and `dual_gap_` is NaN.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from fastreg import LogisticRegressionCV
    >>> model = LogisticRegressionCV(alphas=50, l1_ratios=[1], standardize=True, rule="1se")
    >>> int(model.fit(*load_breast_cancer(return_X_y=True)).support_.sum())
    10
    """

    def __init__(
        self,
        *,
        Cs: Any = DEFAULT_COUNT,
        alphas: Any = None,
        eps: float | None = None,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = DEFAULT_MAX_ITER,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: bool | int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        multi_class: str = "auto",
        random_state: Any = None,
        positive: bool = False,
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
        rule: str = "min",
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.eps = eps
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.multi_class = multi_class
        self.random_state = random_state
        self.positive = positive
        self.standardize = standardize
        self.penalty_factors = penalty_factors
        self.bounds = bounds
        self.rule = rule

    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Choose alpha and fit on all rows, with one label a row and other arguments as in `ElasticNetCV.fit`."""
        models, grid = self._models(), self._grid()
        (sample, labels), names = models[0]._read(X, y, sample_weight), feature_names(X)
        splitting, scoring_params = self._route(sample_weight, sample.weights, params)
        splits = self._splits(sample.X, labels.given, labels.known(sample.weights), splitting)
        scoring = None
        if self.scoring is not None:
            scoring = self._scoring(sample.X if names is None else X, labels.given, sample.n_rows, scoring_params)
        n_solves = len(models) * len(grid) * (len(splits) + 1) + self.refit
        with thread_team(sample.effort, n_jobs=self.n_jobs) as team, reporting(team, self.verbose, n_solves, "fit"):
            folds = ClassificationFolds(sample, labels, splits, scoring, names, team)
            trials = [FoldTrial(model, folds, keeps_paths=True) for model in models]
            choice = search(list(trials), grid)
            best, index = next(trial for trial in trials if trial is choice.trial), choice.index(self.rule)
            assert best.path is not None
            if self.refit:  # a path promises only its gap
                alpha, l1_ratio, start = best.alphas[index], best.model._l1_ratio(), fitted_at(best.path, index)
                fitted = fitted_at(best.model._solve_path(folds.whole, np.array([alpha]), start, is_exact=True), 0)
            else:
                deviations = folds.whole.kept.widen(folds.whole.deviations)
                fitted, alpha, l1_ratio = _mean_of_best(trials, deviations, self._has_Cs())
        self._keep_choice(choice, ("log loss", -1))
        self._adopt(fitted, labels.classes, names)
        self.path_ = finish_path(best.path, len(labels.classes) == 2, names)
        self.alpha_, self.selection_frequency_ = float(alpha), best.selection_frequency(index)
        self._keep_in_scikit_learn_shapes(trials, best.alphas, l1_ratio)
        return self

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The score that `scoring` names, or else the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        weighting = {} if sample_weight is None else {"sample_weight": sample_weight}
        return check_scoring(self, self.scoring)(self, X, y, **weighting)

    @property
    def coefs_paths_(self) -> Floats:
        check_is_fitted(self, "coef_")

        def table(path: Path) -> Floats:
            return np.dstack([path.coefs, path.intercepts]) if self.fit_intercept else path.coefs

        return self._by_fold([[table(path) for path in paths] for paths in self._fold_paths])

    def _models(self) -> list[LogisticRegression]:
        check_flag("refit", self.refit)
        if self.penalty in (None, "none"):
            raise ValueError("penalty=None leaves nothing to choose. Use LogisticRegression(penalty=None).")
        if self.l1_ratios is not None and (np.ndim(self.l1_ratios) > 1 or np.size(self.l1_ratios) == 0):
            raise ValueError(f"l1_ratios must be a non-empty list of numbers, but is {self.l1_ratios!r}.")
        names = "penalty", "class_weight", "solver", "multi_class"
        options = shared_options(self) | {name: getattr(self, name) for name in names}
        ratios = np.atleast_1d(self.l1_ratios).tolist()
        models = [LogisticRegression(l1_ratio=l1_ratio, **options) for l1_ratio in ratios]
        for model in models:
            model._check_parameters()
        return models

    def _grid(self) -> Floats | AutomaticGrid:
        if self.alphas is None:
            return check_grid(self._given_alphas() if self._has_Cs() else self.Cs, self.eps)
        if not (isinstance(self.Cs, Integral) and self.Cs == DEFAULT_COUNT):
            raise ValueError("Give alphas or Cs = 1 / alphas, not both.")
        return check_grid(self.alphas, self.eps)

    def _has_Cs(self) -> bool:
        return self.alphas is None and not isinstance(self.Cs, Integral)

    def _given_alphas(self) -> Floats:
        Cs = as_numbers(self.Cs, "Cs").astype(np.float64)
        if Cs.ndim != 1 or not (Cs.size and Cs.min() > 1e-300):
            raise ValueError(f"Cs must be a count or a non-empty sequence of positive numbers, but is {self.Cs!r}.")
        return 1 / Cs

    def _keep_in_scikit_learn_shapes(self, trials: list[FoldTrial], alphas: Floats, l1_ratio: float) -> None:
        if self._has_Cs():
            self.alphas_ = self._given_alphas()
        elif self.alphas is None or isinstance(self.alphas, Integral):
            self.alphas_ = alphas
        else:
            self.alphas_ = np.array(self.alphas, float, ndmin=1)
        self._order, self._fold_paths = np.searchsorted(-alphas, -self.alphas_), [trial.paths for trial in trials]
        with np.errstate(divide="ignore"):
            self.Cs_ = np.array(self.Cs, np.float64) if self._has_Cs() else 1 / self.alphas_
            self.C_ = float(np.divide(1, self.alpha_))
        self.l1_ratios_, self.l1_ratio_ = np.array([trial.model._l1_ratio() for trial in trials]), float(l1_ratio)
        self.scores_ = self._by_fold([trial.scores.T for trial in trials])
        self.n_iter_ = self._by_fold([[path.n_iters[:, 0] for path in paths] for paths in self._fold_paths])

    def _by_fold(self, values: Any) -> np.ndarray:
        """From (ratios, folds, falling alphas, ...) to (folds, ratios, alphas_, ...)."""
        return np.array(values).swapaxes(0, 1)[:, :, self._order]


def _mean_of_best(trials: list[FoldTrial], deviations: Floats, by_C: bool) -> tuple[Fitted, float, float]:
    """The mean of each fold's best model, their mean alpha or the inverse of their mean C, and their mean ratio."""
    scores = np.array([trial.scores for trial in trials])
    which, indices = np.divmod(np.nanargmax(scores.reshape(-1, scores.shape[2]), axis=0), scores.shape[1])
    chosen = [(trials[k], fold, index) for fold, (k, index) in enumerate(zip(which, indices, strict=True))]
    fits = [fitted_at(trial.paths[fold], int(index)) for trial, fold, index in chosen]
    coefs, intercepts = np.mean([fit.coefs for fit in fits], axis=0), np.mean([fit.intercepts for fit in fits], axis=0)
    alphas = np.array([trial.alphas[index] for trial, _, index in chosen])
    with np.errstate(divide="ignore"):
        alpha = 1 / np.mean(1 / alphas) if by_C else alphas.mean()
    l1_ratio = np.mean([trial.model._l1_ratio() for trial, _, _ in chosen])
    return Fitted(coefs, intercepts, np.array([np.nan]), [1], deviations), float(alpha), float(l1_ratio)
