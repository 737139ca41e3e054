"""A clean label table, and what any table gives at each second."""

import io

import numpy as np
import openpyxl

from ssst_jax.labels import registry, timing

PHASES = ("Préparation", "ClippingCutting")
CLEAN = "start,end,phase\n0,61.5,Préparation\n61.5,100,ClippingCutting\n"
EXPECTED = [0] * 62 + [1] * 38


def ids(content, name="x.csv", phases=PHASES, seconds=100):
    table = registry.read(name, content.encode() if isinstance(content, str) else content)
    return (
        timing.to_intervals(table, phases, timing.timebase(table, 25))
        .at(np.arange(seconds))
        .tolist()
    )


def saved(workbook):
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def workbook_of(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return workbook


HEADER = ("start", "end", "phase")
ROWS = [HEADER, (0, 61.5, 0), (61.5, 100, 1)]
EXAMPLE = [HEADER, (0, 100, 1)]
