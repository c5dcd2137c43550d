import os
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.data.labels import CIFAR_CLASSES
from tests.support.fake_cifar import write_fake_cifar
from tests.support.helpers import FULL_DATA_OVERRIDES, edit_table, raises_pipeline_error, run_cli, train_tiny


@pytest.mark.slow
def test_practice_builds_a_competition_from_a_local_copy(project_directory):
    cifar_dir = project_directory / "copy/cifar-10-batches-py"
    with raises_pipeline_error("no complete copy"):
        pipeline.practice(cifar_dir=cifar_dir)
    labels = np.arange(240) % 10
    environment = write_fake_cifar(cifar_dir.parent, np.repeat(labels * 25, 3072).reshape(240, -1).astype("u1"), labels)
    assert run_cli("practice", "--cifar-dir", cifar_dir, env=os.environ | environment).returncode == 0
    config = pipeline.practice()
    run = train_tiny(config=config, num_epochs=6, **FULL_DATA_OVERRIDES)
    assert run.metadata.classes == list(CIFAR_CLASSES)
    edit_table("input/trainLabels.csv", lambda table: table.assign(label=np.tile(CIFAR_CLASSES, 40)))
    with raises_pipeline_error("trained on the practice data"):
        pipeline.predict(run)
    assert pipeline.predict(config=config) == Path("working/practice/submissions/submission.csv")
    assert pipeline.score(config=config) > 0.2
    with raises_pipeline_error("comes from the practice data"):
        pipeline.submit(config=config)
