"""results.json, which holds every published figure, and the documentation tables generated from it."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
RESULTS_PATH = ROOT / "benchmarks/results.json"
# A page has <!-- results: NAME --> and <!-- end --> around each generated table.
TABLE_PATTERN = re.compile(r"(<!-- results: ([\w -]+) -->\n).*?(<!-- end -->)", re.DOTALL)
Rows = list[dict[str, str]]


def save_table(name: str, rows: Rows) -> None:
    tables = json.loads(RESULTS_PATH.read_text("utf-8")) if RESULTS_PATH.exists() else {}
    RESULTS_PATH.write_text(json.dumps(tables | {name: rows}, indent=1, ensure_ascii=False) + "\n", "utf-8")
    print(format_table(rows), flush=True)
    for page in list_pages():
        page.write_text(render_page(page), "utf-8")


def list_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def render_page(page: Path) -> str:
    """Several names, separated by spaces, give one table."""
    tables = json.loads(RESULTS_PATH.read_text("utf-8"))

    def render_match(match: re.Match[str]) -> str:
        return match[1] + format_table([row for name in match[2].split() for row in tables.get(name, [])]) + match[3]

    return TABLE_PATTERN.sub(render_match, page.read_text("utf-8"))


def format_table(rows: Rows) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) if rows else "Not measured.\n"
