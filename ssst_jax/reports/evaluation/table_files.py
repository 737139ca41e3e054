"""Tables of scores as CSV and as LaTeX."""

import itertools
import re
from collections.abc import Iterable

from ssst_jax.data.sources.listing import ByProduct
from ssst_jax.labels.phases import one_line
from ssst_jax.labels.tables.sheets import as_text
from ssst_jax.prediction.timeline import csv_line
from ssst_jax.reports.evaluation.score_tables import Number, Table

_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "±": r"$\pm$"}  # The row before would take either for its option.
)


def table_files(tables: Iterable[Table], folder: str = "tables/") -> dict[str, str]:
    """Each table's two files, by name."""
    texts: dict[str, str] = {}
    for table in tables:
        name = f"{folder}{table.name}{ByProduct.SCORES}"
        texts |= {name: csv(table), name.removesuffix("csv") + "tex": latex(table)}
    return texts


def csv(table: Table) -> str:
    """One number per cell: a deviation, or each end of an interval, gets a column of its own."""
    groups = ["", *(name for name, count in table.groups for _ in range(count))]
    columns = []
    for index, heading in enumerate(table.header):
        cells = [row[index] for row in table.rows]
        heading = f"{groups[index]} {heading}" if table.groups else heading
        parts = [cell.parts if isinstance(cell, Number) else {"": as_text(cell)} for cell in cells]
        for part in dict.fromkeys(["", *(part for each in parts for part in each)]):
            title = as_text(f"{heading} {part}".strip())
            columns.append([title, *(each.get(part, "") for each in parts)])
    return "".join(csv_line(list(row)) for row in zip(*columns, strict=True))


def latex(table: Table) -> str:
    """A `tabular` to `\\input`, with the rules of the booktabs package."""

    def row(cells: Iterable[str]) -> str:
        return " & ".join(map(_latex_cell, cells)) + r" \\"

    groups = "".join(
        rf" & \multicolumn{{{count}}}{{c}}{{{name.translate(_LATEX)}}}"
        for name, count in table.groups
    )
    edges = itertools.accumulate((count for _, count in table.groups), initial=1)
    rules = " ".join(rf"\cmidrule(lr){{{a + 1}-{b}}}" for a, b in itertools.pairwise(edges))
    lines = [
        f"% {one_line(table.title)}. Needs \\usepackage{{booktabs}}.",
        rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
        r"\toprule",
        *([groups + r" \\", rules] if groups else []),
        row(table.header),
        r"\midrule",
        *map(row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_cell(cell: str) -> str:
    text = one_line(cell).translate(_LATEX)
    return re.sub(r"-(?=\d)", "$-$", text) if isinstance(cell, Number) else text
