"""Lays out a command's `--help`."""

import contextlib
from collections.abc import Iterator

from absl import flags

_WIDTH = 96


@contextlib.contextmanager
def section(values: flags.FlagValues, title: str) -> Iterator[flags.FlagValues]:
    """Flags that are defined in the block join `values`, and are listed under this title.

    Sections may share a flag, each with its own help. The first one's parses the value.
    """
    yield (group := flags.FlagValues())
    for name in group:
        if name not in values:
            values[name] = group[name]
        values.register_flag_by_module(f"{title}:", group[name])


def command_help(usage: str, description: str, values: flags.FlagValues) -> str:
    by_module = values.flags_by_module_dict()
    sections = {title: listed for title, listed in by_module.items() if title.endswith(":")}
    lines = [f"usage: {usage}".rstrip(), "", description.strip()]
    for title, listed in (sections or {"Flags:": [values[name] for name in values]}).items():
        lines += ["", title]
        for flag in listed:
            stated = flag.default not in (None, []) and flag.default is not False
            default = f" (default: {flag.default})" if stated else ""
            lines += [f"  --{flag.name}", flags.text_wrap(flag.help + default, _WIDTH, " " * 6)]
    return "\n".join([*lines, "", "--flagfile=FILE reads more flags from a file, one per line.\n"])
