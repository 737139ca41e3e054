"""The exceptions that users are meant to see."""

from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The message names the file, cause and remedy."""


class Stopped(UserError):
    """The run was told to end, and has saved its place."""


def some(names: Iterable[str], most: int = 6) -> str:
    """Lists names for a message, cutting a long list short."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def explained(error: UserError | OSError) -> str:
    if isinstance(error, FileExistsError) and error.filename:  # From making a folder.
        return f"{error.filename} is a file, where a folder is needed. Give another path."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path, permissions and free space."
    return str(error)
