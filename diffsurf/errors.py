"""The one exception that means "the input is at fault"."""


class InputError(ValueError):
    """Bad input from the user. The message names the cause, and the command line prints it as it is."""
