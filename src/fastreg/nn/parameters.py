"""The parameters that the classifier and the regressor share, and their checks."""

import math
from dataclasses import KW_ONLY, dataclass
from inspect import cleandoc
from typing import Any

import numpy as np

from .._parameters import check_choice, check_count, check_flag, check_fraction, check_number

AUTO_BATCH_SIZE = 200

_DOCUMENTATION = """
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The number of units in each hidden layer.
    activation : {"tanh", "relu", "logistic", "identity"}, default="tanh"
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        L-BFGS works on all rows at once, so it takes neither dropout nor augmentation.
    alpha, l1_alpha : float, default=0.0001 and 0.0
        The strengths of the L2 and L1 penalties. The L1 step is proximal, so weights reach exactly 0.
    dropout, input_dropout : float, default=0.0
        The share of hidden units, and of inputs, dropped from each training sample.
    augment : transform, callable or a list of them, default=None
        Applied afresh to each training batch: those of `fastreg.augment`, or any `f(batch, rng) -> batch`.
    batch_size : int or "auto", default="auto"
        "auto" is 200. A batch is never larger than the data.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        SGD's schedule. "invscaling" divides the rate by (samples seen + 1) ** power_t after each epoch; "adaptive"
        divides it by 5 whenever training would otherwise stop, down to 1e-6.
    learning_rate_init : float, default=0.001
    power_t : float, default=0.5
    max_iter : int, default=200
        The most epochs, or iterations of L-BFGS.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new order.
    random_state : int, RandomState or None, default=None
        Draws the first weights, the order, the masks, the augmentation and the held-out rows.
    tol, n_iter_no_change : float and int, default=1e-4 and 10
        Stop once more than `n_iter_no_change` epochs in a row fail to beat the best loss by `tol`. L-BFGS stops
        when no entry of its gradient exceeds `tol`.
    verbose : bool, default=False
        Show a progress bar.
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit's weights and optimizer.
    momentum, nesterovs_momentum : float and bool, default=0.9 and True
        For SGD.
    early_stopping : bool, default=False
        Hold out `validation_fraction` of the rows, stop on their loss, and keep the best epoch's weights.
    validation_fraction : float, default=0.1
    beta_1, beta_2, epsilon : float, default=0.9, 0.999 and 1e-8
        For Adam.
    max_fun : int, default=15000
        The most evaluations of the loss, for L-BFGS.

    Attributes
    ----------
    coefs_, intercepts_ : list of arrays
        Each layer's weights, of shape (inputs, units), and biases.
    loss_curve_ : list of float
        Each epoch's mean objective. `loss_` is the last, and `best_loss_` the least (None with early stopping).
    validation_loss_curve_, validation_scores_ : list of float, or None without early stopping
        The held-out rows' loss, and their accuracy or R², after each epoch.
    best_epoch_, best_validation_score_ : int and float, or None without early stopping
        The epoch that was kept, counted from 1, and its score.
    n_iter_, t_ : int
        The epochs of the last call, and the samples trained on in all.
    n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_
        As in scikit-learn."""


def with_shared_documentation[Estimator: type](estimator: Estimator) -> Estimator:
    """Put the text above in place of "{shared}" in a class's docstring."""
    estimator.__doc__ = cleandoc(estimator.__doc__ or "").replace("{shared}", cleandoc(_DOCUMENTATION))
    return estimator


@dataclass(eq=False, repr=False)
class Parameters:
    hidden_layer_sizes: Any = (100,)
    activation: str = "tanh"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 0.0001
    l1_alpha: float = 0.0
    dropout: float = 0.0
    input_dropout: float = 0.0
    augment: Any = None
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000


def check_parameters(given: Parameters) -> None:
    check_choice("activation", given.activation, ("tanh", "relu", "logistic", "identity"))
    check_choice("solver", given.solver, ("adam", "sgd", "lbfgs"))
    check_choice("learning_rate", given.learning_rate, ("constant", "invscaling", "adaptive"))
    for name in ("alpha", "l1_alpha", "power_t", "tol"):
        check_number(name, getattr(given, name))
    for name in ("learning_rate_init", "epsilon"):
        check_number(name, getattr(given, name), above_low=True)
    for name in ("dropout", "input_dropout", "beta_1", "beta_2"):
        check_fraction(name, getattr(given, name))
    for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
        check_flag(name, getattr(given, name))
    for name in ("max_iter", "max_fun"):
        check_count(name, getattr(given, name))
    check_number("momentum", given.momentum, 0, 1)
    check_fraction("validation_fraction", given.validation_fraction, above_zero=given.early_stopping)
    if given.n_iter_no_change != math.inf:
        check_count("n_iter_no_change", given.n_iter_no_change)
    if not isinstance(given.verbose, np.bool_):
        check_count("verbose", given.verbose, 0)
    batch_size(given)
    if (augmentations(given) or given.dropout or given.input_dropout) and given.solver == "lbfgs":
        raise ValueError(
            "solver='lbfgs' needs a loss without noise, so it takes no dropout, input_dropout or augment. Use 'adam'."
        )


def hidden_sizes(given: Parameters) -> list[int]:
    sizes = given.hidden_layer_sizes
    return [check_count("Each of hidden_layer_sizes", size) for size in (sizes if np.iterable(sizes) else [sizes])]


def batch_size(given: Parameters) -> int:
    return AUTO_BATCH_SIZE if given.batch_size == "auto" else check_count("batch_size", given.batch_size)


def augmentations(given: Parameters) -> list[Any]:
    steps = given.augment
    steps = [] if steps is None else list(steps) if isinstance(steps, list | tuple) else [steps]
    if not all(callable(step) and not isinstance(step, type) for step in steps):
        raise ValueError(
            f"augment must be a transform such as Shift((28, 28), 2), a function f(batch, rng) or a list of them, "
            f"but is {given.augment!r}."
        )
    return steps
