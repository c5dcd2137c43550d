import torch

import pipeline
from pipeline.training.trainer import Trainer
from tests.support.helpers import FULL_DATA_OVERRIDES, raises_pipeline_error, train_tiny


def test_train_converges_and_logs_metrics(project_directory, capsys):
    run = train_tiny(num_epochs=5, **FULL_DATA_OVERRIDES)
    output = capsys.readouterr().out
    assert run.accuracy > 0.5
    assert list(run.history.index) == [1, 2, 3, 4, 5]
    for text in ("Device:", "320 training and 80 validation", "parameters", "Epoch 5/5", "95% interval", "f1-score"):
        assert text in output


def test_best_epoch_is_kept_and_plateau_reduces_lr(project_directory, monkeypatch):
    accuracies, observed = iter([0.5, 0.9, 0.7, 0.6]), []

    def evaluate_scripted(trainer, *_):
        observed.append(trainer.model.network[-1].weight.detach().clone())
        return {"validation_loss": 1.0, "validation_accuracy": next(accuracies)}

    monkeypatch.setattr(Trainer, "evaluate", evaluate_scripted)
    run = train_tiny(num_epochs=4, resolutions=[], learning_rate=0.004, schedule={"patience": 0, "factor": 0.5})
    assert run.result.best_epoch == 2
    assert torch.equal(pipeline.load(run).network[-1].weight, observed[1].cpu())
    assert run.history["learning_rate"].tolist() == [0.004, 0.004, 0.004, 0.002]


def test_training_without_validation_keeps_the_last_epoch(project_directory):
    run = train_tiny(recipe="fast", validation_fraction=0)
    assert (len(run.trained_on), run.accuracy, run.result.best_epoch) == (400, None, 2)


def test_tiny_sample_avoids_a_batch_of_one(project_directory):
    run = pipeline.train("deep-classic", sample_fraction=0.0001, batch_size=9, num_epochs=1)
    assert (len(run.trained_on), run.result.validation.count) == (10, 10)


def test_non_finite_loss_raises(project_directory):
    with raises_pipeline_error("loss became (nan|inf).*LEARNING_RATE"):
        pipeline.train("basic", learning_rate=1e6, optimizer={"kind": "sgd"}, batch_size=20, num_epochs=1)
    with raises_pipeline_error("no run"):
        pipeline.predict()


def test_callers_rng_state_is_preserved(project_directory):
    initial_state = torch.get_rng_state()
    train_tiny()
    pipeline.predict()
    assert torch.equal(torch.get_rng_state(), initial_state)
