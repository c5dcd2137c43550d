"""Arbitrary pixels in CIFAR-10's batch format, which torchvision reads."""

import pickle

from pipeline.data.labels import CIFAR_CLASSES

# torchvision accepts only the checksums of the real files.
SKIP_CHECKSUMS_SOURCE = "from torchvision.datasets import cifar\ncifar.check_integrity = lambda *_: True\n"


def write_fake_cifar(directory, pixels, labels):
    """`pixels` has 3,072 bytes per image. Returns the environment in which a subprocess accepts the files."""
    batch_directory = directory / "cifar-10-batches-py"
    batch_directory.mkdir(parents=True)
    for index, name in enumerate(["test_batch", *(f"data_batch_{number}" for number in range(1, 6))]):
        rows = slice(index * len(labels) // 6, (index + 1) * len(labels) // 6)
        (batch_directory / name).write_bytes(pickle.dumps({"data": pixels[rows], "labels": labels[rows].tolist()}))
    (batch_directory / "batches.meta").write_bytes(pickle.dumps({"label_names": list(CIFAR_CLASSES)}))
    (directory / "sitecustomize.py").write_text(SKIP_CHECKSUMS_SOURCE)
    return {"PYTHONPATH": str(directory.resolve())}
