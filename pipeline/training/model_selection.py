"""Selecting the best epoch, and early stopping."""

from pipeline.config.recipe import Recipe
from pipeline.evaluation.metrics import METRICS
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.plan import EpochPlan


def get_epoch_objective(row: dict[str, float], metric_name: str) -> float:
    """Higher is better. 0 without validation."""
    return METRICS[metric_name].sign * row.get(f"validation_{metric_name}", 0)


def is_best_epoch(checkpoint: Checkpoint, metric_name: str) -> bool:
    """Whether the last epoch has the best `metric_name`. The later epoch is selected on a tie or without validation."""
    if not checkpoint.best_epoch:
        return True
    last, best = checkpoint.history[-1], checkpoint.history[checkpoint.best_epoch - 1]
    return get_epoch_objective(last, metric_name) >= get_epoch_objective(best, metric_name)


def should_stop_early(history: list[dict[str, float]], plan: list[EpochPlan], recipe: Recipe) -> bool:
    """Only full-resolution epochs count, and a tie is no improvement."""
    rows = (row for row, epoch in zip(history, plan, strict=False) if epoch.scale == 1)
    objectives = [get_epoch_objective(row, recipe.metric) for row in rows]
    if recipe.early_stopping_patience is None or not objectives:
        return False
    return len(objectives) - 1 - objectives.index(max(objectives)) >= recipe.early_stopping_patience
