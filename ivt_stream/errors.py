"""The one kind of error that is the user's to mend. Anything else is our bug and is raised."""


class UserError(Exception):
    """Its text names the cause and the mend. Commands print it without a traceback."""
