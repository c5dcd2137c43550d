"""The extraction pipeline: a thread decompresses the largest source while its images are decoded."""

import heapq
import queue
import threading
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from PIL import Image

from pipeline.data.decoder import EncodedImage, ImageDecoder
from pipeline.data.readers import ImageReader
from pipeline.utils.errors import PipelineError
from pipeline.utils.processes import can_start_workers, uses_fork

MAX_BATCH_IMAGES = 500
MAX_BATCH_BYTES = 4 << 20
PREFETCH_BATCHES = 16
MAX_DEFAULT_WORKERS = 8
# A cost model of Pillow on one core, and of importing torch and starting workers.
DECODE_SECONDS_PER_IMAGE = 50e-6
DECODE_SECONDS_PER_BYTE = 15e-9
FORK_STARTUP_SECONDS = 3
SPAWN_STARTUP_SECONDS = 8

DecodeRequest = tuple[ImageReader, Collection[str]]


class EncodedBatch(NamedTuple):
    request_index: int
    images: list[EncodedImage]
    fraction_read: float


class DecodedBatch(NamedTuple):
    ids: list[str]
    # Bytes pass through a pipe. Tensors would need shared memory, which is small in containers.
    pixels: bytes


def decode_requests(
    requests: Sequence[DecodeRequest], image_size: tuple[int, int], num_workers: int | None
) -> Generator[tuple[int, DecodedBatch]]:
    """Yield decoded batches, each with the index of its request."""
    num_workers = select_worker_count(requests) if num_workers is None else num_workers
    by_size = sorted(enumerate(requests), key=lambda item: len(item[1][1]))
    *smaller, largest = (_read_batches(index, *request) for index, request in by_size)
    pending_requests: deque[int] = deque()

    def iter_images(prefetched: Iterator[EncodedBatch]) -> Iterator[list[EncodedImage]]:
        # Sources advance at equal relative rates, so that the decompression thread is never idle.
        for batch in heapq.merge(*smaller, prefetched, key=lambda batch: batch.fraction_read):
            pending_requests.append(batch.request_index)
            yield batch.images

    with closing(_prefetch(largest)) as prefetched:
        if num_workers:
            from pipeline.data.workers import decode_in_workers  # importing torch takes seconds

            decoded_batches = decode_in_workers(iter_images(prefetched), image_size, _collate_images, num_workers)
        else:
            decoder = ImageDecoder({}, image_size=image_size)
            decoded_batches = (_collate_images([decoder[key] for key in keys]) for keys in iter_images(prefetched))
        with closing(decoded_batches):
            try:
                for batch in decoded_batches:
                    yield pending_requests.popleft(), batch
            except PipelineError as error:
                if not str(error).startswith("Image "):
                    raise
                raise PipelineError(f"{requests[pending_requests[0]][0].location}: {error}") from error


def select_worker_count(requests: Sequence[DecodeRequest]) -> int:
    """Use workers if the estimated saving exceeds their start-up time."""
    serial_seconds = sum(
        len(ids) * (DECODE_SECONDS_PER_IMAGE + DECODE_SECONDS_PER_BYTE * reader.count_bytes() / len(reader.list_ids()))
        for reader, ids in requests
    )
    if serial_seconds < FORK_STARTUP_SECONDS:
        return 0
    import joblib  # respects a container's CPU quota

    worker_count = min(MAX_DEFAULT_WORKERS, joblib.cpu_count() - any(reader.is_sequential for reader, _ in requests))
    if worker_count < 2 or not can_start_workers():
        return 0
    saved_seconds = serial_seconds * (1 - 1 / worker_count)
    return worker_count if saved_seconds > (FORK_STARTUP_SECONDS if uses_fork() else SPAWN_STARTUP_SECONDS) else 0


@contextmanager
def translate_worker_errors() -> Iterator[None]:
    """torch raises from a signal handler, so the error can also surface as a reader's corruption error."""
    try:
        yield
    except (RuntimeError, PipelineError) as error:
        if not str(error.__cause__ if isinstance(error, PipelineError) else error).startswith("DataLoader worker"):
            raise
        raise PipelineError("A DataLoader worker was killed. Rerun the command with NUM_WORKERS=0.") from error


def _collate_images(items: list[tuple[Image.Image, str]]) -> DecodedBatch:
    return DecodedBatch([image_id for _, image_id in items], b"".join(image.tobytes() for image, _ in items))


def _read_batches(request_index: int, reader: ImageReader, ids: Collection[str]) -> Iterator[EncodedBatch]:
    images: list[EncodedImage] = []
    byte_count = 0
    for read_count, (image_id, payload) in enumerate(reader.read_images(ids), start=1):
        images.append(EncodedImage(image_id, payload))
        byte_count += len(payload)
        if len(images) == MAX_BATCH_IMAGES or byte_count >= MAX_BATCH_BYTES:
            yield EncodedBatch(request_index, images, read_count / len(ids))
            images, byte_count = [], 0
    if images:
        yield EncodedBatch(request_index, images, 1)


def _prefetch(batches: Iterator[EncodedBatch]) -> Generator[EncodedBatch]:
    """Iterate `batches` in a background thread. Decompressors release the GIL."""
    buffer: queue.Queue[EncodedBatch | Exception | None] = queue.Queue(maxsize=PREFETCH_BATCHES)
    stop_event = threading.Event()

    def produce_batches() -> None:
        try:
            for batch in batches:
                if stop_event.is_set():
                    break
                buffer.put(batch)
        except Exception as error:
            buffer.put(error)
        finally:
            buffer.put(None)

    threading.Thread(target=produce_batches, daemon=True).start()
    try:
        while (item := buffer.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stop_event.set()
        while not buffer.empty():  # unblock the producer's final put
            buffer.get()
