import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from pipeline.evaluation.classification import compute_class_metrics, compute_confusion_matrix


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc")), min_size=1))
def test_class_metrics_match_scikit_learn(pairs):
    labels, predictions = (pd.Series(column, dtype=object) for column in zip(*pairs, strict=True))
    probabilities = pd.DataFrame({name: (predictions == name).astype(float) for name in "abc"})
    expected = precision_recall_fscore_support(labels, predictions, labels=list("abc"), zero_division=0)
    assert (
        pytest.approx(np.array(expected))
        == compute_class_metrics(compute_confusion_matrix(probabilities, labels)).to_numpy().T
    )
