"""The table that compares runs. Runs are ranked only against runs with the same validation images."""

from collections.abc import Iterator
from string import ascii_uppercase

import pandas as pd

from pipeline.config.catalog import build_recipe, get_recipe_name_or_default
from pipeline.config.loading import flatten_config
from pipeline.evaluation import classification
from pipeline.evaluation.metrics import METRICS
from pipeline.evaluation.statistics import compute_paired_p_value
from pipeline.reports.pages import format_table
from pipeline.reports.text import compute_generalization_gap, format_significance
from pipeline.runs.ranking import group_comparable_runs
from pipeline.runs.run import Run

COLUMN_FORMATS = {"seconds": "{:,.0f}", "parameters": "{:,.0f}", "gap": "{:+.1%}"}
COLUMN_FORMATS |= {metric.title: "{:.4f}" for metric in METRICS.values()} | {"leaderboard": "{:.5f}"}
COLUMN_FORMATS |= dict.fromkeys(["loss", "test loss"], "{:.3f}")
COLUMN_FORMATS |= dict.fromkeys(["accuracy", "test accuracy"], "{:.2%}")


class RunSummary:
    """The compared values of one run. They are read eagerly, so that a corrupt run raises here."""

    def __init__(self, run: Run, test_probabilities: pd.DataFrame | None, solution: pd.Series | None) -> None:
        run.require_result()
        # A refit has no validation images, and is represented by its original's.
        self.run, self.history, validation = run, run.scored_run.history, run.scored_run.validation_metrics
        self.probabilities, self.labels = run.scored_run.validation
        self.class_accuracy = classification.compute_class_accuracy(self.probabilities, self.labels)
        test_metrics, self.test_class_accuracy = None, None
        solution = classification.get_solution_if_covered(test_probabilities, solution)
        if test_probabilities is not None and solution is not None:
            test_metrics = classification.compute_metrics(test_probabilities, solution)
            self.test_class_accuracy = classification.compute_class_accuracy(test_probabilities, solution)
        public_scores = [entry.score for entry in run.read_kaggle_submissions() if entry.score is not None]
        self.metrics = {
            "accuracy": validation and validation.accuracy,
            "loss": validation and validation.loss,
            "gap": compute_generalization_gap(run),
            "scores from": run.metadata.refit_of,
            "test accuracy": test_metrics and test_metrics.accuracy,
            "test loss": test_metrics and test_metrics.loss,
            "leaderboard": public_scores[-1] if public_scores else None,
            "seconds": run.result.seconds,
            "parameters": run.result.parameter_count,
        }


class Comparison:
    def __init__(self, summaries: list[RunSummary], metric_name: str) -> None:
        self.summaries, self.metric_name, self.metric = summaries, metric_name, METRICS[metric_name]
        runs, by_name = [summary.run for summary in summaries], {summary.run.name: summary for summary in summaries}
        self.groups = [[by_name[run.name] for run in group] for group in group_comparable_runs(runs, metric_name)]
        differences = _format_differing_settings(runs)
        rows = {}
        for group_index, group in enumerate(self.groups):
            for summary in group:
                # A group's best run is tested against the first group's, on their common images.
                reference = self.groups[0][0] if summary is group[0] else group[0]
                is_best = summary is reference and len(summary.labels)
                rows[summary.run.name] = {
                    "validation set": _format_group_name(group_index) if len(summary.labels) else "none",
                    self.metric.title: summary.run.compute_score(metric_name) if len(summary.labels) else None,
                    **summary.metrics,
                    "paired test": "best" if is_best else self._compare_scores(summary, reference),
                    "settings": differences[summary.run.name],
                }
        self.table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("run").dropna(axis=1, how="all")

    def iter_sections(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each group's heading and formatted table."""
        for group_index, group in enumerate(self.groups):
            heading = "No validation, so not ranked"
            if image_count := len(group[0].labels):
                heading = f"Validation set {_format_group_name(group_index)}: {image_count:,} images"
            rows = self.table.loc[[summary.run.name for summary in group]].drop(columns="validation set")
            yield heading, format_table(rows.dropna(axis=1, how="all"), COLUMN_FORMATS)

    def format_text(self) -> str:
        sections = []
        for heading, table in self.iter_sections():
            settings = [f"  {name}: {text}" for name, text in table["settings"].items() if text]
            runs = (summary.run for summary in self.summaries if summary.run.name in table.index)
            settings += [
                f"  {run.name} has all the images, but the scores of a sample, which underestimate it."
                for run in runs
                if run.metadata.refit_of and run.scored_run.recipe.sample_fraction < 1
            ]
            body = table.drop(columns="settings").rename_axis(None).to_string()
            sections.append("\n".join([heading, body, *settings]))
        return "\n\n".join(sections) + "\n"

    def _compare_scores(self, summary: RunSummary, reference: RunSummary) -> str:
        labels = summary.labels.loc[summary.labels.index.intersection(reference.labels.index)]
        if labels.empty or not labels.equals(reference.labels.loc[labels.index]):
            return ""
        first, second = summary.probabilities, reference.probabilities
        difference = self.metric.compute(first, labels) - self.metric.compute(second, labels)
        text = format_significance(
            self.metric, difference, compute_paired_p_value(self.metric, [first], [second], labels)
        )
        is_same_set = len(labels) == len(summary.labels) == len(reference.labels)
        return text if is_same_set else f"{text} against {reference.run.name} on {len(labels):,} shared images"


def _format_group_name(group_index: int) -> str:
    return ascii_uppercase[group_index % 26] + str(group_index // 26 or "")


def _format_differing_settings(runs: list[Run]) -> dict[str, str]:
    """Each run's recipe name and overrides, without those common to all runs."""
    settings = {run.name: set(_iter_settings(run)) for run in runs}
    common = set.intersection(*settings.values()) if len(runs) > 1 else set()
    return {
        name: " ".join(sorted(values - common, key=lambda text: (not text.startswith("recipe="), text)))
        for name, values in settings.items()
    }


def _iter_settings(run: Run) -> Iterator[str]:
    metadata = run.metadata
    yield f"{'recipe' if metadata.recipe else 'rule'}={metadata.recipe_name}"
    if metadata.refit_of:
        yield f"refit_of={metadata.refit_of}"
    elif metadata.recipe:
        defaults = dict(flatten_config(build_recipe(get_recipe_name_or_default(metadata.recipe_name), {}).model_dump()))
        for key, value in flatten_config(metadata.recipe.model_dump()):
            if defaults.get(key) != value:
                yield f"{key}={str(value)[:40]}"
    elif metadata.ensemble:
        yield f"members={'+'.join(metadata.ensemble.members)}"
    if metadata.ensemble and metadata.ensemble.kind == "seeds":
        yield f"repeats={len(run.members)}"
    if metadata.parent_name:
        yield f"start_from={metadata.parent_name}"
    if metadata.outside_data:
        yield "outside-data"
