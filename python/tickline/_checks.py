"""Checks of arguments, whose errors name the argument."""

import operator
from collections.abc import Callable
from typing import TypeVar

from . import _native

Parsed = TypeVar("Parsed")


def count(name: str, value: int, least: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not least <= number < 2**64:
        raise ValueError(f"{name} must be from {least} to 2**64 - 1, not {number}")
    return number


def size(name: str, value: int | str, least: int) -> int:
    """Bytes, or text such as "8MB"."""
    return count(name, parsed(name, value, _native.parse_size) if isinstance(value, str) else value, least)


def amount(name: str, value: float) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not value >= 0:
        raise ValueError(f"{name} must be zero or more, not {value}")
    return value


def choice(name: str, value: object, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")
    return choices.index(value)


def texts(**arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a str, not {type(value).__name__}")


def parsed(name: str, text: str, parse: Callable[[str], Parsed]) -> Parsed:
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{name} cannot be {text!r}: {error}") from None
