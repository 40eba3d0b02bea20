"""One small fitted model of each kind. Run this file to write the fixture of a new format; never rewrite an old one."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastreg
from fastreg._saving import FORMAT
from fastreg.augment import Flip, GaussianNoise, Shift

FIXTURES = Path(__file__).parent / "fixtures"
X = pd.DataFrame(np.sin(np.arange(120.0) ** 2).reshape(30, 4), columns=np.array(list("abcd"), object))
y = X.to_numpy() @ [2, -1, 0.5, 0] + np.cos(np.arange(30.0) ** 3)
labels = np.array(["low", "middle", "high"])[y.argsort().argsort() // 10]


def fit_all():
    network = {"hidden_layer_sizes": 3, "max_iter": 5, "random_state": 0}
    augment = [Shift((2, 2), 1), Flip((2, 2)), GaussianNoise(0.1)]
    regressors = [
        fastreg.Lasso(0.1),
        fastreg.ElasticNet(0.1, bounds=(-1, 1)),
        fastreg.Ridge(),
        fastreg.RidgeGD(batch_size=8, random_state=0),
        fastreg.LassoCV(alphas=4),
        fastreg.ElasticNetCV(alphas=4, l1_ratio=[0.5, 1]),
        fastreg.RidgeCV([0.1, 1, 10], store_cv_results=True),
        fastreg.Standardizer(),
        fastreg.MLPRegressor(**network),
        fastreg.EarlyStopping(fastreg.RidgeGD(), random_state=0),
    ]
    classifiers = [
        fastreg.LogisticRegression(),
        fastreg.LogisticRegressionCV(Cs=3, cv=2),
        fastreg.MLPClassifier(augment=augment, **network),
    ]
    with warnings.catch_warnings(action="ignore"):
        models = [model.fit(X, y) for model in regressors] + [model.fit(X, labels) for model in classifiers]
    return {type(model).__name__: model for model in models} | {
        "Path": fastreg.regularization_path(fastreg.Lasso(), X, y, alphas=4),
        "stream": fastreg.Lasso(0.1).partial_fit(X, y),
    }


def use(name, model):
    """What a model says of X; and, if it can go on training, what it says after that."""
    answer = getattr(model, "transform", None) or getattr(model, "predict_proba", None) or model.predict
    answers = [answer(X)]
    if name in ("stream", "RidgeGD", "Standardizer", "MLPRegressor", "MLPClassifier"):
        model.partial_fit(X[:20], (labels if name == "MLPClassifier" else y)[:20])
        answers.append(answer(X))
    return answers


if __name__ == "__main__":
    entries = {name: (pickle.dumps(model, 4), use(name, model)) for name, model in fit_all().items()}
    with (FIXTURES / f"format_{FORMAT}.pickle").open("xb") as file:
        pickle.dump({name: (saved, np.array(answers).tolist()) for name, (saved, answers) in entries.items()}, file, 4)
