"""Writing recipes as TOML files that CONFIG accepts."""

from pathlib import Path

import tomli_w

from pipeline.config.catalog import get_recipe_name_or_default
from pipeline.config.recipe import CustomModelConfig
from pipeline.config.settings import Settings
from pipeline.runs.run import Run
from pipeline.utils.files import write_atomic

# They concern the search, not the recipe that it finds.
SEARCH_SETTINGS = ("trials", "search_space", "prune", "config", "name", "run", "runs", "retrain")


def write_tuned_recipe(directory: Path, best_settings: Settings) -> Path:
    """Return the path of the recipe file. It also has the settings that locate the data."""
    values = {"recipe": best_settings.recipe} | best_settings.get_explicit_values() | {"sample_fraction": 1}
    if callable(factory := best_settings.model_factory):  # omitting it would train the recipe's own model
        values["model_factory"] = f"{factory.__module__}:{getattr(factory, '__qualname__', type(factory).__name__)}"
    config = {
        key: value.resolve().as_posix() if isinstance(value, Path) else value
        for key, value in sorted(values.items())
        if key not in SEARCH_SETTINGS and value not in (None, {})
    }
    path = directory / "tuned.toml"
    write_atomic(path, tomli_w.dumps(config))
    return path


def write_run_recipe(run: Run) -> None:
    if (recipe := run.metadata.recipe) and not run.metadata.refit_of:
        excluded = {"model"} if isinstance(recipe.model, CustomModelConfig) else None
        config = {"recipe": get_recipe_name_or_default(run.metadata.recipe_name)}
        config |= recipe.model_dump(exclude_none=True, exclude=excluded)
        write_atomic(run.folder / "recipe.toml", tomli_w.dumps(config))
