"""Times this project beside its baselines, and prints a Markdown table.

    python benchmarks/run.py SCRATCH [--only=training,predict]

It needs Linux, ffmpeg and the `benchmarks` extra. The GPU's lines need only JAX, Flax, optax
and PyTorch:

    PYTHONPATH=. python benchmarks/run.py SCRATCH --only=agreement,training,features --devices=gpu
"""

import argparse
import dataclasses
import importlib
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import machine
import table
from options import Options

SECTIONS = (
    *("decoding", "agreement", "training", "features"),
    *("end_to_end", "predict", "keyframes", "commands", "stream", "study", "labelling"),
)
_BUSY = 0.1  # Of a core. With a core taken, PyTorch's spinning threads slow it a hundredfold.


def main() -> None:
    only, options = _parse()
    options.scratch.mkdir(parents=True, exist_ok=True)
    print(machine.description(), table.HEADER, sep="\n\n", flush=True)
    failed = False
    for name in only:
        try:
            for row in _vetted(importlib.import_module(name).rows(options)):
                print(row, flush=True)
        except Exception:  # The other sections are still worth their time.
            traceback.print_exc()
            print(table.Row(f"The rest of {name}", result="failed"), flush=True)
            failed = True
    sys.exit(failed)


def _vetted(rows: Iterator[table.Row]) -> Iterator[table.Row]:
    """Withholds the verdict of a row that was timed beside other work."""
    began, before, busy = time.monotonic(), machine.others_seconds(), False
    for row in rows:
        now, others = time.monotonic(), machine.others_seconds()
        if now - began > 1:  # Or else it comes from the same runs as the row before.
            began, before, busy = now, others, others - before > _BUSY * (now - began)
        yield row._replace(result="void: the machine was busy") if busy and row.timed else row


def _parse() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", default=",".join(SECTIONS), help=", ".join(SECTIONS))
    for field in dataclasses.fields(Options)[1:]:
        parser.add_argument(f"--{field.name}", default=field.default, **field.metadata)
    values = vars(parser.parse_args())
    only = values.pop("only").split(",")
    if unknown := set(only) - set(SECTIONS):
        parser.error(f"--only: there is no section {unknown.pop()}")
    return only, Options(**values | {"scratch": values["scratch"].resolve()})


if __name__ == "__main__":
    main()
