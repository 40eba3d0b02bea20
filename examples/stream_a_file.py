"""Fit a CSV file a chunk at a time, stop and resume half way, then try other alphas without reading it again."""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.datasets import load_diabetes

from fastreg import Lasso

table = load_diabetes(as_frame=True, scaled=False).frame
model = Lasso(1.0, standardize=True)

with TemporaryDirectory() as folder:
    table.to_csv(file := Path(folder, "patients.csv"), index=False)
    with pd.read_csv(file, chunksize=50) as chunks:
        for number, X in enumerate(chunks):
            y = X.pop("target")
            model.partial_fit(X, y)
            if number == 4:
                model = pickle.loads(pickle.dumps(model))

in_memory = Lasso(1.0, standardize=True).fit(table.drop(columns="target"), table["target"])
print(f"largest difference from the fit in memory: {abs(model.coef_ - in_memory.coef_).max():.0e}\n")

for alpha in 30, 10, 3, 1:
    model.set_params(alpha=alpha).partial_fit(X[:0], y[:0])
    print(f"alpha {alpha:2}: {', '.join(model.feature_names_in_[model.support_])}")
