"""Fast, certified regularized learning with scikit-learn's API."""

from importlib.metadata import version

from ._config import show_config
from .linear.elastic_net import ElasticNet, Lasso
from .linear.path import Path
from .linear.path_functions import enet_path, lasso_path, regularization_path
from .linear.ridge import Ridge

__version__ = version("fastreg")
__all__ = ["ElasticNet", "Lasso", "Path", "Ridge", "enet_path", "lasso_path", "regularization_path", "show_config"]
