import pandas as pd

from pipeline.evaluation.label_errors import find_label_errors


def test_only_confident_disagreements_are_listed():
    probabilities = pd.DataFrame([[0.97, 0.03], [0.8, 0.2], [0.01, 0.99], [0.005, 0.995]], columns=["a", "b"])
    errors = find_label_errors(probabilities, pd.Series(["b", "b", "b", "a"]))
    assert errors["suggested"].to_dict() == {3: "b", 0: "a"}


def test_weak_model_lists_no_label_errors(trained_run):
    assert trained_run.accuracy < 0.6
    assert len(find_label_errors(*trained_run.validation)) <= 1
