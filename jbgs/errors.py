"""Errors whose message is written for the user; the commands print them without a traceback."""

import re


class JbgsError(Exception):
    """Something that the user can put right."""


class InputError(JbgsError, ValueError):
    """An input is missing, damaged, ambiguous or past a limit."""


class OutputError(JbgsError):
    """Results cannot be written without harm."""


class TrainingError(JbgsError, ArithmeticError):
    """Training diverged."""


def is_out_of_memory(error: BaseException) -> bool:
    """JAX has no class for this, and raises it as either of two. The last wording is PyTorch's."""
    says_so = re.search("RESOURCE_EXHAUSTED|[Oo]ut of memory|can't allocate memory", str(error))
    return isinstance(error, MemoryError) or bool(isinstance(error, RuntimeError | ValueError) and says_so)
