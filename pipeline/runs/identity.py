"""Run identities. Changing these functions would prevent the reuse of stored runs."""

from pathlib import Path

from pipeline.config.recipe import Recipe, TimmModelConfig
from pipeline.evaluation.ensemble import LIKELIHOOD_METRICS
from pipeline.runs.run import Run
from pipeline.utils.files import hash_file, hash_parts


def compute_run_identity(recipe: Recipe, data_hash: str, parent: Run | None, repeats: int = 1) -> str:
    identity = hash_parts(_serialize_recipe(recipe), data_hash, parent.result.weights_hash if parent else "")
    return identity if repeats == 1 else hash_parts(identity, f"repeats={repeats}")


def compute_ensemble_identity(rule: str, members: list[Run], metric_name: str) -> str:
    rule += f" for {metric_name}" if rule == "fitted" and metric_name not in LIKELIHOOD_METRICS else ""
    return hash_parts(rule, *map(_serialize_member, members))


def _serialize_recipe(recipe: Recipe) -> str:
    """Paths are replaced by content hashes. Defaults are omitted, so that a new field changes no identity."""
    if isinstance(recipe.model, TimmModelConfig) and (directory := Path(recipe.model.backbone)).is_dir():
        content_hash = hash_parts(*(hash_file(path) for path in sorted(directory.iterdir()) if path.is_file()))
        recipe = recipe.model_copy(update={"model": recipe.model.model_copy(update={"backbone": content_hash})})
    return recipe.model_dump_json(exclude_defaults=True, exclude={"model": {"structure"}})


def _serialize_member(run: Run) -> str:
    return run.metadata.identity + run.result.weights_hash + "".join(map(_serialize_member, run.members))
