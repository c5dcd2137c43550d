"""Writing self-contained HTML pages and CSV tables."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from pipeline.reports.text import format_duration
from pipeline.utils.files import write_atomic


def write_page(path: Path, template_name: str, figures: Mapping[str, bytes], **variables: Any) -> Path:
    """Embed `figures` in the page, and also save them in figures/ beside it."""
    for name, png in figures.items():
        write_atomic(path.parent / "figures" / f"{name}.png", png)
    for figure_path in path.parent.glob("figures/*.png"):
        if figure_path.stem not in figures:
            figure_path.unlink()
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline.reports"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["duration"] = format_duration
    data_urls = {name: f"data:image/png;base64,{base64.b64encode(png).decode()}" for name, png in figures.items()}
    write_atomic(path, environment.get_template(template_name).render(figures=data_urls, **variables))
    return path


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Escape text cells that a spreadsheet would evaluate as formulas."""

    def escape_formula(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    write_atomic(path, table.reset_index().map(escape_formula).to_csv(index=False, lineterminator="\n"))


def format_table(table: pd.DataFrame, column_formats: Mapping[str, str]) -> pd.DataFrame:
    """Convert every cell to a string; missing values become empty."""
    columns = {
        name: ["" if pd.isna(cell) else column_formats.get(str(name), "{}").format(cell) for cell in column]
        for name, column in table.items()
    }
    return pd.DataFrame(columns, index=table.index)
