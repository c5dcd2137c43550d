"""The training loop. It follows a plan and has no recipe-specific branches."""

import contextlib
import logging
import math
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from pipeline.config.recipe import Recipe
from pipeline.data.mapped_images import iter_chunks
from pipeline.distributed.collectives import broadcast_buffers, get_rank, get_world_size
from pipeline.evaluation.calibration import apply_temperature, fit_temperature
from pipeline.evaluation.classification import compute_log_loss, get_correct_mask
from pipeline.evaluation.metrics import METRICS
from pipeline.hardware.device import DeviceContext
from pipeline.inference.predictor import Predictor
from pipeline.models.classifier import Classifier, convert_to_float
from pipeline.models.probe import move_to_device
from pipeline.training.augmentation import resize_batch
from pipeline.training.checkpoint import Checkpoint, save_checkpoint
from pipeline.training.cuda_graph import CudaGraphRecorder, GraphedStep, StepFunction
from pipeline.training.ema import ModelEMA
from pipeline.training.loader import ImageArrayDataset, TrainLoader
from pipeline.training.lr_schedulers import LRScheduler
from pipeline.training.meter import EpochMeter
from pipeline.training.model_selection import is_best_epoch, should_stop_early
from pipeline.training.optimizers import build_optimizer, load_optimizer_state
from pipeline.training.plan import EpochPlan
from pipeline.training.step import TrainStep
from pipeline.utils.errors import DivergenceError
from pipeline.utils.progress import EpochCallback, ProgressCallback, track_progress
from pipeline.utils.seeding import set_global_seed

logger = logging.getLogger(__name__)
# A GPU can train an epoch in less time than a checkpoint takes to write.
GPU_CHECKPOINT_INTERVAL_SECONDS = 10


@dataclass
class TrainingInputs:
    recipe: Recipe
    plan: list[EpochPlan]
    train: ImageArrayDataset
    validation: ImageArrayDataset


class Trainer:
    def __init__(self, model: Classifier, inputs: TrainingInputs, context: DeviceContext) -> None:
        recipe = inputs.recipe
        context = move_to_device(model, context, is_training=True)
        self.model, self.inputs, self.context = model, inputs, context
        self.model_ema = ModelEMA(model, recipe.weight_average, context.device) if recipe.weight_average else None
        self.loader = TrainLoader(inputs.train, recipe, len(model.classes), context)
        # A custom model may branch in Python, and loss scaling and DDP synchronise with the host.
        is_capturable = model.is_built_in and get_world_size() == 1 and context.dtype != torch.float16
        use_graphs = context.use_cuda_graphs and is_capturable and context.device.type == "cuda"
        self.optimizer = build_optimizer(model, recipe.optimizer, recipe.learning_rate, context.dtype, use_graphs)
        self.scheduler = LRScheduler(recipe.schedule, self.optimizer, context.device)
        wrapped_model: Any = model
        if get_world_size() > 1:
            wrapped_model = nn.parallel.DistributedDataParallel(model, find_unused_parameters=not model.is_built_in)
        self.train_step = TrainStep(wrapped_model, self.optimizer, self.model_ema, recipe.label_smoothing, context)
        self._run_step: StepFunction = self.train_step
        if use_graphs:
            self._run_step = GraphedStep(self.train_step, CudaGraphRecorder())

    def fit(
        self, checkpoint: Checkpoint, checkpoint_path: Path | None = None, on_epoch_end: EpochCallback | None = None
    ) -> Checkpoint:
        """Train the epochs that `checkpoint` lacks. After each, save it and pass its history row to `on_epoch_end`."""
        recipe, plan, history = self.inputs.recipe, self.inputs.plan, checkpoint.history
        if history:
            self.load_state_dict(checkpoint.trainer_state)
        last_save_time = time.monotonic()
        save_interval = GPU_CHECKPOINT_INTERVAL_SECONDS if self.context.device.type == "cuda" else 0
        image_counts = [epoch.images for epoch in plan]
        with track_progress("Training", sum(image_counts), sum(image_counts[: len(history)])) as update_progress:
            for epoch_index in range(len(history), len(plan)):
                if should_stop_early(history, plan, recipe):
                    logger.info(f"Stopping early, by EARLY_STOPPING_PATIENCE={recipe.early_stopping_patience}.")
                    break
                start_time = time.perf_counter()
                metrics = self.train_epoch(plan, epoch_index, update_progress)
                with self._apply_eval_weights():
                    if len(self.inputs.validation):
                        metrics |= self.evaluate(self.inputs.validation, plan[epoch_index].scale)
                        self.scheduler.step_epoch(metrics["validation_accuracy"])
                    history.append({"epoch": epoch_index + 1, **metrics, "seconds": time.perf_counter() - start_time})
                    if plan[epoch_index].scale == 1 and is_best_epoch(checkpoint, recipe.metric):
                        self._record_best_epoch(checkpoint)
                if checkpoint_path and time.monotonic() - last_save_time >= save_interval:
                    checkpoint.trainer_state = self.state_dict()
                    save_checkpoint(checkpoint, checkpoint_path)
                    last_save_time = time.monotonic()
                logger.info(_format_epoch(history[-1], len(plan)))
                if on_epoch_end:
                    on_epoch_end(dict(history[-1]))
        if not checkpoint.best_epoch:  # finalized before any full-resolution epoch
            with self._apply_eval_weights():
                self._record_best_epoch(checkpoint)
        return checkpoint

    def train_epoch(
        self, plan: list[EpochPlan], epoch_index: int, update_progress: ProgressCallback
    ) -> dict[str, float]:
        seed_sequence = np.random.SeedSequence([self.inputs.recipe.seed, epoch_index])
        sampler_seed, *rank_seeds = seed_sequence.generate_state(1 + get_world_size())
        set_global_seed(int(rank_seeds[get_rank()]))
        first_step, total_steps = (sum(epoch.steps for epoch in epochs) for epochs in (plan[:epoch_index], plan))
        meter, max_lr = EpochMeter(self.loader.targets, self.loader.sampler), 0.0
        self.model.train()
        for step_index, batch in enumerate(self.loader.iter_batches(plan[epoch_index], int(sampler_seed)), first_step):
            self.scheduler.step(step_index / total_steps, epoch_index)
            max_lr = max(max_lr, self.scheduler.get_last_lr()[0])
            if self.model_ema:
                self.model_ema.set_step(step_index)
            self.train_step.loss_weight.fill_(get_world_size() / batch.global_batch_size)
            meter.add_batch(batch.indices, batch.targets, self._run_step(batch.images, batch.targets))
            update_progress(batch.global_batch_size)
        loss, accuracy = meter.compute_means(plan[epoch_index].images)
        if not math.isfinite(loss):
            raise DivergenceError(
                f"The loss became {loss} in epoch {epoch_index + 1}. "
                f"Lower LEARNING_RATE, which is {self.inputs.recipe.learning_rate:g}."
            )
        return {"training_loss": loss, "training_accuracy": accuracy, "learning_rate": max_lr}

    def evaluate(self, dataset: ImageArrayDataset, scale: float) -> dict[str, float]:
        """Without TTA, at the epoch's training resolution."""
        broadcast_buffers(self.model)
        predictor = Predictor(self.model, self.context)
        chunks = (self._resize_pixels(pixels, scale) for pixels in iter_chunks(dataset.pixels))
        probabilities = pd.DataFrame(np.concatenate(list(map(predictor.predict_probabilities, chunks))))
        labels, metric_name = pd.Series(dataset.targets), self.inputs.recipe.metric
        metrics = {
            "validation_loss": compute_log_loss(probabilities, labels),
            "validation_accuracy": float(get_correct_mask(probabilities, labels).mean()),
        }
        if metric_name != "accuracy":  # on calibrated probabilities, as a submission has
            probabilities = apply_temperature(probabilities, fit_temperature(probabilities, labels))
            names = pd.Index(self.model.classes)
            score = METRICS[metric_name].compute(
                probabilities.set_axis(names, axis=1), pd.Series(names[dataset.targets])
            )
            metrics[f"validation_{metric_name}"] = score
        return metrics

    def _resize_pixels(self, pixels: np.ndarray, scale: float) -> np.ndarray:
        if scale == 1:
            return pixels
        images = resize_batch(convert_to_float(torch.from_numpy(pixels).to(self.context.device)), scale)
        return images.mul_(255).round_().byte().permute(0, 2, 3, 1).cpu().numpy()

    def _apply_eval_weights(self) -> AbstractContextManager[None]:
        return self.model_ema.apply_averages() if self.model_ema else contextlib.nullcontext()

    def _record_best_epoch(self, checkpoint: Checkpoint) -> None:
        checkpoint.best_state_dict = {key: value.clone() for key, value in self.model.state_dict().items()}
        checkpoint.best_epoch = len(checkpoint.history)

    def state_dict(self) -> dict[str, Any]:
        optimizer_state = self.optimizer.state_dict()
        for group, lr in zip(optimizer_state["param_groups"], self.scheduler.get_last_lr(), strict=True):
            group["lr"] = lr
        return {key: component.state_dict() for key, component in self._get_stateful_components().items()} | {
            "optimizer": optimizer_state
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_optimizer_state(self.optimizer, state["optimizer"])
        self.scheduler.set_lrs(group["lr"] for group in state["optimizer"]["param_groups"])
        for key, component in self._get_stateful_components().items():
            if state[key]:  # the scaler's is empty if the run started on a device without loss scaling
                component.load_state_dict(state[key])

    def _get_stateful_components(self) -> dict[str, Any]:
        """The keys are those of stored checkpoints."""
        return {
            "model": self.model,
            "product": self.model_ema or self.model,
            "batches": self.loader,
            "schedule": self.scheduler,
            "scaler": self.train_step.scaler,
        }


def _format_epoch(row: dict[str, float], epoch_count: int) -> str:
    splits = [
        f"{split} loss {row[f'{split}_loss']:.3f}, accuracy {row[f'{split}_accuracy']:.2%}"
        for split in ("training", "validation")
        if f"{split}_loss" in row
    ]
    other_metrics = (name for name in METRICS if name != "accuracy" and f"validation_{name}" in row)
    splits += [f"{METRICS[name].title} {row[f'validation_{name}']:.4f}" for name in other_metrics]
    fields = [f"Epoch {row['epoch']}/{epoch_count}", *splits, f"lr {row['learning_rate']:.3g}"]
    return " | ".join([*fields, f"{row['seconds']:.1f} s"])
