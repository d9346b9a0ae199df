"""The one kind of error that is the user's to mend. Anything else is our bug and is raised."""

import errno
import sys


class UserError(Exception):
    """Its text names the cause and the mend. Commands print it without a traceback."""


def reader_has_left(error: OSError) -> bool:
    """Whether a write failed because the program at the other end of a pipe has ended."""
    is_windows_pipe = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return is_windows_pipe or isinstance(error, BrokenPipeError)
