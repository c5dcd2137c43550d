import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import pipeline
from pipeline.evaluation.metrics import METRICS
from tests.support.helpers import train_tiny


@given(st.integers(0, 99))
def test_scores_match_scikit_learn_with_numeric_class_order(seed):
    generator = np.random.default_rng(seed)
    values, targets = generator.dirichlet(np.ones(11), 55), generator.permutation(55) % 11
    probabilities = pd.DataFrame(values).rename(columns=str).sort_index(axis=1).iloc[::-1]
    expected = {
        "accuracy": metrics.accuracy_score(targets, values.argmax(1)),
        "log_loss": metrics.log_loss(targets, values),
        "roc_auc": metrics.roc_auc_score(targets, values, multi_class="ovr"),
        "micro_f1": metrics.f1_score(targets, values.argmax(1), average="micro"),
        "macro_f1": metrics.f1_score(targets, values.argmax(1), average="macro"),
        "quadratic_kappa": metrics.cohen_kappa_score(targets, values.argmax(1), weights="quadratic"),
    }
    labels = pd.Series(targets).astype(str)
    assert {name: metric.compute(probabilities, labels) for name, metric in METRICS.items()} == pytest.approx(expected)


@pytest.mark.slow
def test_metric_selects_the_epoch_the_top_run_and_blend_weights(project_directory):
    run = train_tiny(metric="log_loss", num_epochs=4, resolutions=[])
    other = train_tiny(metric="log_loss", learning_rate=1e-6)
    assert run.result.best_epoch == run.history["validation_log_loss"].idxmin()
    table = pipeline.compare()
    assert table["log loss"].is_monotonic_increasing
    assert table["paired test"][other.name].startswith("significant")
    assert pipeline.report("top").parent == run.folder
    blends = [pipeline.blend([run, other], rule="fitted", metric=metric) for metric in ("log_loss", "macro_f1")]
    assert blends[0].name != blends[1].name
