"""Errors that a user can put right. The command line prints each as one line."""

# Exit statuses of failures that another try may cure, from sysexits.h. The pipeline retries these.
OUT_OF_MEMORY, OUTAGE = 71, 75


class InputError(Exception):
    """A file or value that cannot be used: names it, the cause and the remedy."""

    def __init__(self, source: object, cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)

    def __str__(self) -> str:
        return "{}: {}; {}".format(*self.args)


class OutageError(InputError):
    """A server or the network is down, so the same command may work later."""
