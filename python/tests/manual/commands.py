"""Checks the `tickline` commands of an example that is not run."""

import itertools
import re
import shlex
import shutil
import subprocess


def tickline_commands(script):
    """The arguments of each `tickline` in a shell script, without the program that it records."""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(re.sub(r" \d>", " >", line), posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for word in words:
            if word == "tickline":
                yield list(itertools.takewhile(lambda word: not re.fullmatch(r"--|[|&;<>()]+", word), words))


def check_arguments(script, place):
    for arguments in tickline_commands(script):
        # In `cargo add tickline --git URL` it is no command.
        if not arguments or arguments[0].startswith("-"):
            continue
        # The arguments before `--help` are parsed, and nothing is done.
        command = [shutil.which("tickline"), *arguments, "--help"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0 and "Usage:" in done.stdout, f"{place}: {arguments}\n{done.stderr}"
