"""The one exception that means "the input is at fault"."""

import re

_OVERLONG_LINE = re.compile(r"^(.{400}).{100,}(.{400})$", re.MULTILINE)


class InputError(ValueError):
    """Bad input from the user. The message names the cause, and the command line prints it as it is."""

    def __init__(self, message: str) -> None:
        # Messages quote the input, and one word of a damaged file can be megabytes long.
        super().__init__(_OVERLONG_LINE.sub(r"\1 ... \2", message))
