"""Stream 100 million rows of 100 columns, made a chunk at a time, through Lasso.partial_fit.

    python benchmarks/stream.py [MILLIONS OF ROWS]

Making the chunks is not timed. SGDRegressor, and dask-glm where it is installed, get the first few million rows.
"""

import resource
import sys
import time
from importlib.util import find_spec

import numpy as np
from sklearn.linear_model import SGDRegressor

from fastreg import Lasso

ROWS, COLUMNS, ALPHA = 100_000, 100, 0.01
TRUTH = np.append(np.linspace(-1, 1, 20), np.zeros(COLUMNS - 20))


def chunks(count):
    rng, X = np.random.default_rng(0), np.empty((ROWS, COLUMNS))
    for _ in range(count):
        rng.random(out=X)
        yield X, np.einsum("ij,j->i", X, TRUTH) + rng.standard_normal(ROWS)


def timed(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def objective(coef, intercept, X, y):
    return np.mean((y - X @ coef - intercept) ** 2) / 2 + ALPHA * np.abs(coef).sum()


def stream(millions):
    model, seconds = Lasso(ALPHA), 0
    for count, chunk in enumerate(chunks(10 * millions), 1):
        seconds += timed(model.partial_fit, *chunk)
        if count % 100 == 0 or count == 10 * millions:
            print(
                f"{count / 10:5.0f} million rows {seconds:6.2f} s {count * ROWS / seconds / 1e6:6.1f} million a second"
            )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory of the process: {peak / 1e6:.0f} MB")


def compare(count=20):
    X, y = (np.concatenate(parts) for parts in zip(*((X.copy(), y) for X, y in chunks(count)), strict=True))
    pieces = list(zip(np.split(X, count), np.split(y, count), strict=True))
    exact = Lasso(ALPHA)
    results = {"fit in memory": (min(timed(exact.fit, X, y) for _ in range(3)), exact)}
    for name, make in {
        "partial_fit": lambda: Lasso(ALPHA),
        "SGDRegressor": lambda: SGDRegressor(penalty="l1", alpha=ALPHA),
    }.items():
        runs = [(sum(timed(model.partial_fit, *piece) for piece in pieces), model) for model in (make(), make())]
        results[name] = min(runs, key=lambda run: run[0])
    if find_spec("dask_glm"):
        import dask.array
        from dask_glm.estimators import LinearRegression

        lazy = dask.array.from_array(X, (ROWS, -1), name=False), dask.array.from_array(y, ROWS, name=False)
        theirs = LinearRegression(
            regularizer="l1", lamduh=2 * ALPHA * len(y), solver="proximal_grad"
        )  # its loss is RSS
        for name, model in {"fit on Dask": Lasso(ALPHA), "dask-glm": theirs}.items():
            results[name] = min(timed(model.fit, *lazy) for _ in range(2)), model
    print(f"\n{len(y):,} rows: seconds, million rows a second, objective above the least")
    for name, (seconds, model) in results.items():
        excess = objective(model.coef_, model.intercept_, X, y) - objective(exact.coef_, exact.intercept_, X, y)
        print(f"{name:14}{seconds:8.3f}{len(y) / seconds / 1e6:8.2f}{excess:10.1e}")


if __name__ == "__main__":
    stream(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
    compare()
