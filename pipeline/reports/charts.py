"""Charts as PNG bytes. They use neither pyplot nor global style, so a notebook's figures are unaffected."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib import rcsetup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

Arguments = ParamSpec("Arguments")
# The Okabe-Ito palette, which is safe for colour-vision deficiency.
COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333", "#999999"]
STYLE = {
    "text.parse_math": False,  # class and run names can contain dollar signs
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#999999",
    "axes.prop_cycle": rcsetup.cycler(color=COLORS),
    "legend.frameon": False,
}
MAX_TICK_LABELS = 20


def render_as_png(plot: Callable[Arguments, Figure]) -> Callable[Arguments, bytes]:
    @wraps(plot)
    def render_chart(*args: Arguments.args, **kwargs: Arguments.kwargs) -> bytes:
        png = io.BytesIO()
        with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.simplefilter("ignore", UserWarning)  # missing glyphs
            figure = plot(*args, **kwargs)
            figure.tight_layout()
            figure.set_layout_engine(None)  # otherwise savefig repeats the layout
            figure.savefig(png, format="png", dpi=120, pil_kwargs={"compress_level": 3})
        return png.getvalue()

    return render_chart


@render_as_png
def plot_learning_curves(history: pd.DataFrame, best_epoch: int | None) -> Figure:
    figure = Figure(figsize=(10, 3))
    loss_axes, accuracy_axes, lr_axes = figure.subplots(1, 3)
    splits = [split for split in ("training", "validation") if f"{split}_loss" in history]
    for axes, metric in ((loss_axes, "loss"), (accuracy_axes, "accuracy")):
        series = {split: history[f"{split}_{metric}"] for split in splits}
        _plot_lines(axes, metric.capitalize(), series, best_epoch, legend=axes is loss_axes)
    _plot_lines(lr_axes, "Learning rate", {"": history["learning_rate"]}, best_epoch, legend=False)
    accuracy_axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


@render_as_png
def plot_validation_curves(histories: Mapping[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(10, 3.8))
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    for axes, metric in ((loss_axes, "loss"), (accuracy_axes, "accuracy")):
        series = {name: history[f"validation_{metric}"] for name, history in histories.items()}
        _plot_lines(axes, f"Validation {metric}", series, None, legend=axes is accuracy_axes)
    accuracy_axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _plot_lines(axes: Axes, title: str, series: Mapping[str, pd.Series], best_epoch: int | None, legend: bool) -> None:
    handles = [
        axes.plot(values.index, values, marker=marker, markersize=3.5)[0]
        for values, marker in zip(series.values(), "os^Dv<>P", strict=False)
    ]
    names = [_truncate_label(name) for name in series]
    if best_epoch:
        handles.append(axes.axvline(best_epoch, color="#777777", linestyle=":"))
        names.append("best epoch")
    if legend:
        axes.legend(handles, names)
    axes.set(title=title, xlabel="epoch")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.locator_params("y", nbins=5)


@render_as_png
def plot_bars(
    scores: pd.Series,
    title: str,
    intervals: list[tuple[float, float]] | None = None,
    format_value: Callable[[float], str] = "{:.1%}".format,
) -> Figure:
    figure = Figure(figsize=(10 if intervals else 5, 0.9 + 0.27 * len(scores)))
    axes, values = figure.subplots(), scores.to_numpy(float)
    errors = np.abs(np.transpose(intervals) - values) if intervals else None
    bars = axes.barh(range(len(values)), values, xerr=errors, height=0.7, error_kw={"capsize": 2, "linewidth": 1})
    axes.bar_label(bars, list(map(format_value, values)), padding=4)
    axes.set_yticks(range(len(values)), map(_truncate_label, scores.index))
    axes.set(title=title, xticks=[], ylim=(len(values) - 0.4, -0.6))
    axes.margins(x=0.15)
    axes.spines["bottom"].set_visible(False)
    return figure


@render_as_png
def plot_confusion_matrix(counts: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4.8))
    fractions = counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    panels = (("Images", counts), ("Per cent of the true class", 100 * fractions))
    for axes, (title, values) in zip(figure.subplots(1, 2), panels, strict=True):
        _plot_heatmap(axes, fractions**0.5, values, "{:.0f}", "Blues", (0, 1))  # the root keeps rare errors visible
        axes.set(title=title, xlabel="predicted", ylabel="true")
    return figure


@render_as_png
def plot_class_differences(points: pd.DataFrame, baseline_name: str) -> Figure:
    figure = Figure(figsize=(10, 1.5 + 0.36 * len(points)))
    axes, limit = figure.subplots(), max(1, points.abs().max().max())
    _plot_heatmap(axes, points, points, "{:+.1f}", "RdBu", (-limit, limit))
    axes.set_title(f"Accuracy difference by class, in points, against {_truncate_label(baseline_name)}")
    return figure


def _plot_heatmap(
    axes: Axes, colors: pd.DataFrame, values: pd.DataFrame, template: str, colormap: str, limits: tuple[float, float]
) -> None:
    axes.imshow(colors, cmap=colormap, vmin=limits[0], vmax=limits[1], aspect="auto", interpolation="nearest")
    if len(values) <= MAX_TICK_LABELS:
        axes.set_yticks(range(len(values)), map(_truncate_label, values.index))
    if len(values.columns) <= MAX_TICK_LABELS:
        axes.set_xticks(range(len(values.columns)), map(_truncate_label, values.columns), rotation=40, ha="right")
        for (row, column), value in np.ndenumerate(values.to_numpy()):
            color = "white" if abs(colors.iat[row, column]) > 0.6 * limits[1] else "#222222"
            if value:
                text = template.format(value)
                axes.text(column, row, text, ha="center", va="center", size=8, color=color, in_layout=False)


@render_as_png
def plot_calibration(bins: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(5, 3.6))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="#999999", linestyle=":")
    axes.plot(bins["confidence"], bins["accuracy"], clip_on=False)
    axes.scatter(bins["confidence"], bins["accuracy"], s=12 + 300 * bins["count"] / bins["count"].sum(), clip_on=False)
    axes.set(title="Calibration (marker area shows image count)", xlabel="confidence", ylabel="accuracy")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return figure


@render_as_png
def plot_trials(trials: pd.DataFrame, baseline_score: float, metric_title: str) -> Figure:
    """The score against the trial number and against each parameter."""
    parameters = trials.drop(columns=["state", "score", "final_score", "epochs", "seconds"]).reset_index()
    row_count = -(-parameters.shape[1] // 4)
    figure = Figure(figsize=(12, 2.8 * row_count))
    grid = figure.subplots(row_count, 4, sharey=True, squeeze=False)
    for axes, name in zip(grid.flat, parameters, strict=False):
        values = parameters[name] if parameters[name].dtype.kind in "if" else parameters[name].map(_truncate_label)
        for state, marker in (("complete", "o"), ("pruned", "x")):
            is_shown = ((trials["state"] == state) & trials["score"].notna()).to_numpy()
            if is_shown.any():
                axes.scatter(values[is_shown], trials["score"][is_shown], marker=marker, label=state)
        axes.axhline(baseline_score, color="#777777", linestyle=":", label="baseline")
        is_logarithmic = name != "trial" and values.dtype.kind == "f" and 0 < 30 * values.min() < values.max()
        axes.set(xlabel=name, **({"xscale": "log"} if is_logarithmic else {}))
    for axes in grid.flat[parameters.shape[1] :]:
        axes.remove()
    grid[0, 0].set_ylabel(f"validation {metric_title}")
    grid[0, 0].legend()
    return figure


def _truncate_label(label: object) -> str:
    return str(label) if len(str(label)) <= 32 else f"{str(label)[:20]}…{str(label)[-11:]}"
