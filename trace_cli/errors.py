"""Errors that a user can act on. The CLI prints them without a traceback."""


class TraceError(Exception):
    """The work could not be done; the message names the cause and the remedy."""

    exit_status = 1


class UsageError(TraceError):
    """The call itself was wrong."""

    exit_status = 2
