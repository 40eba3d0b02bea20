import pickle
from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import ndimage, stats
from sklearn.base import clone

from fastreg import MLPClassifier
from fastreg.augment import Flip, GaussianNoise, Shift
from network_oracle import classification, parameters, stops_at_max_iter

pytestmark = stops_at_max_iter


def copies(shape, count, dtype=float):
    image = np.arange(1, np.prod(shape) + 1, dtype=dtype).reshape(shape)
    return image, np.tile(image.ravel(), (count, 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(5, 7), (4, 3, 3), (2, 1)])
def test_shift_draws_every_move_equally_and_fills_with_zeros(shape, dtype):
    image, batch = copies(shape, 10_000, dtype)
    moves = product(range(-2, 3), repeat=2)
    expected = Counter(ndimage.shift(image, (*move, 0)[: len(shape)], order=0).tobytes() for move in moves)
    found = Counter(row.tobytes() for row in Shift(shape, 2)(batch, 0))
    assert found.keys() == expected.keys()
    assert stats.chisquare([found[key] for key in expected], [400 * count for count in expected.values()]).pvalue > 1e-3
    assert (batch == image.ravel()).all()


@pytest.mark.parametrize("shape", [(3, 4), (2, 5, 3)])
def test_flip_mirrors_half_of_the_images(shape):
    image, batch = copies(shape, 4000)
    flipped = Flip(shape)(batch, np.random.default_rng(0))
    is_mirrored = (flipped == image[:, ::-1].ravel()).all(axis=1)
    assert (flipped[~is_mirrored] == image.ravel()).all()
    assert is_mirrored.mean() == pytest.approx(0.5, abs=0.03)


def test_noise_is_normal_and_independent():
    noise = (GaussianNoise(3)(np.ones((2000, 500)), 0) - 1) / 3
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    assert np.mean(np.abs(noise) > 3) == pytest.approx(2 * stats.norm.sf(3), rel=0.1)
    for axis, power in product((0, 1), (1, 2)):
        assert abs(np.corrcoef(noise.ravel() ** power, np.roll(noise, 1, axis).ravel() ** power)[0, 1]) < 0.005


def trained(augment, X, y, **options):
    options = {"batch_size": 32, "max_iter": 3, "dropout": 0.1, "random_state": 0} | options
    return MLPClassifier(8, augment=augment, **options).fit(X, y)


def test_a_function_sees_each_training_row_once_an_epoch_and_no_other():
    X, y = classification(100)
    X[:, 0], seen = np.arange(100), []

    def watch(batch, rng):
        seen.extend(batch[:, 0])
        batch += rng.random()
        return batch

    trained(watch, X, y, early_stopping=True).predict(X)
    first, second, third = np.reshape(seen, (3, 90)).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == sorted(set(third))
    np.testing.assert_array_equal(X[:, 0], np.arange(100))


def test_functions_apply_in_order_and_leave_masks_and_order_alone():
    X, y = classification()
    found = trained([lambda batch, _: batch + 1, Shift((2, 3), 0), lambda batch, _: 2 * batch], X, y)
    np.testing.assert_array_equal(parameters(found), parameters(trained(None, 2 * (X + 1), y)))


def test_training_with_flips_learns_the_mirror_image():
    y = np.arange(200) % 2
    X = np.eye(4)[y]  # a dot at the edge, or next to it
    model = trained(Flip((1, 4)), X, y, max_iter=20, learning_rate_init=0.05)
    assert model.predict_proba(X[:, ::-1])[np.arange(200), y].min() > 0.95
    np.testing.assert_array_equal(parameters(clone(pickle.loads(pickle.dumps(model))).fit(X, y)), parameters(model))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Shift(6, 1), "shape must be"),
        (lambda: Flip((2, 0)), "shape must be an integer"),
        (lambda: Shift((2, 3), 0.5), "pixels"),
        (lambda: GaussianNoise(-1), "scale"),
        (lambda: Flip((2, 2)), "needs samples of 4 values, but these have 6"),
        (lambda: lambda batch, _: batch[1:], "must return a batch of shape"),
        (lambda: lambda batch, _: None, "must return a batch of shape"),
        (lambda: lambda batch, _: batch * np.nan, "augment returned contains NaN"),
    ],
)
def test_bad_augmentations_are_explained(make, message):
    with pytest.raises(ValueError, match=message):
        trained(make(), *classification())
