"""The tanh network: here one step at a time, and as the trainers `fastreg.MLPClassifier` and `MLPRegressor`."""

from .functions import forward, l2_reg_cost, l2_reg_gradient_descent, one_hot

__all__ = ["forward", "l2_reg_cost", "l2_reg_gradient_descent", "one_hot"]
