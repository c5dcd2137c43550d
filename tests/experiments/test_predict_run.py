import shutil

import numpy as np
import torch

import pipeline
from tests.support.helpers import edit_table, flip_byte, read_7z, replace_7z_images, train_tiny


def test_predictions_are_batch_invariant(trained_run):
    full_batch = pipeline.probabilities()
    shutil.rmtree(trained_run.folder / "test")
    edit_table("input/sampleSubmission.csv", lambda table: table.iloc[[90, 7, 41]])
    assert pipeline.probabilities(layout={"extra_test_images": True}).equals(full_batch.loc[[91, 8, 42]])


def test_validation_and_test_use_the_same_predictor(trained_run):
    shutil.copy("input/train.7z", "input/test.7z")
    shutil.copy("input/trainLabels.csv", "input/sampleSubmission.csv")
    validation = pipeline.probabilities(part="validation")
    assert np.allclose(pipeline.probabilities().loc[validation.index], validation, rtol=1e-12, atol=0)


def test_predictions_are_cached_unless_stale_or_corrupt(trained_run, capsys):
    expected = pipeline.probabilities()
    capsys.readouterr()
    pipeline.predict()
    assert "Predicting" not in capsys.readouterr().out
    flip_byte(next(trained_run.folder.glob("test/*/*.npz")))
    assert pipeline.probabilities().equals(expected)
    replace_7z_images("input/test.7z", _1=read_7z("input/test.7z")["test/2.png"])
    assert pipeline.probabilities().loc[1].tolist() == expected.loc[2].tolist()


def test_loaded_model_matches_probabilities(project_directory):
    run = train_tiny(views={"count": 1})
    model = pipeline.load(run)
    images = torch.stack([image for image, _ in pipeline.dataset("test", transform=model.preprocess)])
    assert isinstance(model, torch.nn.Module)
    assert np.allclose(model(images).softmax(1).detach(), pipeline.probabilities()[model.classes], atol=0.03)
