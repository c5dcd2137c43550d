"""Finishing an interrupted run with its best epoch so far."""

import logging

from pipeline.data.competition import Competition
from pipeline.experiments.monitoring import Monitoring
from pipeline.experiments.run_spec import is_trained_on
from pipeline.experiments.runtime import Runtime
from pipeline.experiments.train_run import train_models
from pipeline.models.custom import verify_model_factory
from pipeline.runs.run import Run
from pipeline.training.checkpoint import load_checkpoint
from pipeline.utils.errors import PipelineError
from pipeline.utils.files import hash_parts, lock_directory

logger = logging.getLogger(__name__)


def finalize_run(run: Run, competition: Competition, runtime: Runtime) -> Run:
    with lock_directory(run.folder):
        run = Run(run.folder)  # another process may have changed it
        if run.is_finished:
            return run
        resume_remedy = f"Resume it with make train RUN={run.name}."
        if run.members:
            raise PipelineError(f"Run {run.name} has several models, and finalize needs one. {resume_remedy}")
        if run.metadata.refit_of:  # it would be ranked by the score of a longer training
            raise PipelineError(f"Run {run.name} is a refit, which has no best epoch. Resume it with make refit.")
        if not (epoch_count := len(load_checkpoint(run.checkpoint_path).history)):
            raise PipelineError(f"Run {run.name} has no checkpoint of a complete epoch. {resume_remedy}")
        if not is_trained_on(run, competition):
            raise PipelineError(f"Run {run.name} was trained on other images or labels. Restore them.")
        if epoch_count < len(run.metadata.plan):
            if run.metadata.plan[epoch_count - 1].scale < 1:
                logger.warning(f"Run {run.name} has not reached full resolution, so its accuracy will be low.")
            if run.recipe.model.kind == "own":
                verify_model_factory(runtime.model_factory, run.recipe.model)
            # A new identity, so that train does not reuse this run as the fully trained run.
            identity = hash_parts(run.metadata.identity, f"finalized after {epoch_count} epochs")
            run.update_metadata(identity=identity, plan=run.metadata.plan[:epoch_count], is_finalized=True)
        train_models(run, None, competition, runtime, Monitoring())
    return run
