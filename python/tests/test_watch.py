"""`tickline watch` and `record --watch`."""

import os
import pty
import signal
import subprocess
import sys
import termios

# It runs until a file appears.
PROGRAM = """
    import os, time, tickline
    print("begun", flush=True)
    while not os.path.exists("stop"):
        with tickline.range("work"):
            time.sleep(0.02)
        tickline.next_step()
    print("ended")
"""


def recorded(scratch, *flags, **streams):
    command = [
        "tickline",
        "record",
        "-q",
        "-o",
        "run",
        *flags,
        "--",
        sys.executable,
        scratch.write("program.py", PROGRAM),
    ]
    return subprocess.Popen(
        command, env=scratch.environment, text=True, **{"stdout": subprocess.PIPE} | streams
    )


def read_until(descriptor, text, count=1):
    seen = b""
    while seen.count(text) < count:
        seen += os.read(descriptor, 4096)
    return seen


def test_record_prints_plain_lines_and_leaves_the_output_alone(scratch):
    with recorded(scratch, "--watch", stderr=subprocess.PIPE) as program:
        seen = read_until(program.stderr.fileno(), b"program.py:6")
        seen += read_until(program.stderr.fileno(), b"work ", count=int(b"work " not in seen))
        scratch.write("stop", "")
        assert program.stdout.read() == "begun\nended\n"
    assert program.returncode == 0 and b"\x1b" not in seen and b"at step" in seen


def test_a_running_process_is_watched_until_ctrl_c(scratch):
    command = [sys.executable, scratch.write("program.py", PROGRAM)]
    with subprocess.Popen(command, env=scratch.environment, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        command = ["tickline", "record", "-q", "--watch", "-o", "run", "--pid", str(program.pid)]
        with subprocess.Popen(command, env=scratch.environment, stderr=subprocess.PIPE) as record:
            read_until(record.stderr.fileno(), b"program.py:6")
            record.send_signal(signal.SIGINT)
        scratch.write("stop", "")
        assert (record.returncode, program.stdout.read()) == (0, b"ended\n")


def test_watch_redraws_on_a_terminal_of_its_own_and_ends_with_the_program(scratch):
    screen, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    with recorded(scratch) as program:
        assert program.stdout.readline() == "begun\n"
        with subprocess.Popen(
            ["tickline", "watch", "run"], env=scratch.environment | {"TERM": "xterm"}, stdout=terminal
        ) as watch:
            seen = read_until(screen, b"at step", 2)
            scratch.write("stop", "")
    assert watch.returncode == 0 and b"\x1b[2K" in seen and b"\x1b[?" not in seen
    assert termios.tcgetattr(terminal) == modes
    assert "\x1b" not in scratch.run("tickline", "watch", "run").stdout


def test_watch_draws_over_nothing_on_the_programs_terminal(scratch):
    screen, terminal = pty.openpty()
    with recorded(scratch, stdout=terminal):
        read_until(screen, b"begun")
        with subprocess.Popen(
            ["tickline", "watch", "run"], env=scratch.environment | {"TERM": "xterm"}, stdout=terminal
        ):
            seen = read_until(screen, b"tickline at", 2)
            scratch.write("stop", "")
    assert b"\x1b" not in seen


def test_watch_follows_a_program_that_has_only_samples(scratch):
    screen, terminal = pty.openpty()
    command = ["tickline", "record", "-q", "-o", "run", "sh", "-c", "until [ -e stop ]; do sleep 0.2; done"]
    with (
        subprocess.Popen(command, env=scratch.environment),
        subprocess.Popen(
            ["tickline", "watch", "run"], env=scratch.environment | {"TERM": "xterm"}, stdout=terminal
        ),
    ):
        assert b"sleep" in read_until(screen, b"tickline at", 3)
        scratch.write("stop", "")
