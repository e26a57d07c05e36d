"""The tables of docs/results.md."""

import subprocess
import sys

import pytest

from tests.helpers.paths import ROOT


def parse_table_rows(markdown):
    lines = (line for line in markdown.splitlines() if line.startswith("| "))
    return {tuple(cell.strip() for cell in line.split("|")) for line in lines}


@pytest.mark.parametrize(("name", "min_row_count"), [("results", 20), ("key_results", 10)])
def test_results_page_matches_results_csv(name, min_row_count):
    command = [sys.executable, "-m", f"benchmarks.{name}", f"docs/{name}.csv"]
    expected_rows = parse_table_rows(subprocess.check_output(command, cwd=ROOT, text=True))
    page_rows = parse_table_rows((ROOT / "docs" / "results.md").read_text(encoding="utf-8"))
    assert len(expected_rows) > min_row_count
    assert expected_rows - page_rows == set()
