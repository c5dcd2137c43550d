"""What tune, its pruning and refit gain on CIFAR-10."""

import statistics
from pathlib import Path

import pandas as pd

from benchmarks.project import Project
from benchmarks.results import Rows

REFIT_SEEDS = (101, 102, 103)


def measure_tuning(directory: Path, input_dir: Path, solution_path: Path) -> Rows:
    """Each recipe is trained on the search's own sample."""
    project, rows = Project(directory, input_dir, recipe="basic", sample_fraction=0.1), []
    project.run_command("train", name="baseline")
    rows.append({"search": "none", "test accuracy": f"{project.score_run('baseline', solution_path):.1%}"})
    for name, prune in (("pruned", 1), ("unpruned", 0)):
        earlier_paths = set(directory.glob("tuning/*/tuned.toml"))
        project.run_command("tune", trials=20, prune=prune)
        (recipe_path,) = set(directory.glob("tuning/*/tuned.toml")) - earlier_paths
        project.run_command("train", config=recipe_path, name=name, retrain=1)
        trials = pd.read_csv(recipe_path.with_name("trials.csv"))
        row = {
            "search": f"`PRUNE={prune}`",
            "test accuracy": f"{project.score_run(name, solution_path):.1%}",
            "epochs": str(trials["epochs"].sum()),
            "time of the trials": f"{trials['seconds'].sum():.0f} s",
        }
        rows.append(row)
    return rows


def measure_refit(directory: Path, input_dir: Path, solution_path: Path) -> Rows:
    project, scores = Project(directory, input_dir), {"original": [], "refit": []}
    settings = {"recipe": "small", "sample_fraction": 1, "validation_fraction": 0.1, "num_epochs": 2}
    for seed in REFIT_SEEDS:
        project.run_command("train", **settings, overrides="schedule.kind=cosine", seed=seed, name=f"original-{seed}")
        project.run_command("refit", run=f"original-{seed}", name=f"refit-{seed}")
        for kind, kind_scores in scores.items():
            kind_scores.append(project.score_run(f"{kind}-{seed}", solution_path))
    return [
        {"run": kind, "test accuracy by seed": ", ".join(map("{:.1%}".format, values))}
        | {"mean": f"{statistics.mean(values):.1%}"}
        for kind, values in scores.items()
    ]
