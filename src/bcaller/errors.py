"""Errors that a user can put right. The command line prints each as one line."""


class InputError(Exception):
    """A file or value that cannot be used: names it, the cause and the remedy."""

    def __init__(self, source: object, cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)

    def __str__(self) -> str:
        return "{}: {}; {}".format(*self.args)
