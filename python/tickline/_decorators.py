"""Wraps each kind of function so that it stays of that kind, and its range covers its work."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._ranges import Range


def wrap(range: "Range", function: Callable[..., Any]) -> Callable[..., Any]:
    """The wrapper holds the range and not its span, because Dask, joblib and Ray pickle what it holds."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(range, function.__func__))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"a range decorates a function, not {function!r}")

    def call(*args: Any, **kwargs: Any) -> Any:
        with range._span.begin():
            return function(*args, **kwargs)

    async def call_and_await(*args: Any, **kwargs: Any) -> Any:
        with range._span.begin_async():
            return await function(*args, **kwargs)

    # A generator is timed while it runs, and not while its consumer does.
    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume, sent = generator.send, None
        while True:
            try:
                with range._span.begin():
                    item = resume(sent)
            except StopIteration as stop:
                return stop.value
            try:
                resume, sent = generator.send, (yield item)
            except GeneratorExit:
                generator.close()
                raise
            except BaseException as error:  # noqa: BLE001
                resume, sent = generator.throw, error

    async def generate_async(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        resume, sent = generator.asend, None
        while True:
            try:
                with range._span.begin_async():
                    item = await resume(sent)
            except StopAsyncIteration:
                return
            try:
                resume, sent = generator.asend, (yield item)
            except GeneratorExit:
                await generator.aclose()
                raise
            except BaseException as error:  # noqa: BLE001
                resume, sent = generator.athrow, error

    wrapper: Callable[..., Any] = call
    if inspect.iscoroutinefunction(function):
        wrapper = call_and_await
    elif inspect.isgeneratorfunction(function):
        wrapper = generate
    elif inspect.isasyncgenfunction(function):
        wrapper = generate_async
    return functools.wraps(function)(wrapper)
