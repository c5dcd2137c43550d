"""Collecting the values that a comparison shows."""

import pandas as pd

from pipeline.data.competition import Competition
from pipeline.experiments.predict_run import read_cached_predictions
from pipeline.reports.comparison import RunSummary
from pipeline.runs.run import Run


def summarize_run(run: Run, competition: Competition, solution: pd.Series | None) -> RunSummary:
    return RunSummary(run, None if solution is None else read_cached_predictions(run, competition), solution)
