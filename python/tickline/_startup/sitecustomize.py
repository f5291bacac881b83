"""Python runs this at its start when the folder is on PYTHONPATH, as it is under `tickline record`.

The interpreter need not have the tickline package. It leaves no trace on `sys.path`, and the user's own
`sitecustomize` runs as if this were not here. Any Python that the program starts runs it, even Python 2.
"""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
HOOKS = "_tickline_pytorch"


def watch_for_pytorch():  # type: () -> None
    import importlib.machinery
    import importlib.util

    folder = os.path.join(os.path.dirname(HERE), "_pytorch")
    loader = importlib.machinery.SourceFileLoader(HOOKS, os.path.join(folder, "__init__.py"))
    spec = importlib.machinery.ModuleSpec(HOOKS, loader, origin=loader.path)
    spec.submodule_search_locations = [folder]
    hooks = sys.modules[HOOKS] = importlib.util.module_from_spec(spec)
    loader.exec_module(hooks)
    hooks.Watch(os.environ["TICKLINE_LIBRARY"], os.environ.get("TICKLINE_PYTORCH", "").split(","))


def run_users_own():  # type: () -> None
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
        sys.modules["sitecustomize"] = this


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
try:
    is_recorded = os.environ.get("TICKLINE_OUTPUT") and os.environ.get("TICKLINE_LIBRARY")
    # No PyTorch that we can record runs on an older Python, nor would our files.
    if is_recorded and HOOKS not in sys.modules and sys.hexversion >= 0x03080000:
        watch_for_pytorch()
finally:
    run_users_own()
