from tests.support.helpers import read_weight_bytes, train_tiny


def test_streaming_from_disk_gives_the_same_weights(trained_run, monkeypatch):
    monkeypatch.setattr("pipeline.experiments.train_model.MAX_MEMORY_FRACTION", 0)
    monkeypatch.setattr("pipeline.data.mapped_images.CHUNK_BYTES", 100_000)
    streamed = train_tiny(retrain=True)
    assert streamed.metadata.identity == trained_run.metadata.identity
    assert read_weight_bytes(streamed) == read_weight_bytes(trained_run)
