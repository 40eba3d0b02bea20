"""Ridge regression by gradient descent."""

from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from .._data.columns import check_columns, feature_names
from .._data.regression import RowRegression
from .._data.sample import Sample
from .._parameters import check_count, check_flag, check_number
from .._progress import reporting
from .._threads import thread_team
from .._typing import Data
from .._warnings import warn
from .base import LinearRegressor
from .solvers.gradient_descent import Descent, Settings, State
from .stopping import LEAST_TOL


class RidgeGD(LinearRegressor):
    """Ridge regression by gradient descent, which can be stopped early or fed a chunk at a time.

    Minimizes `Ridge`'s objective, ``RSS + alpha * |w|**2``. The steps move w alone, on centred columns; the intercept
    is always the best one for w. With a number for `learning_rate` and ``momentum=0``, a step is::

        w -= learning_rate * 2 * (X.T @ (X @ w + intercept - y) + alpha * w)

    Parameters
    ----------
    alpha : float, default=1.0
    learning_rate : "auto" or float, default="auto"
        "auto" divides each column's gradient by its curvature and finds a safe step, so that X needs no scaling. A
        number that makes the steps diverge raises a ValueError.
    momentum : "auto" or float in [0, 1), default="auto"
        Nesterov's. "auto" lets it build up and resets it on going uphill; with minibatches it is 0.
    batch_size : int, default=None
        Step on shuffled minibatches, each standing for all the rows. None steps on all rows at once.
    max_iter : int, default=100_000
        The most epochs.
    tol : float, default=1e-6
        The duality gap to reach, as in `ElasticNet`. With ``alpha=0`` it bounds the gradient, as a share of the first.
        With minibatches the fit ends once 10 epochs have not lowered the objective by this share.
    fit_intercept, standardize
        As in `ElasticNet`.
    random_state : int, RandomState or None, default=None
        Shuffles the minibatches.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_, intercept_, support_, standardized_coef_, dual_gap_, n_features_in_, feature_names_in_
        As in `ElasticNet`.
    loss_curve_ : list of float
        The objective after each epoch, summed over targets.
    n_iter_ : int
        The epochs so far.

    Examples
    --------
    >>> from fastreg import RidgeGD
    >>> RidgeGD(alpha=1.0).fit([[0, 0], [1, 1], [2, 2]], [0, 1, 2]).coef_.round(3)
    array([0.4, 0.4])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        learning_rate: Any = "auto",
        momentum: Any = "auto",
        batch_size: int | None = None,
        max_iter: int = 100_000,
        tol: float = 1e-6,
        fit_intercept: bool = True,
        standardize: bool = False,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit from zero, with arguments as in `ElasticNet.fit`. If that fails, the estimator stays as it was."""
        return self._train(X, y, sample_weight, None, check_count("max_iter", self.max_iter), warns=True)

    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Run one epoch on these rows, from where the last call ended.

        The whole of alpha weighs against these rows. Columns are centred and scaled by all the rows seen so far.
        """
        return self._train(X, y, sample_weight, getattr(self, "_state", None), 1, warns=False)

    def _train(self, X: Data, y: Data, sample_weight: Data, state: State | None, epochs: int, warns: bool) -> Self:
        settings = self._settings()
        sample = Sample(X, y, sample_weight, check_flag("fit_intercept", self.fit_intercept))
        if state is None:
            names, curve, start = feature_names(X), [], np.zeros((sample.Y.shape[1], sample.n_features))
            state = State.at_rest(start.shape, check_random_state(self.random_state).randint(2**31))
        else:
            check_columns(self, X, sample.n_features)
            names, curve, start = getattr(self, "feature_names_in_", None), self.loss_curve_, self.coef_
            if np.size(start) != sample.Y.shape[1] * sample.n_features:
                raise ValueError(f"y has {sample.Y.shape[1]} target(s), but earlier calls had {len(state.streaks)}.")
        with thread_team(sample.effort) as team, reporting(team, self.verbose and warns, None, "epoch"):
            descent = Descent(RowRegression(sample, team), settings, state, np.array(start, np.float64, ndmin=2))
            fitted, losses, shortfall = descent.run(epochs)
        if shortfall and warns:
            message = f"RidgeGD did not converge in {epochs} epochs: {shortfall}. Raise max_iter or tol, or use Ridge."
            warn(message, ConvergenceWarning)
        self._adopt(fitted, sample.is_flat, names)
        self._state, self.n_iter_ = descent.state, descent.state.epochs
        self.loss_curve_: list[float] = [*curve, *losses.tolist()]
        return self

    def _settings(self) -> Settings:
        rate = momentum = None
        if not (isinstance(self.learning_rate, str) and self.learning_rate == "auto"):
            rate = check_number('learning_rate, unless "auto",', self.learning_rate, above_low=True)
        if not (isinstance(self.momentum, str) and self.momentum == "auto"):
            momentum = check_number('momentum, unless "auto",', self.momentum, 0, 1)
            if momentum == 1:
                raise ValueError("momentum must be less than 1.")
        return Settings(
            alpha=check_number("alpha", self.alpha),
            standardize=check_flag("standardize", self.standardize),
            rate=rate,
            momentum=momentum,
            batch_size=None if self.batch_size is None else check_count("batch_size", self.batch_size),
            tol=max(check_number("tol", self.tol), LEAST_TOL),
        )
