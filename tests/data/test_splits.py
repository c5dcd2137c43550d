import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.recipe import Hyperparameters
from pipeline.data.splits import create_stratified_split

class_sizes = st.lists(st.integers(2, 80), min_size=2, max_size=5)

fractions = st.floats(0.001, 1)


def create_labels(sizes):
    names = [f"class {number}" for number, size in enumerate(sizes) for _ in range(size)]
    return pd.Series(names, index=[str(number) for number in range(len(names))])


@given(class_sizes, fractions, fractions, st.floats(0, 0.9), st.integers(0, 99))
def test_smaller_sample_is_a_subset_with_the_same_assignment(sizes, first_fraction, second_fraction, validation, seed):
    small, large = (
        create_stratified_split(
            create_labels(sizes),
            Hyperparameters(sample_fraction=fraction, validation_fraction=validation, split_seed=seed),
        )
        for fraction in sorted([first_fraction, second_fraction])
    )
    assert small.equals(large.loc[small.index])


@given(class_sizes, fractions, st.floats(0.01, 0.9))
def test_split_is_stratified(sizes, fraction, validation):
    labels = create_labels(sizes)
    split = create_stratified_split(labels, Hyperparameters(sample_fraction=fraction, validation_fraction=validation))
    counts = pd.crosstab(split["label"], split["side"])
    sampled = counts.sum(axis=1)
    assert counts.shape == (len(sizes), 2)
    assert (counts > 0).all(axis=None)
    assert ((sampled - fraction * labels.value_counts()).abs() <= 2).all()
    assert ((counts["validation"] - validation * sampled).abs() <= 1).all()


@given(class_sizes, fractions, st.integers(2, 5))
def test_each_image_is_held_out_by_exactly_one_fold(sizes, fraction, folds):
    config = Hyperparameters(sample_fraction=fraction, folds=folds)
    split_names = pd.concat(
        [create_stratified_split(create_labels(sizes), config, fold)["side"] for fold in range(folds)], axis=1
    )
    assert ((split_names == "validation").sum(axis=1) == 1).all()


def test_default_split_of_50000_holds_out_5000():
    split = create_stratified_split(create_labels([5000] * 10), Hyperparameters())
    assert split["side"].value_counts().to_dict() == {"train": 45_000, "validation": 5_000}


def test_split_depends_only_on_split_seed():
    labels = create_labels([50, 50])
    baseline = create_stratified_split(labels, Hyperparameters())
    assert baseline.equals(create_stratified_split(labels, Hyperparameters(seed=1)))
    assert baseline.equals(create_stratified_split(labels.iloc[::-1], Hyperparameters()).loc[baseline.index])
    assert not baseline.equals(create_stratified_split(labels, Hyperparameters(split_seed=1)))
