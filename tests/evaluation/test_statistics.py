import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pipeline.evaluation.statistics import compute_mcnemar_p_value, compute_wilson_interval


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilson_interval_matches_scipy(count, fraction):
    correct_count = round(count * fraction)
    expected = stats.binomtest(correct_count, count).proportion_ci(method="wilson")
    assert compute_wilson_interval(correct_count / count, count) == pytest.approx(tuple(expected), abs=1e-9)


@given(st.integers(1, 60), st.integers(0, 60))
def test_mcnemar_matches_scipy_sign_test(wins, losses):
    first_correct = pd.Series([True] * wins + [False] * losses + [True] * 9)
    second_correct = pd.Series([False] * wins + [True] * losses + [True] * 9).iloc[::-1]
    assert compute_mcnemar_p_value(first_correct, second_correct) == pytest.approx(
        stats.binomtest(wins, wins + losses).pvalue
    )
