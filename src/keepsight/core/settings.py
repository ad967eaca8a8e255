"""Changing and checking frozen settings."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from keepsight.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def changed[S: "DataclassInstance"](settings: S, changes: Mapping[str, object]) -> S:
    """A copy with some fields changed. Values may be text, as on the command line."""
    fields = dataclasses.asdict(settings)
    parsed = {}
    for key, value in changes.items():
        if key not in fields:
            raise InputError(f"unknown setting {key!r}; choose from {', '.join(fields)}")
        kind, text = type(fields[key]), str(value).strip()
        try:
            parsed[key] = (
                {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
            )
        except KeyError, ValueError:
            raise InputError(f"{key} must be {_WORDS[kind]}, not {value!r}") from None
    return dataclasses.replace(settings, **parsed)


def check_positive(settings: object, *names: str) -> None:
    check_above_zero(**{name: getattr(settings, name) for name in names})


def check_above_zero(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise InputError(f"{name} must be above 0, not {value}")


def check_shares(settings: object, *names: str) -> None:
    check_within(settings, **dict.fromkeys(names, (0, 1)))


def check_within(settings: object, **limits: tuple[float, float]) -> None:
    for name, (low, high) in limits.items():
        if not low <= (value := getattr(settings, name)) <= high:
            raise InputError(f"{name} must be from {low} to {high}, not {value}")
