"""Executing training and prediction on every rank. Run as a module, this is a worker process for NPROC."""

import functools
import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from torch import Tensor

from pipeline.config.recipe import Recipe
from pipeline.data.mapped_images import MappedImages
from pipeline.distributed.collectives import get_world_size, is_main_process
from pipeline.distributed.launch import join_process_group
from pipeline.distributed.messages import receive_message, send_message
from pipeline.hardware.allocator import retain_freed_memory
from pipeline.hardware.device import DeviceContext, select_device, translate_oom_errors
from pipeline.inference.predictor import Predictor
from pipeline.models.build import ClassifierSpec, ModelFactory, build_classifier
from pipeline.models.classifier import Classifier
from pipeline.models.custom import import_model_factory
from pipeline.models.pretrained import TimmBackbone
from pipeline.training.checkpoint import Checkpoint
from pipeline.training.loader import ImageArrayDataset
from pipeline.training.plan import EpochPlan
from pipeline.training.time_budget import plan_for_time_budget
from pipeline.training.trainer import Trainer, TrainingInputs
from pipeline.utils.errors import PipelineError
from pipeline.utils.progress import EpochCallback

Method = TypeVar("Method", bound=Callable[..., Any])
MESSAGE_TYPES: dict[str, type] = {
    cls.__name__: cls
    for cls in (Checkpoint, ClassifierSpec, EpochPlan, ImageArrayDataset, MappedImages, Recipe, TrainingInputs)
}
REMOTE_METHODS: dict[str, Callable[..., Any]] = {}


def run_on_all_ranks(method: Method) -> Method:
    """Rank 0 broadcasts the call's positional arguments. Keyword-only arguments stay on rank 0."""
    REMOTE_METHODS[method.__name__] = method

    @functools.wraps(method)
    def call_method(self: "Executor", *arguments: Any, **local_arguments: Any) -> Any:
        if get_world_size() > 1:
            send_message([method.__name__, arguments])
        with self._translate_model_errors(), translate_oom_errors():
            return method(self, *arguments, **local_arguments)

    return cast(Method, call_method)


class Executor:
    """Holds this rank's replica of the current model."""

    _model: Classifier
    predictor: Predictor

    def __init__(self, context: DeviceContext, model_factory: str | ModelFactory | None) -> None:
        self.context, self.model_factory = context, model_factory

    def set_model(self, model: Classifier, spec: ClassifierSpec) -> None:
        self._model = model
        if isinstance(model.network, TimmBackbone):
            spec = spec.model_copy(
                update={"timm_architecture": model.network.architecture, "timm_arguments": model.network.arguments}
            )
        self._replicate_model(spec, model.state_dict())

    @run_on_all_ranks
    def _replicate_model(self, spec: ClassifierSpec, state_dict: dict[str, Tensor], /) -> None:
        if not is_main_process():
            # The factory comes from this rank's own settings: a message never names code to import.
            factory = import_model_factory(self.model_factory) if self.model_factory else None
            self._model = build_classifier(spec, factory)
            self._model.load_state_dict(state_dict)

    @run_on_all_ranks
    def plan_training(self, inputs: TrainingInputs, budget_seconds: float, model_count: int, /) -> list[EpochPlan]:
        return plan_for_time_budget(self._model, inputs, self.context, budget_seconds, model_count)

    @run_on_all_ranks
    def fit_model(
        self,
        inputs: TrainingInputs,
        checkpoint: Checkpoint,
        /,
        *,
        checkpoint_path: Path | None = None,
        on_epoch_end: EpochCallback | None = None,
    ) -> Checkpoint:
        """Train, and leave the best epoch's weights in the model."""
        checkpoint = Trainer(self._model, inputs, self.context).fit(checkpoint, checkpoint_path, on_epoch_end)
        self._model.load_state_dict(checkpoint.best_state_dict)
        return checkpoint

    @run_on_all_ranks
    def prepare_predictor(self, view_stages: list[list[int]], margin_threshold: float, /) -> None:
        self.predictor = Predictor(self._model, self.context, view_stages, margin_threshold)

    @run_on_all_ranks
    def predict_probabilities(self, pixels: np.ndarray, /) -> np.ndarray:
        return self.predictor.predict_probabilities(pixels)

    @contextmanager
    def _translate_model_errors(self) -> Iterator[None]:
        """A custom model can pass the probe and still fail later, for example at another batch size."""
        try:
            yield
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            is_in_model = any(frame.f_code is Classifier.forward.__code__ for frame, _ in frames)
            if isinstance(error, PipelineError | MemoryError) or not is_in_model or self._model.is_built_in:
                raise
            raise PipelineError(
                f"The model raised {type(error).__name__}: {error}. Correct its forward method."
            ) from error

    def run_worker_loop(self) -> None:
        """Execute rank 0's calls until `stop_workers`."""
        logging.getLogger("pipeline").setLevel(logging.ERROR)
        while (message := receive_message(MESSAGE_TYPES)) is not None:
            method_name, arguments = message
            REMOTE_METHODS[method_name](self, *arguments)

    def stop_workers(self) -> None:
        if is_main_process():
            send_message(None)


def run_distributed_worker(requested_device: str, factory_name: str) -> None:
    executor = Executor(select_device(requested_device), factory_name)
    with retain_freed_memory(), join_process_group(executor.context.device):
        executor.run_worker_loop()


if __name__ == "__main__":
    run_distributed_worker(*sys.argv[1:])
