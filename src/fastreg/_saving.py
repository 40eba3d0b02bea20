"""What a pickle holds: a format version, and attributes made of plain values, arrays and public classes.

Private records are saved as tagged dictionaries, so that they can be renamed or moved without a new format.
"""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

FORMAT = 1
_VERSION, _TAG = "_fastreg_format", "_fastreg_record"


_kinds: dict[str, type] = {}
_tags: dict[type, str] = {}


def record[Kind: type](tag: str) -> Callable[[Kind], Kind]:
    """Let a dataclass be an attribute of a saved model. The tag and the field names are part of the format."""

    def register(kind: Kind) -> Kind:
        _kinds[tag], _tags[kind] = kind, tag
        return kind

    return register


class Saved:
    def __getstate__(self) -> dict[str, Any]:
        return {_VERSION: FORMAT} | {name: _pack(value) for name, value in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state[_VERSION] > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {state[_VERSION]}, but this version of fastreg reads "
                f"formats up to {FORMAT}. Upgrade fastreg to open it."
            )
        self.__dict__.update({name: _unpack(value) for name, value in state.items() if name != _VERSION})


def _pack(value: Any) -> Any:
    if type(value) not in _tags:
        return value
    return {_TAG: _tags[type(value)]} | {field.name: _pack(getattr(value, field.name)) for field in fields(value)}


def _unpack(value: Any) -> Any:
    if not (isinstance(value, dict) and _TAG in value):
        return value
    return _kinds[value[_TAG]](**{name: _unpack(field) for name, field in value.items() if name != _TAG})
