import logging
from pathlib import Path

import numpy as np

from pipeline.commands.common.context import CommandContext
from pipeline.experiments.run_spec import is_trained_on
from pipeline.inference.export import export_verified_onnx
from pipeline.runs.weights import load_model
from pipeline.utils.files import lock_directory, write_atomic

logger = logging.getLogger(__name__)
VERIFICATION_IMAGE_COUNT = 16


def run_command(context: CommandContext) -> Path:
    run = context.resolve_run()
    image_size, ids = run.metadata.image_size, run.split_table.index[:VERIFICATION_IMAGE_COUNT]
    pixels = np.random.default_rng(0).integers(256, size=(len(ids), *image_size, 3), dtype=np.uint8)
    if is_trained_on(run, context.competition):
        pixels = context.competition.train_images.get_cache(image_size).get_images(ids)
    content, error = export_verified_onnx(load_model(run, context.runtime.model_factory), pixels)
    path = run.folder / "model.onnx"
    with lock_directory(run.folder):
        write_atomic(path, content)
    logger.info(
        f"Wrote {path}: uint8 `pixels` of shape (batch, {image_size[0]}, {image_size[1]}, 3) to `probabilities`, "
        f"without TTA. Its metadata has the class names. It is within {error:.1g} of torch on {len(pixels)} images."
    )
    return path
