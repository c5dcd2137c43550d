from pathlib import Path

import pandas as pd
import pytest

from tests.support.helpers import train_tiny, train_until_interrupt


@pytest.mark.report
def test_history_and_curves_are_current_when_the_callback_runs(project_directory):
    observed = []

    def interrupt_after_two_epochs(row):
        directory = Path("working/runs/a")
        observed.append(
            (row["epoch"], len(pd.read_csv(directory / "history.csv")), (directory / "figures/curves.png").read_bytes())
        )
        if row["epoch"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_tiny(name="a", num_epochs=3, sample_fraction=0.2, on_epoch_end=interrupt_after_two_epochs)
    assert [item[:2] for item in observed] == [(1, 1), (2, 2)]
    assert observed[0][2] != observed[1][2]


def test_tensorboard_has_each_epoch_once_after_a_resume(project_directory, monkeypatch):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train_until_interrupt(monkeypatch, 2, num_epochs=3, tensorboard=True)
    run = train_tiny(num_epochs=3, tensorboard=True)
    scalars = events.EventAccumulator(str(run.folder / "tensorboard")).Reload().Scalars("validation/accuracy")
    assert [scalar.value for scalar in scalars] == pytest.approx(run.history["validation_accuracy"].tolist())
