import json
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from pipeline.config.catalog import build_recipe
from pipeline.distributed.messages import receive_message, send_message
from pipeline.experiments.executor import MESSAGE_TYPES
from pipeline.training.checkpoint import Checkpoint


@pytest.fixture
def broadcast_queue(monkeypatch):
    """Replace the broadcast with a queue: a sender appends to it, and a receiver drains it."""
    state = Mock(payloads=[], is_sending=True)

    def broadcast(tensor, _source):
        state.payloads.append(tensor.clone()) if state.is_sending else tensor.copy_(state.payloads.pop(0))

    monkeypatch.setattr("torch.distributed.broadcast", broadcast)
    return state


def test_message_round_trips_as_json_and_raw_bytes(broadcast_queue):
    checkpoint = Checkpoint([{"epoch": 1}], {0: {"step": torch.tensor(3.0), "mask": torch.tensor([True, False])}})
    send_message([checkpoint, build_recipe("fast", {}), np.arange(6).reshape(2, 3), None])
    assert json.loads(broadcast_queue.payloads[1].numpy().tobytes())[0]["type"] == "Checkpoint"
    broadcast_queue.is_sending = False
    actual, recipe, array, none_value = receive_message(MESSAGE_TYPES)
    torch.testing.assert_close(actual.trainer_state, checkpoint.trainer_state)
    assert (recipe, array.tolist(), none_value) == (build_recipe("fast", {}), [[0, 1, 2], [3, 4, 5]], None)


def test_unlisted_type_is_not_instantiated(broadcast_queue):
    send_message(Checkpoint())
    broadcast_queue.is_sending = False
    with pytest.raises(KeyError, match="Checkpoint"):
        receive_message({})
