"""Plain-text summaries of a run."""

import shlex

import numpy as np
import pandas as pd

from pipeline.config.adaptation import REFERENCE_SIDE_LENGTH
from pipeline.config.catalog import build_recipe, get_recipe_name_or_default
from pipeline.config.recipe import SECTION_NAMES, CustomModelConfig, Hyperparameters
from pipeline.data.labels import CIFAR_CLASSES
from pipeline.evaluation import classification
from pipeline.evaluation.metrics import METRICS, Metric
from pipeline.evaluation.statistics import SIGNIFICANCE_LEVEL, compute_wilson_interval
from pipeline.runs.run import Run

EXTERNAL_DATA_NOTE = (
    "It uses a pretrained backbone, which is external data: its score is not comparable with the competition's."
)
OVERFITTING_GAP = 0.05
UNDERFITTING_ACCURACY = 0.85
MAX_PRINTED_MATRIX_CLASSES = 20


def format_duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def format_accuracy(accuracy: float, image_count: int) -> str:
    low, high = compute_wilson_interval(accuracy, image_count)
    return f"{accuracy:.2%} (95% interval {low:.2%} to {high:.2%}, {image_count:,} images)"


def format_metric_score(metric_name: str, score: float, image_count: int) -> str:
    metric = METRICS[metric_name]
    if metric_name == "accuracy":
        return format_accuracy(score, image_count)
    return f"{metric.format_score(score)} ({metric.title}, {image_count:,} images)"


def format_significance(metric: Metric, difference: float, p_value: float) -> str:
    conclusion = "not significant" if p_value > SIGNIFICANCE_LEVEL else "significant"
    p_text = "p<0.001" if p_value < 0.001 else f"p={p_value:.3f}"
    difference_text = f"{100 * difference:+.2f} points" if metric is METRICS["accuracy"] else f"{difference:+.4f}"
    return f"{conclusion} ({difference_text}, {p_text})"


def format_validation_summary(run: Run) -> str:
    validation, ensemble = run.validation_metrics, run.metadata.ensemble
    if validation is None:
        cause = "no image was held out" + (" by every member" if ensemble else "")
        lines = [f"Run {run.name} has no validation score: {cause}.", *_describe_model(run)]
        if ensemble and run.metadata.recipe is None and any(member.metadata.refit_of for member in run.members):
            members = zip(run.members, ensemble.members, strict=True)
            names = " ".join(member.metadata.refit_of or name for member, name in members)
            lines.append(f'To estimate its score, blend the originals of its refits: RUNS="{names}".')
        return "\n".join(lines)
    split_name = "out-of-fold" if ensemble and ensemble.kind == "folds" else "validation"
    accuracy = format_accuracy(validation.accuracy, validation.count)
    lines = [f"Run {run.name}: {split_name} accuracy {accuracy}, loss {validation.loss:.3f}.", *_describe_model(run)]
    if (metric_name := run.metadata.metric) != "accuracy":
        lines.insert(1, f"It scores {format_metric_score(metric_name, run.compute_score(), validation.count)}.")
    confusion_matrix = classification.compute_confusion_matrix(*run.validation).rename_axis(index=None, columns=None)
    class_metrics = classification.compute_class_metrics(confusion_matrix).rename_axis(None)
    lines += ["", class_metrics.to_string(float_format="{:.3f}".format, col_space=10), ""]
    if len(confusion_matrix) <= MAX_PRINTED_MATRIX_CLASSES:
        abbreviated = confusion_matrix.rename(columns=lambda name: name[:6])
        lines += ["Confusion matrix (rows are true classes):", abbreviated.to_string(), ""]
    return "\n".join(lines)


def _describe_model(run: Run) -> list[str]:
    ensemble = run.metadata.ensemble
    if ensemble is None:
        line = f"Its weights are from epoch {run.result.best_epoch} of {len(run.history)}."
        if run.metadata.is_finalized or (len(run.history) < run.recipe.num_epochs and not run.recipe.minutes):
            action = "was finalized" if run.metadata.is_finalized else "stopped early"
            line += f" It {action}, out of {run.recipe.num_epochs} planned epochs."
    elif ensemble.kind in ("folds", "seeds") and run.result.validation:
        accuracies = pd.Series([member.accuracy for member in run.members])
        line = f"Its {ensemble.kind} score {', '.join(map('{:.2%}'.format, accuracies))}: "
        line += f"a mean of {accuracies.mean():.2%} and a standard deviation of {accuracies.std():.2%}."
    elif ensemble.kind == "cascade":
        first_name, second_name = ensemble.members
        line = f"It uses {first_name} at a confidence of {ensemble.threshold:.1%} or more, and {second_name} otherwise."
        if run.result.validation:
            labels = run.validation.labels
            first_probabilities, second_probabilities = (p.loc[labels.index] for p in run.list_member_probabilities())
            deferred_fraction = ensemble.compute_member_weights(first_probabilities.max(axis=1))[1].mean()
            line += f" It defers {deferred_fraction:.0%} of the validation images;"
            second_accuracy = classification.get_correct_mask(second_probabilities, labels).mean()
            line += f" {second_name} alone scores {second_accuracy:.2%}."
    else:
        terms = (f"{name} ({weight:.0%})" for name, weight in zip(ensemble.members, ensemble.weights, strict=True))
        line = f"It averages {', '.join(terms)}."
    if run.metadata.refit_of:
        score = METRICS[run.metadata.metric].format_score(run.compute_score())
        line += f" It is a refit of {run.metadata.refit_of}, and is ranked by that run's validation score, {score}."
        if (fraction := run.scored_run.recipe.sample_fraction) < 1:
            line += f" That run had only {fraction:.0%} of the images, so the score underestimates this one."
    return [line, EXTERNAL_DATA_NOTE] if run.metadata.outside_data else [line]


def compute_generalization_gap(run: Run) -> float | None:
    """Training accuracy minus validation accuracy. None for a blend."""
    models = run.list_models() if run.metadata.recipe else []
    accuracies = [model.result.training_accuracy for model in models if model.result.training_accuracy is not None]
    return sum(accuracies) / len(accuracies) - run.accuracy if accuracies and run.accuracy is not None else None


def summarize_findings(run: Run) -> list[str]:
    sentences = _describe_model(run)
    if validation := run.result.validation:
        if (gap := compute_generalization_gap(run)) is not None:
            sentences.append(_describe_generalization(validation.accuracy + gap, validation.accuracy))
        if pairs := _list_confused_pairs(classification.compute_confusion_matrix(*run.validation)):
            lowest_accuracies = classification.compute_class_accuracy(*run.validation).nsmallest(3)
            classes = ", ".join(f"{name} ({accuracy:.1%})" for name, accuracy in lowest_accuracies.items())
            sentences.append(f"The least accurate classes are {classes}.")
            sentences.append(f"The most confused pairs are {', '.join(pairs)}.")
        confidence = run.validation.probabilities.max(axis=1).mean()
        sentences.append(f"Its mean confidence is {confidence:.0%}, at an accuracy of {validation.accuracy:.0%}.")
    return sentences


def _describe_generalization(training_accuracy: float, validation_accuracy: float) -> str:
    gap = training_accuracy - validation_accuracy
    prefix = f"It scores {training_accuracy:.1%} on training images and {validation_accuracy:.1%} on validation"
    prefix += f", a gap of {100 * gap:+.1f} points"
    if gap > OVERFITTING_GAP:
        return f"{prefix}: it overfits. More augmentation, dropout or images would reduce the gap."
    if max(training_accuracy, validation_accuracy) < UNDERFITTING_ACCURACY:
        return f"{prefix}: it underfits. More epochs or a larger network should help."
    return f"{prefix}: no sign of harmful overfitting."


def _list_confused_pairs(confusion_matrix: pd.DataFrame) -> list[str]:
    counts, classes = np.triu(confusion_matrix.to_numpy() + confusion_matrix.to_numpy().T, k=1), confusion_matrix.index
    rows, columns = np.unravel_index(np.argsort(-counts, axis=None, kind="stable")[:3], counts.shape)
    pairs = ((row, column) for row, column in zip(rows, columns, strict=True) if counts[row, column])
    return [f"{classes[row]} and {classes[column]} ({counts[row, column]:,})" for row, column in pairs]


def format_reproduction_command(run: Run) -> str:
    metadata, recipe = run.metadata, run.metadata.recipe
    metric_arguments = [f"METRIC={metadata.metric}"] if metadata.metric != "accuracy" else []
    if recipe is None:
        members = " ".join(metadata.ensemble.members if metadata.ensemble else [])
        return shlex.join(["make", "blend", f"RUNS={members}", f"RULE={metadata.recipe_name}", *metric_arguments])
    is_custom = isinstance(recipe.model, CustomModelConfig)
    model_arguments = ["MODEL_FACTORY=your_module:your_function"] if is_custom else []
    model_arguments += [f"REPEATS={len(run.members)}"] if run.members and not recipe.folds else []
    if metadata.refit_of:
        return shlex.join(["make", "refit", f"RUN={metadata.refit_of}", f"SEED={recipe.seed}", *model_arguments])
    recipe_name = get_recipe_name_or_default(metadata.recipe_name)
    defaults = build_recipe(recipe_name, {})
    changed_keys = [key for key, value in recipe if value != getattr(defaults, key)]
    arguments = [f"RECIPE={recipe_name}"]
    arguments += [
        f"{key.upper()}={getattr(recipe, key)}" for key in changed_keys if key in Hyperparameters.model_fields
    ]
    if set(changed_keys) & (set(SECTION_NAMES) - ({"model"} if is_custom else set())):
        arguments.append(f"CONFIG={(run.folder / 'recipe.toml').as_posix()}")
    arguments += [*model_arguments, *metric_arguments]
    height, width = metadata.image_size
    is_cifar_size = height == REFERENCE_SIDE_LENGTH and metadata.classes == list(CIFAR_CLASSES)
    arguments += [f"IMAGE_SIZE={height}"] if height == width and not is_cifar_size else []
    arguments += [f"START_FROM={metadata.parent_name}"] if metadata.parent_name else []
    return shlex.join(["make", "train", *arguments])
