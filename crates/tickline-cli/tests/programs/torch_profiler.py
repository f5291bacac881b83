"""Launches kernels on the fake driver around and inside torch.profiler, and prints what the profiles hold.

Each argument is the words of a scenario, which runs in a forked process, so that PyTorch is imported once.
PyTorch's Kineto is real but has no CUDA, so the fake one does its part with CUPTI.
"""

import ctypes
import json
import os
import sys
import time
import traceback
from collections import Counter
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch.autograd import profiler as backend

QUERY, KERNEL = 0, 2

# This PyTorch has no Cuspy, so it gets the part that takes CUPTI.
CUSPY = Path("newer/_cuspy").absolute()
CUSPY.mkdir(parents=True, exist_ok=True)
(CUSPY / "__init__.py").touch()
(CUSPY / "cupti_python.py").write_text("class _PyLibCupti:\n    def subscribe(self, take): take()\n")
torch.profiler.__path__.append(str(CUSPY.parent))


class Scenario:
    def __init__(self, folder: str) -> None:
        self.folder, self.subscribes, self.has_monitor = folder, False, False
        self.profiles: list[object] = []
        self.recording = ctypes.c_void_p()
        self.kineto, self.cuda = ctypes.CDLL("libkineto.so"), ctypes.CDLL("libcuda.so.1")
        self.real_prepare, self.real_disable = backend._prepare_profiler, backend._disable_profiler
        backend._prepare_profiler, backend._disable_profiler = self.prepare, self.disable

    def prepare(self, *args: Any, **kwargs: Any) -> None:
        self.real_prepare(*args, **kwargs)
        if not self.has_monitor:
            self.cuda.cuInit(0)
            self.kineto.kineto_prepare(self.subscribes)

    def take_for_monitor(self, *_: object) -> None:
        self.has_monitor = True
        self.kineto.kineto_prepare(self.subscribes)

    def disable(self) -> Any:
        result, seen = self.real_disable(), (ctypes.c_int * 2)()
        self.kineto.kineto_stop(seen)
        names = Counter(event.name().split(" at 0x")[0] for event in result.events())
        self.profiles.append({"kernels": seen[0], "queries": seen[1], "host": names})
        return result

    def start(self) -> None:
        """As `tickline.record` does."""
        sys.path.append(str(Path(__file__).parents[4] / "python/tickline"))
        from _pytorch import Watch

        self.library = ctypes.CDLL(os.environ["LIBRARY"])
        assert not self.library.tickline_recording_start(
            self.folder.encode(), None, ctypes.byref(self.recording)
        )
        self.watch = Watch(os.environ["LIBRARY"], [])

    def act(self, word: str) -> None:
        if word.isdigit():
            for _ in range(int(word)):
                self.cuda.fake_do(QUERY)
                self.cuda.fake_do(KERNEL)
        elif word == "old":
            self.subscribes = True
        elif word == "cuspy":
            self.subscribes = True
            import_module("torch.profiler._cuspy.cupti_python")._PyLibCupti().subscribe(self.take_for_monitor)
        elif word == "monitor":
            # All that its first use of CUPTI needs.
            library = SimpleNamespace(cuptiActivityRegisterCallbacks=self.take_for_monitor)
            monitor = SimpleNamespace(_callbacks_registered=False, _lib=library, _check=lambda *_: None)
            import_module("torch.profiler._cupti_monitor").CuptiMonitor.register_callbacks(monitor)
        elif word == "nap":
            time.sleep(0.3)
        elif word == "init":
            self.cuda.cuInit(0)
        elif word == "warm-up":
            self.profile = torch.profiler.profile(with_stack=True)
            self.profile.prepare_trace()
        elif word == "(":
            self.profile.start_trace()
        elif word == ")":
            self.profile.stop_trace()
        elif word == "start":
            self.start()
        elif word == "finish":
            self.watch.stop()
            assert not self.library.tickline_recording_finish(self.recording)
        else:
            getattr(self.library, f"tickline_{word}")()


def run(folder: str, words: list[str]) -> None:
    os.environ.update(word.split("=") for word in words if "=" in word)
    scenario = Scenario(folder)
    for word in words:
        if "=" not in word:
            scenario.act(word)
    print(json.dumps(scenario.profiles), flush=True)


for index, words in enumerate(sys.argv[1:]):
    if len(sys.argv) == 2:
        run(str(index), words.split())
    elif os.fork() == 0:
        try:
            run(str(index), words.split())
        except Exception:  # noqa: BLE001
            traceback.print_exc()
        os._exit(0)
    else:
        assert os.wait()[1] == 0
