"""The `tickline` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # What Python changes as it starts must reach neither the command nor the program that it records.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as given:
        locale = dict(line.partition(b"=")[::2] for line in given.read().split(b"\0")).get(b"LC_CTYPE")
    os.environb.pop(b"LC_CTYPE", None)
    os.environb.update({} if locale is None else {b"LC_CTYPE": locale})
    return _native.run_command([sys.executable, "-m", "tickline"], sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
