import pytest

from pipeline.data.ids import normalize_id


@pytest.mark.parametrize(
    ("raw_id", "expected"),
    [("007", "7"), ("7.0", "7"), ("7,00", "7"), ("1e+05", "100000"), ("1,5E+05", "150000"), (" Ab1 ", "ab1")],
)
def test_integer_id_spellings_normalize(raw_id, expected):
    assert normalize_id(raw_id) == expected


@pytest.mark.parametrize("raw_id", ["1.000", "1,000", "7.5", "1e5"])
def test_ambiguous_ids_are_not_parsed_as_numbers(raw_id):
    assert normalize_id(raw_id) == raw_id
