import numpy as np
import pandas as pd

from pipeline.evaluation.ensemble import EnsembleConfig, combine_probabilities, fit_ensemble


def create_probabilities(values):
    return pd.DataFrame({"a": values, "b": 1 - np.asarray(values)}).rename(index=str)


def test_members_are_joined_by_id_and_class_name():
    members = [create_probabilities([0.9, 0.3]), create_probabilities([0.7, 0.1]).iloc[::-1, ::-1]]
    config = EnsembleConfig(kind="mean", members=["x", "y"], weights=[0.5, 0.5])
    assert np.allclose(
        combine_probabilities(config, members[0].index, lambda n, ids: members[n].loc[ids])["a"], [0.8, 0.2]
    )


def test_fitted_weights_are_cross_validated():
    # The second member is better only on image 0, whose held-out prediction must not depend on its own label.
    members = [create_probabilities([1e-6] + [0.9] * 19), create_probabilities([0.99] + [0.5] * 19)]
    config = EnsembleConfig(kind="fitted", members=["x", "y"], weights=[0.5, 0.5])
    fitted, out_of_fold_probabilities = fit_ensemble(config, members, pd.Series("a", index=members[0].index))
    assert 0.05 < fitted.weights[1] < 0.2
    assert out_of_fold_probabilities["a"]["0"] < 0.001
