import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pipeline.data.labels import CIFAR_CLASSES, list_classes
from pipeline.data.tables import Table
from pipeline.utils import limits
from tests.support.helpers import raises_pipeline_error, read_labels

LABELS = {str(number): CIFAR_CLASSES[number % 10] for number in range(1, 201)}


@pytest.fixture(scope="module")
def save_table(tmp_path_factory):
    def save(text, encoding="utf-8"):
        path = tmp_path_factory.mktemp("tables") / "trainLabels.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return save


def format_labels(extra=""):
    return "id,label\n" + "".join(f"{key},{label}\n" for key, label in LABELS.items()) + extra


@given(
    separator=st.sampled_from(",;\t|"),
    line_terminator=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    cell=st.sampled_from(["{}", '"{}"', " {} ", ' "{}"']),
    number=st.sampled_from(["{}", "{}.0", "00{}"]),
    title=st.sampled_from([[], ["Étiquettes: id and label, 2024", ""], ['An "unclosed title']]),
    columns=st.permutations([0, 1, 2]),
    seed=st.integers(0, 9),
)
def test_labels_are_independent_of_file_format(
    save_table, separator, line_terminator, encoding, case, cell, number, title, columns, seed
):
    def format_row(*cells):
        return separator.join(cell.format(case(cells[column])) for column in columns)

    rows = [format_row(number.format(key), label, "x") for key, label in LABELS.items()] + ["", separator * 2]
    random.Random(seed).shuffle(rows)
    labels = read_labels(save_table(line_terminator.join([*title, format_row("id", "label", "note"), *rows]), encoding))
    assert list(labels.items()) == list(LABELS.items())


@given(name=st.text(st.characters(categories=["Lo", "So"]), min_size=1), encoding=st.sampled_from(["utf-8", "utf-16"]))
@example(name="吝交救瘪", encoding="utf-8")
@example(name="👨\u200d💻 ✅", encoding="utf-8-sig")
def test_unicode_is_never_detected_as_a_code_page(save_table, name, encoding):
    assert Table(save_table(format_labels(f"201,{name}\n"), encoding)).get_values("label")[-1] == name


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("1,dog\n", "rows 2 and 202: id 1 has two labels, automobile and dog"),
        ("201,\n", "row 202 has an empty label for the id '201'"),
        ("```\n", "row 202 has an empty label for the id '```'"),
        (",cat\n", "row 202 has a label but no id"),
        ("201,cta\n", "row 202: the label cta is a possible typo of cat"),
        ("201,zebra\n", "row 202: the label zebra is rare and is none of CIFAR-10's"),
        ("201,cat,dog\n", "row 202 has more cells"),
        ("201,a,b,c\n", "line 202"),
        ('201,"cat\n', "not a regular table"),
    ],
)
def test_ambiguous_row_error_names_file_row_and_cause(save_table, extra, message):
    with raises_pipeline_error(f"trainLabels.csv.*{message}"):
        read_labels(save_table(format_labels(extra)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("<!DOCTYPE html>\n<html>id,label</html>", "is a web page"),
        ("1,cat\n2,dog\n", "no header"),
        ("id,label\n", "no rows"),
        ("id,label,label\n1,a,b\n", "two columns"),
        ("id,label\n1,cat\n", "1 distinct labels"),
        ("id,label\n" + "".join(f"{n},c{n}\n" for n in range(1001)), "1,001 distinct labels"),
        ("id,label" + ",x" * 1100, "limit of 1,100 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_tables_raise(save_table, text, message):
    with raises_pipeline_error(message):
        read_labels(save_table(text))


def test_identical_duplicate_row_is_ignored(save_table):
    assert read_labels(save_table(format_labels("1,Automobile\n"))).to_dict() == LABELS


def test_class_names_keep_their_spelling_and_are_never_missing_values(save_table):
    text = "id,label\n1,NA\n2,null\n3,Black-grass\n4,Black-grass\n5,black-grass\n"
    assert list_classes(read_labels(save_table(text))) == ["Black-grass", "NA", "null"]


def test_oversized_table_is_rejected(save_table):
    path = save_table("id,label\n")
    with path.open("r+b") as file:
        file.truncate(limits.MAX_TABLE_BYTES + 1)
    with raises_pipeline_error("limit of 128 MB"):
        Table(path)


def test_row_limit_is_enforced(save_table):
    with raises_pipeline_error("limit of 4,000,000 rows"):
        Table(save_table(format_labels("\n" * limits.MAX_TABLE_ROWS)))


def test_r_row_names_are_ignored(tmp_path):
    path = tmp_path / "r.txt"
    path.write_text('"id" "label"\n"1" 7 "cat"\n"2" 5 "cat"\n')
    assert (table := Table(path)).get_values("id") + table.get_values("label") == ["7", "5", "cat", "cat"]


def test_nul_padding_is_stripped(tmp_path):
    path = tmp_path / "padded.csv"
    path.write_text("id,label\n1,cat\0\n2,dog\n3,cat\n10,dog\n")
    assert Table(path).get_values("label") == ["cat", "dog", "cat", "dog"]


def test_data_row_with_a_column_name_as_its_label_is_not_the_header(save_table):
    rows = "".join(f"{index:08x},{label}\n" for index, label in enumerate(["F", "photo", "file", "text"]))
    assert Table(save_table("image_hash,kind\n" + rows)).columns == ["image_hash", "kind"]


def test_integer_labels_in_exponent_notation_are_normalized(save_table):
    assert read_labels(save_table("id,label\n1,0.000e+00\n2,1.200e+01\n")).tolist() == ["0", "12"]
