import tracemalloc
from copy import deepcopy

import numpy as np
import pytest

from fastreg import nn
from fastreg._kernels import network_kernels
from network_oracle import MNIST, needs_mnist, propagate, random_weights, stepped

pytestmark = pytest.mark.usefixtures("two_threads")


def problem(sizes=(7, 5, 4, 3), m=11, density=1.0):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((sizes[0], m)) * (rng.random((sizes[0], m)) < density)
    return X, nn.one_hot(rng.integers(sizes[-1], size=m), sizes[-1]), random_weights(sizes), len(sizes) - 1


def assert_same(found, expected, tolerance=1e-12):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exp_and_tanh_are_within_a_few_ulps(dtype):
    info, kernels = np.finfo(dtype), network_kernels(np.dtype(dtype))
    sizes = np.concatenate([np.geomspace(info.tiny, 1, 100_000), np.linspace(0, 25, 200_000)])
    whole_range = np.linspace(np.log(info.smallest_subnormal), np.log(info.max) - 1e-4, 200_000)
    x = np.concatenate([sizes, -sizes, whole_range]).astype(dtype)
    for found, function, limit in zip(kernels.exp_and_tanh(x), (np.exp, np.tanh), (2, 4), strict=True):
        exact = function(x.astype(np.longdouble))
        assert np.max(np.abs(found - exact) / np.spacing(np.abs(exact).astype(dtype))) <= limit
    edges = kernels.exp_and_tanh(np.array([np.nan, np.inf, -np.inf, 1e4, -1e4], dtype))
    np.testing.assert_array_equal(edges, [[np.nan, np.inf, 0, np.inf, 0], [np.nan, 1, -1, 1, -1]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize("keep_prob", [1.0, 0.9])
@pytest.mark.parametrize(
    ("sizes", "m"),
    [
        ((1, 1), 1),
        ((6, 3), 5),
        ((7, 1, 2), 9),
        ((1, 40, 1, 9), 60),
        ((3,) * 20, 4),
        ((150, 70, 33, 40), 601),
        ((64, 128, 56, 10), 256),
        ((701, 70, 3), 300),
    ],
)
def test_forward_and_update_equal_numpy(sizes, m, keep_prob, density, order):
    X, Y, weights, L = problem(sizes, m, density)
    X = np.asarray(X, order=order)
    cache = nn.forward(X, weights, L, keep_prob=keep_prob, random_state=0)
    masks = {name: cache[name] for name in cache if name[0] in "Dk"}
    assert_same(cache, propagate(X, weights, L, masks, keep_prob))
    expected = stepped(Y, weights, cache, 0.3, 0.7, L, keep_prob)
    assert nn.l2_reg_gradient_descent(Y, weights, cache, 0.3, 0.7, L) is None
    assert_same(weights, expected)


@needs_mnist
def test_update_on_raw_mnist_pixels():
    with np.load(MNIST) as data:
        X, Y = data["X"][:3000].T, nn.one_hot(data["y"][:3000], 10)
    weights = random_weights((784, 256, 128, 10))
    weights["W1"] /= 100
    cache = propagate(X, weights, 3)
    assert X.dtype == np.uint8
    expected = stepped(Y, weights, cache, 0.1, 0.1, 3)
    nn.l2_reg_gradient_descent(Y, weights, cache, 0.1, 0.1, 3)
    assert_same(weights, expected, 1e-10)


@pytest.mark.parametrize("keep_prob", [1.0, 0.9])
def test_update_follows_finite_differences_of_the_cost(keep_prob):
    X, Y, weights, L = problem()

    def cache_at(point):
        return nn.forward(X, point, L, keep_prob=keep_prob, random_state=3)

    after = dict(weights)
    nn.l2_reg_gradient_descent(Y, after, cache_at(weights), 1.0, 0.7, L)
    for name, array in weights.items():
        for index in np.ndindex(array.shape):
            costs = []
            for nudge in (1e-6, -1e-6):
                point = deepcopy(weights)
                point[name][index] += nudge
                costs.append(nn.l2_reg_cost(Y, point, cache_at(point), 0.7, L))
            assert (array - after[name])[index] == pytest.approx((costs[0] - costs[1]) / 2e-6, abs=1e-8)


def test_masks_keep_their_share_independently():
    X, _, weights, L = problem((3, 100, 100, 2), 4000)
    first, second = (nn.forward(X, weights, L, keep_prob=0.9, random_state=seed) for seed in (0, 1))
    mask = first["D1"]
    assert mask.mean() == pytest.approx(0.9, abs=0.002)
    for other in (first["D2"], second["D1"], np.roll(mask, 1, 0), np.roll(mask, 1, 1)):
        assert abs(np.corrcoef(mask.ravel(), other.ravel())[0, 1]) < 0.007
    assert mask.sum(axis=0).var() == pytest.approx(100 * 0.9 * 0.1, rel=0.1)


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        read_only,
        np.ndarray.tolist,
        lambda array: np.repeat(array[::-1], 2, axis=1)[::-1, ::2],
        lambda array: array.astype(array.dtype.newbyteorder()),
    ],
)
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4"])
def test_any_layout_and_dtype(form, dtype):
    X, Y, weights, L = problem()
    X = (3 * X).astype(int).astype(dtype) if dtype[0] != "u" else (100 * np.abs(X) % 256).astype(dtype)
    masks = {"D1": np.arange(55).reshape(5, 11) % 4 > 0, "D2": np.ones((4, 11))}
    cache = propagate(X, weights, L, masks, 0.8)
    expected = stepped(Y, weights, cache, 0.1, 0.1, L, 0.8)
    weights, cache = ({name: form(array) for name, array in part.items()} for part in (weights, cache))
    nn.l2_reg_gradient_descent(form(Y.astype(dtype)), weights, cache, 0.1, 0.1, L, keep_prob=0.8)
    assert_same(weights, expected)


def test_float32_weights_stay_float32():
    X, Y, weights, L = problem((90, 70, 3), 300)
    expected = stepped(Y, weights, propagate(X, weights, L), 0.1, 0.1, L)
    weights = {name: array.astype(np.float32) for name, array in weights.items()}
    nn.l2_reg_gradient_descent(Y, weights, nn.forward(X, weights, L), 0.1, 0.1, L)
    assert {array.dtype.name for array in weights.values()} == {"float32"}
    assert_same(weights, expected, 1e-6)


def test_the_callers_arrays_are_untouched():
    X, Y, weights, L = problem()
    cache = nn.forward(X, weights, L, keep_prob=0.5)
    held = weights | cache | {"Y": Y}
    before = deepcopy(held)
    nn.l2_reg_gradient_descent(Y, weights, cache, 0.1, 0.1, L)
    assert_same(held, before, 0)
    assert not any(np.shares_memory(weights[name], held[name]) for name in weights)


def test_an_unusable_sample_is_found_in_any_block():
    for column in 0, 300, 999:
        X, _, weights, L = problem((40, 64, 3), 1000)
        X[5, column] = np.inf
        with pytest.raises(ValueError, match=f"X has inf in row 5, column {column}"):
            nn.forward(X, weights, L)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("m", [100, 700])
def test_inputs_that_outgrow_the_cache(order, m):
    X, Y, weights, L = problem((1100, 40, 3), m)
    X = np.asarray(X, order=order)
    cache, new = nn.forward(X, weights, L), dict(weights)
    assert_same(cache, propagate(X, weights, L))
    nn.l2_reg_gradient_descent(Y, new, cache, 0.1, 0.1, L)
    assert_same(new, stepped(Y, weights, cache, 0.1, 0.1, L))
    for row, column in (0, 0), (600, m // 2), (1099, m - 1):
        X[row, column], good = 1e200, X[row, column]  # which tanh would hide
        with pytest.raises(ValueError, match=f"X has 1e.200 in row {row}, column {column}"):
            nn.forward(X, weights, L)
        with pytest.raises(ValueError, match=f"A0'. has 1e.200 in row {row}, column {column}"):
            nn.l2_reg_gradient_descent(Y, weights, cache, 0.1, 0.1, L)
        X[row, column] = good


def test_logits_of_a_thousand():
    weights = {"W1": np.array([[1000.0], [-1000.0]]), "b1": np.zeros((2, 1))}
    cache = nn.forward([[1, -1]], weights, 1)
    np.testing.assert_array_equal(cache["A1"], np.eye(2))
    assert nn.l2_reg_cost(np.eye(2), weights, cache, 0, 1) == 0
    assert 700 < nn.l2_reg_cost(1 - np.eye(2), weights, cache, 0, 1) < np.inf


def test_scratch_does_not_grow_with_the_samples():
    X, Y, weights, L = problem((100, 64, 10), 50_000)
    cache = nn.forward(X, weights, L)
    tracemalloc.start()
    nn.l2_reg_gradient_descent(Y, weights, cache, 0.1, 0.1, L)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("W2", None, "weights has no entry 'W2'"),
        ("A1", None, "cache has no entry 'A1'"),
        ("D2", None, "cache has no entry 'D2'"),
        ("keep_prob", None, "no 'keep_prob'"),
        ("keep_prob", 0, "keep_prob'. must be a number"),
        ("W2", np.ones((4, 6)), r"'W2'. must have shape \(units, 5\)"),
        ("W4", np.ones((4, 3)), "further layer"),
        ("b1", np.ones(5), r"'b1'. must have shape \(5, 1\)"),
        ("A0", np.ones((11, 7)), r"'A0'. must have shape \(7, m\)"),
        ("A2", np.ones((4, 10)), r"'A2'. must have shape \(4, 11\)"),
        ("D1", np.full((5, 11), 2), "'D1'. must hold only 0 and 1"),
        ("A0", np.full((7, 11), np.inf), "'A0'. has inf in row 0"),
        ("A1", np.full((5, 11), np.nan), "'A1'. has nan in row 0"),
        ("b3", np.full((3, 1), np.nan), "'b3'. has nan in row 0"),
    ],
)
def test_bad_entries_are_named_before_anything_changes(name, value, message):
    X, Y, weights, L = problem()
    cache = nn.forward(X, weights, L, keep_prob=0.5)
    owner = weights if name[0] in "Wb" else cache
    if value is None:
        del owner[name]
    else:
        owner[name] = value
    before = dict(weights)
    with pytest.raises(ValueError, match=message):
        nn.l2_reg_gradient_descent(Y, weights, cache, 0.1, 0.1, L)
    assert all(weights[key] is before[key] for key in before)


def test_bad_arguments():
    X, Y, weights, L = problem()
    cache = nn.forward(X, weights, L, keep_prob=0.5)
    with pytest.raises(ValueError, match=r"keep_prob is 0\.8, but .* 0\.5"):
        nn.l2_reg_gradient_descent(Y, weights, cache, 0.1, 0.1, L, keep_prob=0.8)
    with pytest.raises(ValueError, match=r"Y must have shape \(3, 11\)"):
        nn.l2_reg_gradient_descent(Y.T, weights, cache, 0.1, 0.1, L)
    with pytest.raises(ValueError, match="learning rate"):
        nn.l2_reg_gradient_descent(Y, weights, cache, 1e300, 1e300, L)
    with pytest.raises(ValueError, match="X has nan"):
        nn.forward(X * np.nan, weights, L)
    with pytest.raises(ValueError, match=r"'W3'. has inf"):
        nn.forward(X, weights | {"W3": np.full((3, 4), np.inf)}, L)
    with pytest.raises(ValueError, match="Y has nan"):
        nn.l2_reg_cost(Y * np.nan, weights, cache, 0.1, L)


@pytest.mark.parametrize("label", [-1, 3, 0.5, np.nan])
def test_one_hot_refuses_other_labels(label):
    with pytest.raises(ValueError, match=r"from 0 to 2, but labels\[1\]"):
        nn.one_hot([0, label], 3)
