"""One module per command. Each resolves settings, calls the layers below and logs the result."""

# The help text of the command line and of `make help`, which reads these lines.
COMMANDS = {
    "demo": "Run the whole job on synthetic images; needs no data",
    "quick": "Train briefly on a sample, and write a preview",
    "download": "Download the competition with Kaggle's client",
    "practice": "Create a local competition with an answer key from torchvision's CIFAR-10",
    "extract": "Decode the sampled images into the cache",
    "train": "Train a recipe, or reuse or resume the matching run",
    "predict": "Write a validated submission from a run",
    "tune": "Search a recipe's hyperparameters, and write the best as a recipe file",
    "finalize": "Finish an interrupted run with its best epoch so far",
    "refit": "Repeat a run's training on all the labelled images",
    "export": "Write a run as an ONNX model",
    "recipes": "List the recipes",
    "report": "Write a run's report; before any training, a report on the data",
    "compare": "Compare runs, with significance tests",
    "study": "Train a study's variants on one split, and compare them",
    "classify": "Classify your own images",
    "blend": "Combine runs into an ensemble",
    "check": "Validate a submission as Kaggle would",
    "score": "Score a submission against an answer key",
    "submit": "Upload a submission to Kaggle, and record its score",
    "clean": "Delete the caches; never inputs, runs or submissions",
}
