"""The pictures. matplotlib is imported only when one is drawn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
lazy from matplotlib.collections import LineCollection
lazy from scipy.optimize import isotonic_regression

from ._typing import Floats

LINE_CELLS = 400  # up the trace plot; lines that pass through the same cells are drawn once
LONGEST_LABEL = 28  # characters


def plot_trace(alphas: Floats, values: Floats, name: Callable[[int], str], n_labels: int, ax: Any) -> Any:
    """`values` has the shape (alphas, features)."""
    ax = _alpha_axes(ax, alphas, np.count_nonzero(values, axis=1))
    sizes = np.abs(values).mean(axis=0) + np.abs(values).max(axis=0)  # large for long, or very large somewhere
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    leading, rest = order[:n_labels], _distinct(values[:, order[n_labels:]])
    points = np.stack([np.broadcast_to(alphas, rest.shape), rest], axis=-1)
    ax.add_collection(LineCollection(list(points), colors="0.75", linewidths=0.6, rasterized=len(rest) > 500, zorder=1))
    ax.axhline(0, color="0.4", linewidth=0.6, zorder=1)
    lines = ax.plot(alphas, values[:, leading], linewidth=1.6, marker="o" if len(alphas) == 1 else "")
    ax.autoscale_view(scalex=False)
    ax.set_ylabel("standardized coefficient")
    _label_ends(ax, lines, values[-1, leading], [name(position) for position in leading])
    return ax


def plot_choice(
    alphas: Floats, means: Floats, errors: Floats, counts: Any, marks: dict[str, float], label: str, ax: Any
) -> Any:
    ax = _alpha_axes(ax, alphas, counts)
    ax.plot(alphas, means, marker=".", markersize=3, label="mean on held-out rows")
    ax.fill_between(alphas, means - errors, means + errors, alpha=0.2, linewidth=0, label="standard error")
    for (name, alpha), colour, style in zip(marks.items(), ("C3", "C2"), ("--", ":"), strict=True):
        ax.axvline(alpha, color=colour, linestyle=style, label=f"{name}: alpha = {alpha:.3g}")
    ax.set_ylabel(label, parse_math=False)
    ax.legend(edgecolor="none", framealpha=0.95)
    return ax


def plot_losses(training: Sequence[float], validation: Sequence[float] | None, best_epoch: int | None, ax: Any) -> Any:
    ax = _axes(ax)
    ax.plot(np.arange(1, len(training) + 1), training, label="training")
    if validation is not None:
        ax.plot(np.arange(1, len(validation) + 1), validation, label="validation")
    if best_epoch is not None:
        ax.axvline(best_epoch, color="C3", linestyle="--", label=f"best epoch: {best_epoch}")
    ax.set(xlabel="epoch", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.legend(edgecolor="none", framealpha=0.95)
    return ax


def _axes(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. Install it with "pip install matplotlib", or install the plot extra from '
            "fastreg's folder with \"pip install '.[plot]'\"."
        ) from error
    return pyplot.subplots(layout="constrained")[1]


def _alpha_axes(ax: Any, alphas: Floats, counts: Any) -> Any:
    """Axes on which alpha falls to the right, with the number of non-zero coefficients along the top."""
    ax, positive = _axes(ax), alphas[alphas > 0]
    if len(positive) == len(alphas):
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=positive[-1] if len(positive) else 1, linscale=0.5)
    ax.set_xlim((alphas[0], alphas[-1]) if alphas[0] > alphas[-1] else (2 * alphas[0] or 1, alphas[0] / 2))
    ax.set_xlabel("alpha")
    scale = ax.xaxis.get_transform()
    places = scale.transform(alphas)
    ticks = np.unique(np.abs(places[:, None] - np.linspace(places[0], places[-1], 8)).argmin(axis=0))
    ticks = ticks[np.diff(np.take(counts, ticks), prepend=-1) != 0]
    top = ax.secondary_xaxis("top")
    top.set_xticks(alphas[ticks], [str(counts[k]) for k in ticks])
    top.minorticks_off()
    top.set_xlabel("non-zero coefficients")
    return ax


def _distinct(values: Floats) -> Floats:
    """The columns of `values` as rows, less those that would be drawn over another."""
    if values.shape[1] <= LINE_CELLS:
        return values.T
    probes = values[np.linspace(len(values) - 1, 0, 4, dtype=int)[:-1]]
    cells = np.round(probes / np.abs(values).max() * LINE_CELLS / 8).astype(int)
    return values.T[np.unique(cells, axis=1, return_index=True)[1]]


def _label_ends(ax: Any, lines: list[Any], ends: Floats, names: list[str]) -> None:
    """Name each line to the right of the axes, as near its end as the other names allow."""
    if not names:
        return
    (low, high), order, steps = ax.get_ylim(), np.argsort(ends), np.arange(len(names))
    height = ax.get_position().height * ax.figure.get_figheight() * 72 * 0.85  # points; a layout may shrink it
    size = min(9, height / len(names) / 1.3)
    gap = 1.3 * size / height
    wanted = (ends[order] - low) / (high - low) - gap * steps
    places = np.clip(isotonic_regression(wanted).x, 0, 1 - gap * steps[-1]) + gap * steps
    for k, place in zip(order, places, strict=True):
        text = " ".join(names[k].split())
        ax.annotate(
            text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}",
            (1, ends[k]),
            (1.04, place),
            xycoords=("axes fraction", "data"),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": lines[k].get_color(), "linewidth": 0.6, "relpos": (0, 0.5)},
            color=lines[k].get_color(),
            fontsize=size,
            verticalalignment="center",
            parse_math=False,
            usetex=False,
        )
