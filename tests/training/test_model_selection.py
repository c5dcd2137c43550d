import pytest

from pipeline.training.trainer import Trainer
from tests.support.helpers import train_tiny


@pytest.mark.parametrize(
    ("accuracies", "epoch_count"),
    [([0.5, 0.9, 0.7, 0.9, 1], 4), ([0.5, 0.5, 0.5, 1, 1], 3), ([0.1, 0.2, 0.3, 0.4, 0.5], 5)],
)
def test_training_stops_after_patience_epochs_without_improvement(
    project_directory, monkeypatch, accuracies, epoch_count
):
    rows = iter({"validation_loss": 1, "validation_accuracy": accuracy} for accuracy in accuracies)
    monkeypatch.setattr(Trainer, "evaluate", lambda *_: next(rows))
    run = train_tiny(num_epochs=5, early_stopping_patience=2, resolutions=[], sample_fraction=0.1)
    assert len(run.history) == epoch_count
