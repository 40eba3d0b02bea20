"""Fast, certified regularized learning with scikit-learn's API."""

from importlib.metadata import version

from . import augment, nn
from ._config import show_config
from .early_stopping import EarlyStopping
from .linear.elastic_net import ElasticNet, Lasso
from .linear.elastic_net_cv import ElasticNetCV, LassoCV
from .linear.logistic import LogisticRegression
from .linear.logistic_cv import LogisticRegressionCV
from .linear.path import Path
from .linear.path_functions import enet_path, lasso_path, regularization_path
from .linear.ridge import Ridge
from .linear.ridge_cv import RidgeCV
from .linear.ridge_gd import RidgeGD
from .nn.classifier import MLPClassifier
from .nn.regressor import MLPRegressor
from .standardization import Standardizer, standardize

__version__ = version("fastreg")
__all__ = [
    "EarlyStopping",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MLPClassifier",
    "MLPRegressor",
    "Path",
    "Ridge",
    "RidgeCV",
    "RidgeGD",
    "Standardizer",
    "augment",
    "enet_path",
    "lasso_path",
    "nn",
    "regularization_path",
    "show_config",
    "standardize",
]
