"""Tells whether other asyncio tasks may run while a range is open. The native module asks.

asyncio is slow to import, so that is left to the program.
"""

import inspect
import sys

_SUSPENDS = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_GENERATOR
_ENTERS_FOR_ITS_CALLER = {"__enter__", "enter_context"}


def current() -> tuple[int, bool]:
    """The current task's id, and whether the code that has called the native module can be suspended.

    A plain function cannot, so its ranges nest as usual. A notebook runs its cells in a task.
    """
    code = sys._getframe(1).f_code
    suspends = bool(code.co_flags & _SUSPENDS) or code.co_name in _ENTERS_FOR_ITS_CALLER
    return id(sys.modules["asyncio"].current_task()), suspends
