"""The objects that a command builds from its settings."""

from functools import cached_property
from typing import NamedTuple

import pandas as pd

from pipeline.config.settings import Settings
from pipeline.data.competition import Competition, DataOptions
from pipeline.experiments.run_lookup import resolve_run
from pipeline.experiments.runtime import Runtime
from pipeline.runs.run import Run
from pipeline.runs.store import RunStore
from pipeline.submission.formats import read_solution


class NextStep(NamedTuple):
    """The commands to suggest afterwards, and the settings that they need beyond the current paths."""

    command_names: str
    settings: dict[str, object]


class CommandContext:
    def __init__(self, settings: Settings, runtime: Runtime) -> None:
        self.settings, self.runtime = settings, runtime
        self.next_step: NextStep | None = None
        # Set when a command returns a result for only part of its input; the process then exits with an error.
        self.partial_failure: str | None = None

    @cached_property
    def competition(self) -> Competition:
        settings = self.settings
        explicit_metric = {"metric": settings.metric} if settings.metric else {}
        options = DataOptions(
            name=settings.competition if "competition" in settings.model_fields_set else None,
            layout=settings.layout.model_copy(update=explicit_metric),
            num_workers=settings.num_workers,
            search_kaggle="input_dir" not in settings.model_fields_set,
            label_matching=settings.label_matching,
            allow_unlabelled=settings.allow_unlabelled,
        )
        return Competition(settings.input_dir, settings.working_dir / "cache", options)

    @cached_property
    def store(self) -> RunStore:
        return RunStore(self.settings.working_dir)

    @cached_property
    def solution(self) -> pd.Series | None:
        """The answer key, with the classes' spelling. It is used only for reporting."""
        if self.settings.solution is None:
            return None
        if not self.competition.has_training_data():  # the answer key then defines the classes
            return read_solution(self.settings.solution, None, None)
        return read_solution(self.settings.solution, self.competition.submission_format, self.competition.classes)

    def resolve_run(self) -> Run:
        return resolve_run(self.settings, self.competition, self.store)

    def suggest_next(self, command_names: str, **settings: object) -> None:
        self.next_step = NextStep(command_names, settings)
