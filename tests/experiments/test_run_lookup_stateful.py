"""A model-based test: whatever the sequence of commands, the submission comes from the expected run."""

import contextlib
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import pipeline
from pipeline.runs.run import Run
from pipeline.submission.writer import find_submission_metadata, read_submission_metadata
from pipeline.utils.errors import PipelineError
from tests.support.helpers import snapshot_files

MINIMAL_OVERRIDES = {
    "recipe": "basic",
    "model": {"stages": [[2]], "hidden": 0},
    "num_epochs": 1,
    "sample_fraction": 0.1,
}
names = st.sampled_from(["a", "b"])


class RunLookupStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        for directory in ("working/runs", "submissions"):
            shutil.rmtree(directory, ignore_errors=True)
        self.identities = {}  # of the runs that exist, by name
        self.submission_identities = {}  # the identity that wrote <name>.csv
        self.candidates = []  # what a predict without RUN could refer to, as (name, identity)
        self.is_study_latest = False
        self.submitted_run = None
        self.unmanaged_contents = set()

    def record_run(self, run):
        self.identities[run.name] = run.metadata.identity
        self.candidates, self.is_study_latest = [(run.name, run.metadata.identity)], False

    @rule(name=names, seed=st.integers(0, 1))
    def train(self, name, seed):
        with contextlib.suppress(PipelineError):  # the name is taken
            self.record_run(pipeline.train(name=name, seed=seed, **MINIMAL_OVERRIDES))

    @rule(name=names)
    def quick(self, name):
        if name not in self.identities:
            pipeline.quick(name=name, seed=9, test_sample_fraction=1, **MINIMAL_OVERRIDES)
            self.identities[name] = Run(Path("working/runs", name)).metadata.identity

    @rule()
    def study(self):
        Path("s.toml").write_text("[variants.x]\nseed = 7\n[variants.y]\nseed = 8\n")
        best_variant = pipeline.study("s.toml", **MINIMAL_OVERRIDES)["accuracy"].idxmax()
        run = Run(next(Path("working/runs").glob(f"s-{best_variant}-*")))
        self.identities[run.name] = run.metadata.identity
        previous = self.candidates[1:] if self.is_study_latest else self.candidates
        self.candidates, self.is_study_latest = [(run.name, run.metadata.identity), *previous], True

    @rule()
    def blend(self):
        if {"a", "b"} <= set(self.identities):
            self.record_run(pipeline.blend(["a", "b"]))

    @rule(name=names)
    def delete(self, name):
        if self.identities.pop(name, None):
            shutil.rmtree(Path("working/runs", name))
            self.submission_identities.pop(name, None)

    @rule(content=st.sampled_from([b"id,label\n1,ring\n", b"notes"]))
    def write_unmanaged_file(self, content):
        Path("submissions").mkdir(exist_ok=True)
        if self.submitted_run or not Path("submissions/submission.csv").exists():
            Path("submissions/submission.csv").write_bytes(content)
            self.unmanaged_contents.add(content)
            self.submitted_run = None

    @rule(name=st.none() | names)
    def predict(self, name):
        expected = [(name, self.identities.get(name))] if name else self.candidates
        if len(expected) == 1 and expected[0] in self.identities.items():
            pipeline.predict(name)
            self.submitted_run = expected[0]
            self.submission_identities.update(expected)
        else:
            with pytest.raises(PipelineError):
                pipeline.predict(name)

    @rule(name=names)
    def score(self, name):
        if name in self.submission_identities:
            assert pipeline.score(run=name, solution="solution.csv") >= 0
        elif name not in self.identities or read_identity(f"submissions/{name}.csv") != self.identities[name]:
            with pytest.raises(PipelineError):
                pipeline.score(run=name, solution="solution.csv")

    @invariant()
    def check_submission_directory(self):
        if self.submitted_run:
            metadata = read_submission_metadata(Path("submissions/submission.csv"))
            assert (metadata.run, metadata.identity) == self.submitted_run
        assert self.unmanaged_contents <= set(snapshot_files("submissions").values())


def read_identity(path):
    metadata = find_submission_metadata(Path(path))
    return metadata and metadata.identity


@pytest.mark.slow
def test_commands_always_resolve_the_expected_run(project_directory, monkeypatch):
    monkeypatch.setattr("pipeline.commands.study.write_comparison_page", lambda *_: None)
    run_state_machine_as_test(RunLookupStateMachine, settings=settings(max_examples=8, stateful_step_count=16))
