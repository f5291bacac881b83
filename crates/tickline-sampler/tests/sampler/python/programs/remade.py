"""Makes, calls and frees one function after another, which so get the same addresses."""

import sys

for number in range(10, 40):
    scope = {"sys": sys}
    source = "\n" * (number % 3) + f"def f{number}():\n print(); sys.stdin.readline()\nf{number}()"
    exec(compile(source, f"<made {number}>", "exec"), scope)  # noqa: S102
    scope.clear()
