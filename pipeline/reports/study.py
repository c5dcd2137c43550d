"""A study's results: each variant's mean over seeds, tested against the first variant."""

import pandas as pd

from pipeline.evaluation.classification import compute_class_accuracy
from pipeline.evaluation.metrics import METRICS
from pipeline.evaluation.statistics import compute_paired_p_value, compute_welch_p_value
from pipeline.reports.pages import format_table
from pipeline.reports.text import compute_generalization_gap, format_significance
from pipeline.runs.run import Run

COLUMN_FORMATS = {"gap": "{:+.1%}", "seconds": "{:,.0f}"}


class StudyResult:
    def __init__(self, runs: dict[str, list[Run]]) -> None:
        self.runs = runs
        baseline = next(iter(runs))
        self.metric = metric = METRICS[runs[baseline][0].metadata.metric]
        rows = {variant: self._summarize_variant(variant, baseline) for variant in runs}
        self.table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("variant").dropna(axis=1, how="all")
        score_formats = dict.fromkeys([metric.title, "spread"], "{:.2%}" if metric is METRICS["accuracy"] else "{:.4f}")
        self.formatted_table = format_table(self.table, COLUMN_FORMATS | score_formats)
        best, second = (metric.sign * self.table[metric.title]).nlargest(2).index
        self.best_run = max(runs[best], key=lambda run: metric.sign * run.compute_score())
        self.conclusion = (
            f"The best variant on validation is {best}. "
            f"Its difference from {second} is {self._compare_variants(best, second)}."
        )
        if len(runs[baseline]) == 1:
            self.conclusion += " One seed tests only validation sampling error; REPEATS=3 adds the variance over seeds."

    def format_text(self) -> str:
        return f"\n{self.formatted_table.rename_axis(None).to_string()}\n{self.conclusion}"

    def _summarize_variant(self, variant: str, baseline: str) -> dict[str, object]:
        runs = self.runs[variant]
        class_accuracy = pd.concat([compute_class_accuracy(*run.validation) for run in runs], axis=1).mean(axis=1)
        return {
            self.metric.title: self._compute_scores(variant).mean(),
            "spread": self._compute_scores(variant).std(),
            "gap": pd.Series(map(compute_generalization_gap, runs), dtype=float).mean(),
            "weakest class": f"{class_accuracy.idxmin()} {class_accuracy.min():.1%}",
            "seconds": sum(run.result.seconds for run in runs) / len(runs),
            "against the first": "" if variant == baseline else self._compare_variants(variant, baseline),
        }

    def _compute_scores(self, variant: str) -> pd.Series:
        return pd.Series([run.compute_score() for run in self.runs[variant]], dtype=float)

    def _compare_variants(self, first: str, second: str) -> str:
        """Significant only if both the test over images and, with repeats, the test over seeds are."""
        groups = [[run.validation.probabilities for run in self.runs[name]] for name in (first, second)]
        p_value = compute_paired_p_value(self.metric, groups[0], groups[1], self.runs[first][0].validation.labels)
        first_scores, second_scores = self._compute_scores(first), self._compute_scores(second)
        if len(first_scores) > 1 and first_scores.std() + second_scores.std() > 0:
            p_value = max(p_value, compute_welch_p_value(first_scores, second_scores))
        return format_significance(self.metric, first_scores.mean() - second_scores.mean(), p_value)
