"""What the functions that read traces return.

The attributes are the keys of the commands' JSON, which the manual explains. Times are seconds. An attribute
that is None here is one that only some rows have.
"""

# This file is generated from the types in Rust; see surface/README.md.
# ruff: noqa: E501

from ._rows import Record, Result, Rows, Tables

__all__ = [
    "Arrival",
    "Assumption",
    "Bounds",
    "Cause",
    "Collective",
    "CollectiveRate",
    "Compilation",
    "CompiledCode",
    "CompilerPhase",
    "CopyRate",
    "Counter",
    "Critical",
    "CriticalLane",
    "CriticalOp",
    "Device",
    "DeviceMemory",
    "DeviceRange",
    "DeviceWait",
    "Drift",
    "Export",
    "Failure",
    "Function",
    "Gap",
    "Gpu",
    "GraphBreak",
    "Growth",
    "Health",
    "Holder",
    "HostRange",
    "IdleCauses",
    "Kernel",
    "LaunchCall",
    "Launcher",
    "Line",
    "Mark",
    "Memory",
    "MemoryPoint",
    "Op",
    "OpenRange",
    "Phases",
    "Process",
    "ProcessMemory",
    "Queueing",
    "Rank",
    "RankOp",
    "RankPlace",
    "RankSteps",
    "Ranks",
    "Roof",
    "Rows",
    "SampledCall",
    "Shed",
    "SlowStep",
    "StackFrame",
    "Stacks",
    "Step",
    "StepAnalysis",
    "StepLine",
    "StepMemory",
    "StillOpen",
    "Stream",
    "Stuck",
    "Summary",
    "Thread",
    "ThreadStack",
    "TreeRow",
    "WallPart",
    "WallState",
    "Work",
]


class Cause(Record):
    """Something that makes the program slow or stops it."""

    kind: str
    text: str
    location: str | None
    gain_s: float | None


class Roof(Record):
    """One of them, as results give it."""

    device: str
    number_type: str | None
    per_s: float
    source: str


class Work(Record):
    """All the work that has a formula."""

    flop: float | None
    bytes: float | None
    counted_pct: float
    peaks: Rows[Roof]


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
    flop: float | None
    flop_per_s: float | None
    bytes: float | None
    bytes_per_s: float | None
    peak_pct: float | None
    bound_by: str | None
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
    flop: float | None
    utilization_pct: float | None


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
    findings: Rows[Cause]
    ranges: int
    wall_s: float | None
    host_s: float
    outside_s: float
    open_s: float
    device_s: float
    work: Work | None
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


class Phases(Record):
    """The parts of a step."""

    data_s: float
    forward_s: float
    backward_s: float
    optimizer_s: float
    communication_s: float
    compile_s: float
    other_s: float


class Bounds(Record):
    """For how much of a step each thing holds it up."""

    input_s: float
    host_s: float
    device_s: float
    communication_s: float
    compile_s: float
    other_s: float


class SlowStep(Record):
    """A steady step that took much longer than the others."""

    step: int
    epoch: int
    duration_s: float
    extra_s: float
    phase: str
    start_s: float
    cause: str
    kind: str
    location: str | None
    rank: int | None


class Drift(Record):
    """Steps that get slower or faster as the run goes on."""

    early_s: float
    late_s: float
    extra_s: float
    cause: str
    kind: str
    location: str | None
    rank: int | None


class StepLine(Record):
    """A line of the user's, by its samples."""

    name: str
    location: str | None
    calls: str | None
    phase: str
    state: str
    wall_s: float
    error_s: float
    other_s: float


class RankSteps(Record):
    """The steady steps of one rank or recording."""

    rank: int | None
    process: str
    steady_count: int
    median_s: float
    mean_s: float
    phases: Phases


class DeviceWait(Record):
    """The host's waits for a device at one place."""

    name: str
    location: str | None
    count: int
    wait_s: float
    idle_s: float


class CompilerPhase(Record):
    """A part of a compilation, without the parts inside it."""

    name: str
    duration_s: float


class Compilation(Record):
    """The compiling of one function."""

    function: str
    location: str | None
    id: str | None
    rank: int | None
    step: int | None
    start_s: float
    duration_s: float
    finished: bool
    guard: str | None
    phases: Rows[CompilerPhase]


class GraphBreak(Record):
    """A place at which the compiler had to go back to Python."""

    location: str | None
    reason: str | None


class CompiledCode(Record):
    """The calls of a compiled region or kernel."""

    name: str
    kind: str
    count: int
    total_s: float


class StepAnalysis(Tables):
    """What a program's steps are made of. With several ranks, times are their means. The main rows are `slow`."""

    _main = "slow"
    schema: int
    found_by: str | None
    found_at: str | None
    warmup_count: int
    warmup_s: float
    steady_count: int
    last_step: int | None
    median_s: float | None
    mean_s: float | None
    stddev_s: float | None
    min_s: float | None
    max_s: float | None
    phases: Phases | None
    bounds: Bounds | None
    bound_by: str | None
    slow: Rows[SlowStep]
    drift: Drift | None
    lines: Rows[StepLine]
    ranks: Rows[RankSteps]
    device_waits: Rows[DeviceWait]
    compilations: Rows[Compilation]
    graph_breaks: Rows[GraphBreak]
    compiled: Rows[CompiledCode]
    findings: Rows[Cause]
    health: Health


class Holder(Record):
    """The live tensors that one operator made for one line."""

    name: str
    location: str | None
    bytes: int
    count: int | None


class MemoryPoint(Record):
    """The highest use from this time to the next."""

    time_s: float
    bytes: int


class StepMemory(Record):
    """One step's use."""

    step: int
    peak_bytes: int
    end_bytes: int


class Growth(Record):
    """Use that rises from step to step."""

    bytes_per_step: float
    step_count: int
    holders: Rows[Holder]


class Failure(Record):
    """An allocation for which there was no room."""

    name: str
    location: str | None
    time_s: float
    survived: bool
    requested_bytes: int
    allocated_bytes: int
    holders: Rows[Holder]


class DeviceMemory(Record):
    """One process's tensors on one device. Times count from the trace's start."""

    device: str
    rank: int | None
    process: str
    peak_bytes: int
    peak_s: float
    peak_step: int | None
    reserved_bytes: int | None
    end_bytes: int
    killed: bool
    allocation_count: int
    at_peak: Rows[Holder]
    curve: Rows[MemoryPoint]
    steps: Rows[StepMemory]
    growth: Growth | None
    failure: Failure | None


class ProcessMemory(Record):
    """A process's resident memory."""

    process: str
    rank: int | None
    peak_resident_bytes: int
    resident_bytes: int


class Memory(Tables):
    """What filled the memory. The main rows are `devices`."""

    _main = "devices"
    schema: int
    devices: Rows[DeviceMemory]
    processes: Rows[ProcessMemory]
    findings: Rows[Cause]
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


class CollectiveRate(Record):
    """The calls of one collective, with one type and size of group. Bandwidths are as nccl-tests defines them."""

    name: str
    dtype: str | None
    group_size: int | None
    count: int
    bytes: int | None
    total_s: float
    wait_s: float | None
    algorithm_bytes_per_s: float | None
    bus_bytes_per_s: float | None


class CopyRate(Record):
    """The copies of one name whose size the trace gives."""

    name: str
    count: int
    bytes: int
    total_s: float
    bytes_per_s: float | None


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
    collectives: Rows[CollectiveRate]
    copies: Rows[CopyRate]
    device_ranges: Rows[DeviceRange]
    launches: Rows[LaunchCall]
    host_ranges: Rows[HostRange]
    findings: list[str]
    health: Health


class CriticalOp(Record):
    """The time of one name that is on the path."""

    name: str
    category: str
    role: str
    critical_s: float
    predicted_s: float


class CriticalLane(Record):
    """The path's time on one thread or stream."""

    process: str
    name: str
    critical_s: float


class Assumption(Record):
    """Something that the path rests on, and that the trace does not state."""

    kind: str
    text: str
    count: int


class Critical(Tables):
    """The chain of work that sets the length of a run. The main rows are `ops`."""

    _main = "ops"
    schema: int
    span_s: float
    predicted_s: float
    ops: Rows[CriticalOp]
    lanes: Rows[CriticalLane]
    findings: Rows[Cause]
    assumptions: Rows[Assumption]
    health: Health


class StackFrame(Record):
    """A call on a stack."""

    function: str
    file: str | None
    line: int | None
    language: str
    user: bool


class RankPlace(Record):
    """Where some ranks' main threads were last seen."""

    ranks: list[int]
    missing: bool
    ended: str | None
    died: bool
    signal: int | None
    exit_code: int | None
    waits_in: str | None
    state: str | None
    frames: Rows[StackFrame]


class Stuck(Record):
    """The call of a collective that holds a job up."""

    name: str
    group: str | None
    index: int
    waiting_ranks: list[int]
    missing_ranks: list[int]
    waited_s: float
    given_up: bool
    places: Rows[RankPlace]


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
    stuck: Stuck | None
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
