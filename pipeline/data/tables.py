"""The reader of labels, sample submissions, answer keys and submissions."""

import io
import re
from pathlib import Path

import pandas as pd

from pipeline.data.ids import derive_ids
from pipeline.data.table_header import find_id_column, normalize_line_ends, parse_header
from pipeline.utils import limits
from pipeline.utils.errors import PipelineError, format_suggestion, format_truncated_list
from pipeline.utils.files import read_text

LABEL_COLUMN_PATTERN = re.compile(r"(label|class|target|category)([ _]?(name|id))?")


class Table:
    """A table's cells as strings, indexed by line number."""

    def __init__(self, path: Path) -> None:
        text = normalize_line_ends(read_text(path, limits.MAX_TABLE_BYTES))
        if (line_count := text.count("\n")) > limits.MAX_TABLE_ROWS:
            raise PipelineError(
                f"{path} exceeds the limit of {limits.MAX_TABLE_ROWS:,} rows. Check that it is the intended file."
            )
        header_row, separator, names, _ = parse_header(path, text)
        if len(names) > limits.MAX_TABLE_COLUMNS or len(names) * line_count > limits.MAX_TABLE_CELLS:
            raise PipelineError(
                f"{path} exceeds the limit of {limits.MAX_TABLE_COLUMNS:,} columns "
                f"or {limits.MAX_TABLE_CELLS:,} cells. Remove unused columns."
            )
        self.path, self._names = path, names
        self.columns = [name for name in names if name]
        try:
            cells = pd.read_csv(
                io.StringIO(text.split("\n", header_row - 1)[-1]),
                sep=separator,
                header=None,
                # The extra column detects a label that contains an unquoted separator.
                names=range(len(names) + 1),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            cause = re.sub(
                r"(?<=line )\d+", lambda line: str(int(line[0]) + header_row - 1), str(error).split(": ")[-1]
            )
            raise PipelineError(f"{path} is not a regular table: {cause.strip()}. Correct that row.") from error
        id_column = find_id_column(self.columns) or self.columns[0]
        if all(cells[len(names)].to_numpy()) and cells[names.index(id_column) + 1].is_unique:
            # R's write.table starts each row with a row name that has no header cell.
            cells = cells.shift(-1, axis=1, fill_value="")
        self._cells = cells.set_axis(cells.index + header_row)
        overlong_rows = self._cells.index[cells[len(names)].to_numpy() != ""]
        self._raise_for_rows(overlong_rows, "has more cells than the header. Quote a label that contains the separator")

    def infer_id_column(self) -> str:
        """By its name; or the first column if only that is unique, as in `Image,Id`, where `Id` is an individual."""
        first_column, named_column = self.columns[0], find_id_column(self.columns)
        if named_column in (None, first_column):
            return first_column
        first_values, named_values = (list(filter(None, self.get_values(c))) for c in (first_column, str(named_column)))
        is_repeated = 2 * len(set(named_values)) <= len(named_values)
        return first_column if is_repeated and len(set(first_values)) == len(first_values) else str(named_column)

    def find_column(self, name: str | None) -> str | None:
        """The header's spelling of `name`. Letter case matters only between columns that differ in nothing else."""
        matches = [column for column in self.columns if column == name]
        matches = matches or [column for column in self.columns if column.casefold() == (name or "").casefold()]
        if len(matches) > 1:
            raise PipelineError(f"{self.path}: two columns are named {name}. Keep one.")
        return matches[0] if matches else None

    def require_column(self, name: str) -> str:
        if column := self.find_column(name):
            return column
        suggestion = format_suggestion(name, self.columns)
        raise PipelineError(
            f"{self.path} has no column {name}.{suggestion} It has {format_truncated_list(self.columns, 10)}."
        )

    def get_values(self, column: str) -> list[str]:
        return list(map(str.strip, self._cells[self._names.index(self.require_column(column))].tolist()))

    def index_by_id(self, id_column: str, labels: list[str], require_labels: bool = True) -> pd.DataFrame:
        """Columns `label`, `raw_id` and `row` (the line number), indexed by id. `labels` has one value per line."""
        table = pd.DataFrame({"raw_id": self.get_values(id_column), "label": labels}, dtype=object)
        table["row"] = self._cells.index
        has_id, has_label = table["raw_id"].to_numpy() != "", table["label"].to_numpy() != ""
        self._raise_for_rows(table["row"][has_label & ~has_id], "has a label but no id. Add the id or delete the row")
        if require_labels and len(unlabelled_rows := table[has_id & ~has_label]):
            # The quoted cell identifies a row that is not data, such as a footer or a Markdown fence.
            cause = f"has an empty label for the id {unlabelled_rows['raw_id'].iloc[0][:60]!r}"
            self._raise_for_rows(unlabelled_rows["row"], f"{cause}. Add the label or delete the row")
        table = table[has_id]
        if table.empty:
            raise PipelineError(f"{self.path} has a header but no rows. Download or save it again.")
        table.index = pd.Index(derive_ids(table["raw_id"].tolist()), dtype=object, name="id")
        return table if table.index.is_unique else self._drop_duplicate_rows(table, require_labels)

    def parse_numbers(self, columns: list[str], rows: pd.Series) -> pd.DataFrame:
        """The values in the lines `rows`, with the index of `rows`; NaN where a cell is not a number."""
        cells = self._cells.loc[rows.to_numpy(), [self._names.index(self.require_column(name)) for name in columns]]
        numbers = cells.apply(lambda column: pd.to_numeric(column.str.replace(",", "."), errors="coerce"))
        return pd.DataFrame(numbers.to_numpy(float), index=rows.index, columns=columns)

    def _raise_for_rows(self, line_numbers: pd.Index | pd.Series, cause: str) -> None:
        if len(line_numbers):
            count_note = f" (one of {len(line_numbers):,} such rows)" if len(line_numbers) > 1 else ""
            raise PipelineError(f"{self.path}, row {line_numbers.tolist()[0]}{count_note} {cause}.")

    def _drop_duplicate_rows(self, table: pd.DataFrame, require_labels: bool) -> pd.DataFrame:
        """Identical duplicates are dropped; an id with two labels is an error."""
        unique_rows = table[~table.index.duplicated()]
        first_rows = unique_rows.loc[table.index]
        is_conflict = first_rows["label"].str.casefold().to_numpy() != table["label"].str.casefold().to_numpy()
        if require_labels and is_conflict.any():
            first, second = first_rows[is_conflict].iloc[0], table[is_conflict].iloc[0]
            raise PipelineError(
                f"{self.path}, rows {first['row']} and {second['row']}: id {first.name} has two labels, "
                f"{first['label']} and {second['label']}. Delete one; multi-label tasks are not supported."
            )
        return unique_rows
