"""Ranges and marks."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, SupportsFloat, TypeVar, cast, overload

from . import _decorators, _native
from ._native import OpenRange, Span

Function = TypeVar("Function", bound=Callable[..., Any])
Value = str | SupportsFloat

# Ranges without arguments, by name. `range` hands one out again whenever it is not open.
Kept = dict[str, tuple["Range", Span]]
_kept: Kept = {}
_kept_by_domain: dict[str, Kept] = {}
# Those with arguments, each with its span and its two methods. One that nobody else has is given new values.
KeptWithArguments = dict[str, tuple[tuple["Range", Span, object, object], ...]]
_kept_with_arguments: KeptWithArguments = {}
_MOST_KEPT = 1024
_MOST_NAMES_WITH_ARGUMENTS = 256
_MOST_KEPT_OF_A_NAME = 4
_MOST_DOMAINS_KEPT = 32


class _RangeType(type):
    """Lets `ExitStack` call `Range.__enter__(range)`, which the slots would not."""

    @property
    def __enter__(cls) -> Callable[["Range"], None]:
        def __enter__(range: "Range") -> None:
            range.__enter__()

        return __enter__

    @property
    def __exit__(cls) -> Callable[..., None]:  # noqa: PYI036
        return lambda range, *_: range.__exit__()


class Range(metaclass=_RangeType):
    """What `tickline.range` gives: a context manager and a decorator.

    It may be kept and entered any number of times, by any number of threads and tasks at once.
    """

    # With its two methods in slots, a `with` statement binds none.
    __slots__ = ("__enter__", "__exit__", "_domain", "_name", "_span")

    def __init__(self, name: str | None, domain: str | None, args: dict[str, Value]) -> None:
        self._name, self._domain = name, domain
        self._span = Span("(unnamed)" if name is None else name, domain, args)
        if not TYPE_CHECKING:
            self.__enter__, self.__exit__ = self._span.context_methods()

    if TYPE_CHECKING:

        def __enter__(self) -> None: ...
        def __exit__(self, *exception: object) -> None: ...

    def __call__(self, function: Function, /) -> Function:
        named = (
            Range(_name_of(function), self._domain, self._span.arguments()) if self._name is None else self
        )
        return cast(Function, _decorators.wrap(named, function))

    def __reduce__(self) -> tuple[type["Range"], tuple[object, ...]]:
        return Range, (self._name, self._domain, self._span.arguments())

    def __repr__(self) -> str:
        return f"tickline.range({self._name!r})"


def _name_of(function: object) -> str:
    return str(getattr(function, "__qualname__", type(function).__qualname__))


@overload
def range(name: str | None = None, /, *, domain: str | None = None, **args: Value) -> Range: ...
@overload
def range(function: Function, /) -> Function: ...
def range(name: Any = None, /, *, domain: str | None = None, **args: Value) -> Any:
    """Times a block or a function. An exception ends the range like any other way out.

        with tickline.range("load", rows=n): ...

        @tickline.range
        def solve(): ...

    `domain` is the category, and further keywords are arguments: numbers, booleans or text. Without a name, a
    decorator takes the function's. A generator is timed each time that it runs, up to its next `yield`.
    In a coroutine, where other tasks run in between, the range is a start/end range and has no self time.
    """
    if callable(name):
        return Range(None, domain, args)(name)
    made = Range(name, domain, args)
    if type(name) is not str or not (domain is None or type(domain) is str):
        return made
    if not args:
        if len(_kept_by_domain) > _MOST_DOMAINS_KEPT:
            _kept_by_domain.clear()
        kept = _kept if domain is None else _kept_by_domain.setdefault(domain, {})
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        kept[name] = made, made._span
    elif (others := _kept_with_arguments.get(name)) is not None:
        if len(others) < _MOST_KEPT_OF_A_NAME:
            _kept_with_arguments[name] = (made, made._span, made.__enter__, made.__exit__), *others
    elif _native.REUSES_RANGES:
        if len(_kept_with_arguments) >= _MOST_NAMES_WITH_ARGUMENTS:
            _kept_with_arguments.clear()
        # None is kept before a name's second use, since many that are formatted have just one.
        _kept_with_arguments[name] = ()
    return made


class _Shortcut(tuple[Callable[..., Any], Kept, dict[str, Kept], KeptWithArguments]):
    """What `range` is bound to. Pickle takes a bound function for an attribute of its owner."""

    def __reduce__(self) -> tuple[Callable[[str], object], tuple[str]]:
        return import_module, ("tickline",)


if not TYPE_CHECKING:
    range = _native.with_shortcut(_Shortcut((range, _kept, _kept_by_domain, _kept_with_arguments)))


def async_range(name: str, /, *, domain: str | None = None, **args: Value) -> OpenRange:
    """Begins a start/end range. Its `end` may be called on any thread, and it is nobody's parent."""
    return Span(name, domain, args).begin_async()


def mark(name: str, /, *, domain: str | None = None, **args: Value) -> None:
    """Records an instant, with the arguments that `range` takes."""
    Span(name, domain, args).mark()
