"""The `ssst` command: chooses a subcommand, parses its flags, and reports users' mistakes."""

import importlib
import signal
import sys
from collections.abc import Sequence

from absl import flags, logging

from ssst_jax.cli import process
from ssst_jax.cli.help import command_help
from ssst_jax.runtime import buckets
from ssst_jax.runtime.errors import Stopped, UserError, explained

COMMANDS = (
    "demo",
    "label",
    "prepare",
    "features",
    "train",
    "evaluate",
    "compare",
    "predict",
    "clips",
    "score",
    "export",
    "inspect",
    "sample",
)
_HELP = {"-h", "--help", "-help", "--helpfull", "--helpshort"}


def main() -> None:
    process.set_up()
    sys.exit(run(sys.argv[1:]))


def run(arguments: Sequence[str]) -> int:
    """Runs a command line, and returns its exit status."""
    name, *rest = arguments or ["--help"]
    if name in _HELP or name == "help":
        print(_overview())
        return 0
    if name == "--version":
        from importlib import metadata

        print(metadata.version("ssst-jax"))
        return 0
    if name not in COMMANDS:
        print(f"ssst: there is no command {name!r}.\n\n{_overview()}", file=sys.stderr)
        return 2
    command = importlib.import_module(f"ssst_jax.cli.{name}")
    values = flags.FlagValues()
    command.define(values)
    inputs = getattr(command, "INPUTS", "")
    if _HELP.intersection(rest):
        usage = f"ssst {name} [flags] {inputs}"
        sys.stdout.write(command_help(usage, str(command.__doc__), values))  # At once, for `head`.
        return 0
    flags.FLAGS.mark_as_parsed()  # Libraries' own absl flags keep their defaults.
    logging.set_verbosity(logging.FATAL)  # They log each error that they also raise.
    try:
        _, *positional = values([name, *rest])
        if positional and not inputs:
            raise flags.Error(f"{positional[0]!r} is not a flag. Write --name=value")
        with buckets.reaching():
            command.run(values, *positional)
    except flags.Error as error:
        print(f"ssst {name}: {str(error).rstrip('.')}. See `ssst {name} --help`.", file=sys.stderr)
        return 2
    except (UserError, OSError) as error:
        print(f"ssst {name}: {explained(error)}", file=sys.stderr)
        return 128 + signal.SIGTERM if isinstance(error, Stopped) else 1
    except KeyboardInterrupt:
        print(f"ssst {name}: interrupted. Run it again to carry on.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


def _overview() -> str:
    summaries = {name: importlib.import_module(f"ssst_jax.cli.{name}").__doc__ for name in COMMANDS}
    lines = [f"  {name:9} {str(text).splitlines()[0]}" for name, text in summaries.items()]
    return "\n".join(["usage: ssst COMMAND [flags]", "", *lines, "", "See `ssst COMMAND --help`."])
