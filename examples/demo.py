"""A lasso path on the diabetes data: the features in the order that they enter, and the time that it takes."""

from timeit import repeat

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import lasso_path

from fastreg import Lasso, regularization_path

data = load_diabetes()
X, y = data.data, data.target
path = regularization_path(Lasso(), X, y)

print("  alpha  enters  final coefficient")
entries = (path.coefs != 0).argmax(axis=0)
for feature in np.argsort(entries, kind="stable"):
    print(f"{path.alphas[entries[feature]]:7.4f}  {data.feature_names[feature]:6}  {path.coefs[-1, feature]:8.1f}")

print(f"\n{len(path.alphas)} alphas, best of 20 runs:")
for name, call in {
    "fastreg": lambda: regularization_path(Lasso(), X, y),
    "scikit-learn": lambda: lasso_path(X, y - y.mean(), alphas=path.alphas),  # X comes centred
}.items():
    print(f"{name:>14} {1e3 * min(repeat(call, number=1, repeat=20)):7.2f} ms")
