"""Errors whose message is written for the user; the commands print them without a traceback."""


class JbgsError(Exception):
    """Something that the user can put right."""


class InputError(JbgsError, ValueError):
    """An input is missing, damaged, ambiguous or past a limit."""


class OutputError(JbgsError):
    """Results cannot be written without harm."""


class TrainingError(JbgsError, ArithmeticError):
    """Training diverged."""
