"""Keeping history.csv, the learning curves and TensorBoard current during training."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import pandas as pd

from pipeline.runs.run import Run
from pipeline.utils.errors import import_extra
from pipeline.utils.files import write_atomic
from pipeline.utils.progress import EpochCallback


@dataclass(frozen=True)
class Monitoring:
    on_epoch_end: EpochCallback | None = None
    tensorboard: bool = False
    plot_curves: bool = True


@contextmanager
def monitor_training(
    run: Run, history: list[dict[str, float]], monitoring: Monitoring, plot_interval_seconds: float
) -> Iterator[EpochCallback]:
    """Yield the callback for each epoch. `history` is the list that the trainer appends to."""
    writer, last_plot_time = None, time.monotonic()

    def record_epoch(row: dict[str, float]) -> None:
        nonlocal last_plot_time
        is_last_epoch = len(history) == len(run.metadata.plan)  # the report plots that one
        is_plot_due = not is_last_epoch and time.monotonic() - last_plot_time >= plot_interval_seconds
        with suppress(PermissionError):  # Windows cannot replace a file that a spreadsheet or viewer has open
            write_history(run, history)
            if monitoring.plot_curves and is_plot_due:
                plot_history(run, history)
                last_plot_time = time.monotonic()
        if writer:
            write_events(row)
        if monitoring.on_epoch_end:
            monitoring.on_epoch_end(row)

    def write_events(row: dict[str, float]) -> None:
        assert writer is not None
        for key, value in row.items():
            if key != "epoch":
                writer.add_scalar(
                    key.replace("training_", "training/").replace("validation_", "validation/"), value, row["epoch"]
                )
        writer.flush()

    with ExitStack() as exit_stack:
        if monitoring.tensorboard:
            import_extra("tensorboard", "tensorboard", "TENSORBOARD=1")
            from torch.utils.tensorboard import SummaryWriter

            # Events of an interrupted attempt are replaced by those of its checkpoint.
            writer = exit_stack.enter_context(SummaryWriter(str(run.folder / "tensorboard"), purge_step=0))
            for row in history:
                write_events(row)
        yield record_epoch


def write_history(run: Run, history: list[dict[str, float]]) -> None:
    write_atomic(run.folder / "history.csv", pd.DataFrame(history).to_csv(index=False, lineterminator="\n"))


def plot_history(run: Run, history: list[dict[str, float]]) -> None:
    from pipeline.reports.charts import plot_learning_curves

    write_atomic(
        run.folder / "figures" / "curves.png", plot_learning_curves(pd.DataFrame(history).set_index("epoch"), None)
    )
