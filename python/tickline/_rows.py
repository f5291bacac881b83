"""JSON as objects: the attributes, conversions and notebook views that all results share."""

from __future__ import annotations

import functools
import html
import importlib
import typing
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex, TypeVar, overload

_SHOWN_ROWS = 25
_SHOWN_CHARACTERS = 120


class Record:
    """A JSON object, with its keys as attributes. The annotations of a subclass say which it has."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        vars(self).update(fields)
        for key, kind in _nested(type(self)).items():  # type: ignore[arg-type]
            if (value := fields.get(key)) is not None:
                vars(self)[key] = Rows(map(kind, value), kind) if isinstance(value, list) else kind(value)

    def _fields(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints for it."""
        return {key: _plain(value) for key, value in self._fields().items()}

    def __eq__(self, other: object) -> bool:
        return self._fields() == other._fields() if type(other) is type(self) else NotImplemented

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._fields().items())})"
        )


AnyRecord = TypeVar("AnyRecord", bound=Record)


class Rows(list[AnyRecord]):
    """A list of rows that is also a table."""

    def __init__(self, rows: Iterable[AnyRecord] = (), kind: type[Record] = Record) -> None:
        super().__init__(rows)
        self._kind = kind

    @overload
    def __getitem__(self, index: SupportsIndex) -> AnyRecord: ...
    @overload
    def __getitem__(self, index: slice) -> Rows[AnyRecord]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> AnyRecord | Rows[AnyRecord]:
        if isinstance(index, slice):
            return Rows(super().__getitem__(index), self._kind)
        return super().__getitem__(index)

    def _columns(self) -> dict[str, list[Any]]:
        rows = [row.to_dict() for row in self]
        keys = dict.fromkeys(key for row in rows for key in row) or _keys(self._kind)
        return {key: [row.get(key) for row in rows] for key in keys}

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a column for each key. It needs pandas."""
        return importlib.import_module("pandas").DataFrame(self._columns())

    def to_arrow(self) -> Any:
        """A `pyarrow.Table` with a column for each key. It needs pyarrow."""
        return importlib.import_module("pyarrow").table(self._columns())

    def _repr_html_(self) -> str:
        columns = self[:_SHOWN_ROWS]._columns()
        flat = {
            key: cells for key, cells in columns.items() if not any(isinstance(c, dict | list) for c in cells)
        }
        lines = [_cells("th", flat), *(_cells("td", row) for row in zip(*flat.values(), strict=True))]
        more = f"<p>… {len(self) - _SHOWN_ROWS:,} more</p>" if len(self) > _SHOWN_ROWS else ""
        return f"<table>{''.join(lines)}</table>{more}"


class Result(Record):
    """What a command gives. It prints as that command's text."""

    def __init__(self, fields: Mapping[str, Any], text: str) -> None:
        super().__init__(fields)
        self._text = text.rstrip("\n")

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._text)}</pre>"


class Tables(Result):
    """A result that has rows. Each of its lists converts to a data frame, and it converts as its main one."""

    _main: typing.ClassVar[str]

    def to_pandas(self) -> Any:
        """The main rows as a `pandas.DataFrame`. It needs pandas."""
        return getattr(self, self._main).to_pandas()

    def to_arrow(self) -> Any:
        """The main rows as a `pyarrow.Table`. It needs pyarrow."""
        return getattr(self, self._main).to_arrow()

    def _repr_html_(self) -> str:
        rows = getattr(self, self._main)
        details = f"<details><summary>{self._main}, with every field</summary>{rows._repr_html_()}</details>"
        return super()._repr_html_() + details


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _cells(tag: str, values: Iterable[object]) -> str:
    def text(value: object) -> str:
        whole = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
        return html.escape(whole[:_SHOWN_CHARACTERS] + "…" * (len(whole) > _SHOWN_CHARACTERS))

    # Jupyter would typeset what lies between two dollar signs.
    return (
        '<tr class="tex2jax_ignore mathjax_ignore">'
        + "".join(f"<{tag}>{text(v)}</{tag}>" for v in values)
        + "</tr>"
    )


def _record_in(hint: Any) -> type[Record] | None:
    if inner := typing.get_args(hint):
        return next(filter(None, map(_record_in, inner)), None)
    return hint if issubclass(hint, Record) else None


@functools.cache
def _nested(kind: type) -> dict[str, type[Record]]:
    """The keys that hold records or lists of them."""
    return {key: inner for key, hint in typing.get_type_hints(kind).items() if (inner := _record_in(hint))}


def _keys(kind: type[Record]) -> list[str]:
    """The keys that every such record has."""
    renamed = [key for name, key in [("is_async", "async"), ("class_", "class")] if hasattr(kind, name)]
    return [key for key in typing.get_type_hints(kind) if not hasattr(kind, key)] + renamed
