"""Train the tanh network on 1,000 images, with no regularizer and then with each one, and print its test accuracy.

    python examples/regularize_network.py [images.npz]

The default is scikit-learn's digits. An .npz holds square images X and labels y, and may hold X_test and y_test;
without those, the images not trained on are the test set.
"""

import argparse
import math
import time
import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from fastreg import MLPClassifier
from fastreg.augment import GaussianNoise, Shift

N_TRAINING = 1000


def load(path):
    """Training images and labels, then test images and labels. Pixels are scaled to at most 1."""
    data = dict(zip("Xy", load_digits(return_X_y=True), strict=True)) if path is None else dict(np.load(path))
    order = np.random.default_rng(0).permutation(len(data["y"]))
    chosen, rest = np.split(order, [min(N_TRAINING, len(order) * 3 // 4)])
    X_test, y_test = (data["X_test"], data["y_test"]) if "X_test" in data else (data["X"][rest], data["y"][rest])
    brightest = data["X"].max()
    X, X_test = ((X.reshape(len(X), -1) / brightest).astype(np.float32) for X in (data["X"][chosen], X_test))
    return X, data["y"][chosen], X_test, y_test


def regularizers(n_pixels):
    side = math.isqrt(n_pixels)
    choices = {
        "none": {},
        "L2": {"alpha": 0.1},
        "L1": {"l1_alpha": 0.005},
        "dropout": {"dropout": 0.3},
        "input dropout": {"input_dropout": 0.2},
        "early stopping": {"early_stopping": True, "n_iter_no_change": 10},
        "noise": {"augment": GaussianNoise(0.2)},
    }
    if side * side == n_pixels:
        choices["shifts"] = {"augment": Shift((side, side), max(side // 14, 1))}
    return choices


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("images", nargs="?", help="an .npz file")
    X, y, X_test, y_test = load(parser.parse_args().images)
    warnings.simplefilter("ignore", ConvergenceWarning)  # the number of epochs is fixed on purpose
    print(f"{len(y):,} training and {len(y_test):,} test images of {X.shape[1]} pixels\n")
    print(f"{'regularizer':<16}{'train':>7}{'test':>8}{'zero weights':>14}{'seconds':>9}")
    for name, options in regularizers(X.shape[1]).items():
        model = MLPClassifier((256, 128), alpha=0, batch_size=64, max_iter=150, n_iter_no_change=150, random_state=0)
        start = time.perf_counter()
        model.set_params(**options).fit(X, y)
        seconds = time.perf_counter() - start
        zeros = np.mean(np.concatenate(model.coefs_, axis=None) == 0)
        print(f"{name:<16}{model.score(X, y):>7.1%}{model.score(X_test, y_test):>8.1%}{zeros:>14.0%}{seconds:>9.2f}")


if __name__ == "__main__":
    main()
