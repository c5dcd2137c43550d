import pandas as pd
import torch
from torchvision.transforms import v2

import pipeline
from tests.support.helpers import train_tiny


def test_dataset_works_with_a_dataloader(project_directory):
    transform = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
    dataset = pipeline.dataset("validation", transform=transform)
    batch, targets = next(iter(torch.utils.data.DataLoader(dataset, batch_size=40, num_workers=1)))
    labels = pd.read_csv("input/trainLabels.csv").set_index("id")["label"]
    assert batch.shape == (40, 3, 32, 32)
    assert [dataset.classes[target] for target in targets] == labels[dataset.ids].tolist()
    assert isinstance(dataset, pipeline.PngDataset)
    assert pipeline.dataset("test")[9][1] == 10


def test_dataset_uses_the_runs_split(project_directory):
    run = train_tiny(split_seed=1)
    image_counts = [len(pipeline.dataset(split_name, run=run)) for split_name in ("train", "validation")]
    assert image_counts == [320, 80]
    assert set(pipeline.dataset("validation", run=run).ids).isdisjoint(run.trained_on.index)
