"""The named recipes and studies, defined by the TOML files in this directory."""

from functools import cache
from pathlib import Path

from pipeline.config.loading import (
    RawConfig,
    deep_merge,
    expand_home_directory,
    normalize_keys,
    read_toml,
    validate_config,
)
from pipeline.config.recipe import SECTION_NAMES, Recipe
from pipeline.utils.errors import PipelineError, format_suggestion

CATALOG_DIRECTORY = Path(__file__).parent


@cache
def load_named_recipes() -> dict[str, RawConfig]:
    """Each recipe's configuration, merged over its `base`."""
    recipes: dict[str, RawConfig] = {}
    for name, config in read_toml(CATALOG_DIRECTORY / "recipes.toml").items():
        recipes[name] = deep_merge(recipes[config.pop("base")], config) if "base" in config else config
    return recipes


def build_recipe(name: str, overrides: RawConfig) -> Recipe:
    recipes = load_named_recipes()
    if name not in recipes:
        suggestion = format_suggestion(name, recipes)
        raise PipelineError(f"RECIPE={name} is not a recipe.{suggestion} Recipes: {', '.join(recipes)}.")
    base = {key: value for key, value in recipes[name].items() if key not in ("description", "adapt")}
    if is_complete_recipe(overrides):  # do not inherit keys added to the named recipe in a later release
        base = {key: value for key, value in base.items() if key not in overrides}
    return validate_config(Recipe, deep_merge(base, overrides))


def is_complete_recipe(overrides: RawConfig) -> bool:
    """Whether `overrides` has every section, as a run's recipe.toml does. A custom model's has no `model`."""
    has_kinds = all(
        isinstance(overrides.get(key), dict) and "kind" in overrides[key] for key in ("optimizer", "schedule")
    )
    return has_kinds and set(SECTION_NAMES) - {"model"} <= set(overrides)


@cache
def load_known_competitions() -> dict[str, RawConfig]:
    return read_toml(CATALOG_DIRECTORY / "competitions.toml")


def get_recipe_name_or_default(name: str) -> str:
    """A stored run may name a recipe that this version lacks."""
    return name if name in load_named_recipes() else "deep"


def load_study_variants(study: str) -> dict[str, RawConfig]:
    """Each variant's settings. Keys outside the `variants` tables apply to all variants."""
    built_in = {path.stem: path for path in sorted((CATALOG_DIRECTORY / "studies").glob("*.toml"))}
    path = built_in.get(study.lower(), expand_home_directory(study))
    if not path.is_file():
        suggestion = format_suggestion(study, built_in)
        raise PipelineError(f"STUDY={study} is not a study.{suggestion} Use {', '.join(built_in)} or a TOML file.")
    shared = normalize_keys(read_toml(path))
    variants = shared.pop("variants", None)
    if not isinstance(variants, dict) or len(variants) < 2 or not all(isinstance(v, dict) for v in variants.values()):
        raise PipelineError(f"{path} needs two or more tables such as [variants.plain]. See docs/studies.md.")
    return {name.replace("_", "-"): deep_merge(shared, variant) for name, variant in variants.items()}
