"""What the functions that read traces return.

The attributes are the keys of the commands' JSON, which the manual explains. Times are seconds. An attribute
that is None here is one that only some rows have.
"""

# This file is generated from the types in Rust; see surface/README.md.
# ruff: noqa: E501

from ._rows import Record, Result, Rows, Tables

__all__ = [
    "Arrival",
    "Collective",
    "Counter",
    "Device",
    "DeviceRange",
    "Export",
    "Function",
    "Gap",
    "Gpu",
    "Health",
    "HostRange",
    "IdleCauses",
    "Kernel",
    "LaunchCall",
    "Launcher",
    "Line",
    "Mark",
    "Op",
    "OpenRange",
    "Process",
    "Queueing",
    "Rank",
    "RankOp",
    "Ranks",
    "Rows",
    "SampledCall",
    "Shed",
    "StackFrame",
    "Stacks",
    "Step",
    "StillOpen",
    "Stream",
    "Summary",
    "Thread",
    "ThreadStack",
    "TreeRow",
    "WallPart",
    "WallState",
]


class Op(Record):
    """The ranges of one name, or of one name in one group."""

    name: str
    category: str
    role: str
    epoch: int | None = None
    count: int
    total_s: float
    inclusive_s: float
    self_s: float | None
    device_s: float
    self_device_s: float
    mean_s: float
    min_s: float
    p50_s: float
    p90_s: float
    p99_s: float
    max_s: float
    work_s: float | None = None
    host_s: float | None = None
    primitives_s: float | None = None
    location: str | None
    shape: str | None = None
    process: str | None = None
    pid: str | None = None
    thread: str | None = None
    step: int | None = None

    @property
    def is_async(self) -> bool:
        """The key `async`."""
        return bool(getattr(self, "async"))


class SampledCall(Record):
    """A function or a wait on a sampled path."""

    name: str
    file: str | None
    state: str | None
    depth: int
    total_s: float
    self_s: float
    error_s: float


class TreeRow(Record):
    """The ranges with one path of names."""

    name: str
    category: str
    role: str
    depth: int
    count: int
    total_s: float
    inclusive_s: float
    self_s: float | None
    device_s: float
    self_device_s: float
    mean_s: float
    min_s: float
    p50_s: float
    p90_s: float
    p99_s: float
    max_s: float
    open_ranges: int
    so_far_s: float
    sampled: Rows[SampledCall] | None = None


class WallPart(Record):
    """A part of the wall time."""

    kind: str
    name: str
    location: str | None
    calls: str | None
    state: str | None
    wall_s: float
    error_s: float | None


class WallState(Record):
    """The wall time in one state."""

    state: str
    wall_s: float
    error_s: float


class Line(Record):
    """A line of the user's own code, with all that it called outside that code."""

    file: str
    line: int | None
    function: str
    wall_s: float
    running_s: float
    error_s: float
    main_s: float
    import_s: float
    state: str
    calls: str | None
    thread_count: int


class Function(Record):
    """A function's sampled time, summed over threads."""

    name: str
    file: str | None
    language: str
    self_s: float
    total_s: float
    running_s: float
    self_error_s: float
    total_error_s: float


class Thread(Record):
    """A host thread, in the window and while it was being recorded."""

    name: str
    process: str
    program: str
    pid: str
    tid: str
    main: bool
    wall_s: float
    outside_s: float
    open_s: float
    in_shares: bool
    running_s: float | None
    runnable_s: float | None
    sleep_s: float | None
    io_s: float | None
    lock_s: float | None
    gil_s: float | None
    other_wait_s: float | None
    states_error_s: float | None


class StillOpen(Record):
    """A range that had not ended when the trace did."""

    name: str
    category: str
    process: str
    thread: str
    depth: int | None
    so_far_s: float

    @property
    def is_async(self) -> bool:
        """The key `async`."""
        return bool(getattr(self, "async"))


class Mark(Record):
    """The instants of one name."""

    name: str
    category: str
    count: int


class Counter(Record):
    """The values of one counter. JSON has null for one that is not finite."""

    name: str
    category: str
    count: int
    min: float | None
    max: float | None
    last: float | None


class Step(Record):
    """A step of the program."""

    step: int
    epoch: int
    duration_s: float


class Shed(Record):
    """What a size limit has shed of a recording, and the window that is left."""

    ranges: int
    processes: int
    from_s: float
    to_s: float


class Process(Record):
    """A process, and how it ended."""

    pid: int | None
    host: str | None
    command: list[str]
    rank: int | None
    attempt: int | None
    ended: str
    exit_code: int | None
    signal: int | None
    clock: str | None
    clock_reason: str | None
    path: str


class Health(Record):
    """Everything that was dropped, repaired or guessed on the way to a result."""

    complete: bool
    intact: bool
    dropped: int
    shed: Shed | None
    open_ranges: int
    unmatched_ends: int
    clock_error_s: float | None
    overhead_s: float | None
    processes: Rows[Process]
    notes: list[str]
    codes: list[str]


class Summary(Tables):
    """Where the time went. The main rows are `ops`."""

    _main = "ops"
    schema: int
    ranges: int
    wall_s: float | None
    host_s: float
    outside_s: float
    open_s: float
    device_s: float
    ops: Rows[Op]
    tree: Rows[TreeRow] | None = None
    outside_tree: Rows[SampledCall] | None = None
    other_threads_tree: Rows[SampledCall] | None = None
    sample_rate_hz: float | None
    wall_parts: Rows[WallPart]
    wall_states: Rows[WallState]
    lines: Rows[Line]
    functions: Rows[Function]
    threads: Rows[Thread]
    open: Rows[StillOpen]
    marks: Rows[Mark]
    counters: Rows[Counter]
    steps: Rows[Step]
    health: Health


class IdleCauses(Record):
    """Idle time by cause. The parts sum to it."""

    host_s: float
    queued_s: float
    unknown_s: float
    finished_s: float


class Queueing(Record):
    """The time from launch to start of some device work."""

    count: int
    total_delay_s: float
    mean_delay_s: float | None
    max_delay_s: float | None
    mean_queue_depth: float | None
    max_queue_depth: int | None


class Gap(Record):
    """A stretch of idle time."""

    start_s: float
    duration_s: float
    before: str


class Stream(Record):
    """A queue of work on a device."""

    stream: str
    count: int
    span_s: float
    idle_s: float
    compute_s: float
    non_compute_s: float
    communication_s: float
    memory_s: float
    other_s: float
    comm_overlap_s: float
    comm_overlap_pct: float | None
    idle: IdleCauses
    launch: Queueing


class Device(Record):
    """A device, as one trace saw it."""

    process: str
    rank: int | None
    device: int
    name: str
    basis: str
    count: int
    span_s: float
    idle_s: float
    compute_s: float
    non_compute_s: float
    communication_s: float
    memory_s: float
    other_s: float
    comm_overlap_s: float
    comm_overlap_pct: float | None
    idle: IdleCauses
    launch: Queueing
    longest_gap: Gap | None
    streams: Rows[Stream]


class Launcher(Record):
    """A kernel's runs that one operator launched."""

    name: str
    count: int
    total_s: float


class Kernel(Record):
    """The device work of one name."""

    name: str
    short_name: str
    count: int
    total_s: float
    mean_s: float
    max_s: float
    without_launch_count: int
    operators: Rows[Launcher]

    @property
    def class_(self) -> str:
        """The key `class`."""
        return str(getattr(self, "class"))


class DeviceRange(Record):
    """The device ranges of one name."""

    name: str
    count: int
    total_s: float
    mean_s: float
    max_s: float


class LaunchCall(Queueing):
    """The launches through one function."""

    name: str
    kind: str
    call_count: int
    count: int
    total_delay_s: float
    mean_delay_s: float | None
    max_delay_s: float | None
    mean_queue_depth: float | None
    max_queue_depth: int | None


class HostRange(Record):
    """Device time lost while the launching thread was in the ranges of one name."""

    name: str | None
    self_s: float
    inclusive_s: float


class Gpu(Tables):
    """What the devices did, and why they were idle. With several traces, each time is the sum of the traces' own. The main rows are `kernels`."""

    _main = "kernels"
    schema: int
    span_s: float
    idle_s: float
    compute_s: float
    non_compute_s: float
    communication_s: float
    memory_s: float
    other_s: float
    comm_overlap_s: float
    comm_overlap_pct: float | None
    device_s: float
    device_idle: IdleCauses
    devices: Rows[Device]
    kernels: Rows[Kernel]
    device_ranges: Rows[DeviceRange]
    launches: Rows[LaunchCall]
    host_ranges: Rows[HostRange]
    findings: list[str]
    health: Health


class Rank(Record):
    """One rank of a job."""

    rank: int
    paths: list[str]
    step_count: int
    mean_step_s: float | None
    basis: str
    span_s: float
    compute_s: float
    communication_s: float
    idle_s: float
    wait_s: float
    last_count: int
    caused_wait_s: float


class Collective(Record):
    """The calls of one collective in one process group."""

    name: str
    group: str | None
    rank_count: int
    count: int
    transfer_s: float
    wait_s: float
    straggler_rank: int | None
    last_count: int


class Arrival(Record):
    """One call of a collective."""

    name: str
    group: str | None
    index: int
    last_rank: int | None
    start_s: float | None
    transfer_s: float
    wait_s: float
    max_wait_s: float


class RankOp(Record):
    """The self time of one name on each rank, or the total of start/end ranges. A rank that lacks it counts as zero."""

    name: str
    short_name: str | None = None
    category: str
    role: str
    rank_count: int
    count: int
    min_self_s: float
    mean_self_s: float
    max_self_s: float
    slowest_rank: int

    @property
    def is_async(self) -> bool:
        """The key `async`."""
        return bool(getattr(self, "async"))


class Ranks(Tables):
    """How the ranks of a job compare. The main rows are `ranks`."""

    _main = "ranks"
    schema: int
    attempt: int
    attempt_count: int
    straggler_rank: int | None
    ranks: Rows[Rank]
    collectives: Rows[Collective]
    arrivals: Rows[Arrival]
    ops: Rows[RankOp]
    findings: list[str]
    health: Health


class OpenRange(Record):
    """A range that a thread is in."""

    name: str
    category: str
    so_far_s: float


class StackFrame(Record):
    """A call on a stack."""

    function: str
    file: str | None
    line: int | None
    language: str
    user: bool


class ThreadStack(Record):
    """A thread, when it was last seen."""

    rank: int | None
    main: bool
    name: str
    process: str
    program: str
    pid: str
    tid: str
    ended: bool
    state: str | None
    unchanged_s: float | None
    ranges: Rows[OpenRange]
    frames: Rows[StackFrame]


class Stacks(Tables):
    """Where each thread stands. The main rows are `threads`."""

    _main = "threads"
    schema: int
    threads: Rows[ThreadStack]
    health: Health


class Export(Result):
    """What an export wrote. `left_out` says what did not fit `max_size`."""

    output: str
    size_bytes: int
    is_empty: bool
    left_out: str | None
    health: Health
