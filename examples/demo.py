"""The lasso on the diabetes data: the features as they enter, the time beside scikit-learn's, and the choice of alpha.

python examples/demo.py [FOLDER FOR THE PICTURES]
"""

import sys
from pathlib import Path
from timeit import repeat

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import lasso_path

from fastreg import Lasso, LassoCV, regularization_path

frame, y = load_diabetes(return_X_y=True, as_frame=True)
path = regularization_path(Lasso(), frame, y)

print("  alpha  enters  final coefficient")
entries = (path.coefs != 0).argmax(axis=0)
for feature in np.argsort(entries, kind="stable"):
    print(f"{path.alphas[entries[feature]]:7.4f}  {frame.columns[feature]:6}  {path.coefs[-1, feature]:8.1f}")

print(f"\n{len(path.alphas)} alphas, best of 20 runs:")
X, y = frame.to_numpy(), y.to_numpy()
for name, call in {
    "fastreg": lambda: regularization_path(Lasso(), X, y),
    "scikit-learn": lambda: lasso_path(X, y - y.mean(), alphas=path.alphas),  # X comes centred
}.items():
    print(f"{name:>14} {1e3 * min(repeat(call, number=1, repeat=20)):7.2f} ms")

model = LassoCV(cv=10, rule="1se").fit(frame, y)
print(f"\nTen folds find the least error at alpha = {model.alpha_min_:.3g}.")
print(f"Within one standard error, alpha = {model.alpha_:.3g} keeps {', '.join(frame.columns[model.support_])}.")

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
folder.mkdir(parents=True, exist_ok=True)
for name, drawn in {"trace.png": path, "choice.png": model}.items():
    drawn.plot().figure.savefig(folder / name)
    print(f"Saved {folder / name}")
