// This file is generated from the types in Rust; see surface/README.md.

interface Page {
  title: string;
  version: string;
  inputs: string | null;
  complete: boolean;
  intact: boolean;
  health_figures: Array<string>;
  health_notes: Array<string>;
  report: TraceReport;
}

interface TraceReport {
  from_s: number | null;
  to_s: number | null;
  traces: number;
  ranges: number;
  wall_s: number | null;
  host_s: number;
  unranged: Array<[string, number, number]>;
  device_s: number;
  findings: Array<Finding>;
  stuck: StuckCall | null;
  open: Array<StillOpen>;
  processes: Array<Process>;
  ops: Array<Operator>;
  flame: Array<Frame>;
  sampled_flame: Array<SampledFrame>;
  timeline: Timeline | null;
  sampled_timeline: SampledTimeline | null;
  samples: Samples | null;
  stacks: Array<StackGroup>;
  steps: Steps | null;
  usual_step: UsualStep | null;
  device_waits: Array<DeviceWait>;
  compiler: Compiler | null;
  memory: Array<DeviceMemory>;
  counters: Array<Chart>;
  marks: Array<Mark>;
  gpu: Devices | null;
  ranks: Job | null;
  critical: CriticalPath | null;
  work: WorkDone | null;
  names: Array<Name>;
  coarsened: Array<string>;
}

interface Finding {
  section: string;
  text: string;
  kind: FindingKind | null;
  location: string | null;
  gain_s: number | null;
}

type FindingKind = string;

interface StuckCall {
  name: string;
  group: string | null;
  index: number;
  waiting_ranks: string;
  missing_ranks: string;
  waited_s: number;
  given_up: boolean;
  places: Array<StuckPlace>;
}

interface StuckPlace {
  text: string;
  missing: boolean;
  frames: Array<StackFrame>;
}

interface StackFrame {
  function: string;
  file: string | null;
  line: number | null;
  language: Language;
  user: boolean;
}

type Language = string;

interface StillOpen {
  name: string;
  category: string;
  async: boolean;
  process: string;
  thread: string;
  depth: number | null;
  so_far_s: number;
}

interface Process {
  pid: number | null;
  host: string | null;
  command: Array<string>;
  rank: number | null;
  attempt: number | null;
  ended: Ending;
  exit_code: number | null;
  signal: number | null;
  clock: string | null;
  clock_reason: string | null;
  path: string;
}

type Ending = "exited" | "finished" | "running" | "exec" | "killed" | "abrupt" | "unknown";

interface Operator {
  name: number;
  async: boolean;
  count: number;
  total_s: number;
  inclusive_s: number;
  self_s: number | null;
  device_s: number;
  self_device_s: number;
  mean_s: number;
  min_s: number;
  p50_s: number;
  p90_s: number;
  p99_s: number;
  max_s: number;
  share_pct: number | null;
  location: string | null;
  histogram: Histogram;
  slowest: Array<[number, number, string, string, string]>;
}

interface Histogram {
  edges_ns: Array<number>;
  counts: Array<number>;
}

type Frame = [number | null, number | null, number, number, number, number, number];

type SampledFrame = [number, number, number, number, number | null];

interface Timeline {
  start_s: number;
  cell_s: number;
  span_s: [number, number];
  lanes: Array<Lane>;
}

interface Lane {
  trace: string;
  process: string;
  title: string;
  is_device: boolean;
  busy_s: number;
  cells: Array<Array<number>>;
  outlines: Array<[number, number, number, number]>;
}

interface SampledTimeline {
  places: Timeline;
  states: Timeline;
}

interface Samples {
  rate_hz: number;
  members: number;
  wall_parts: Array<WallPart>;
  wall_states: Array<WallState>;
  lines: Array<ShownLine>;
  functions: Array<ShownFunction>;
  threads: Array<Thread>;
}

interface WallPart {
  kind: PartKind;
  name: string;
  location: string | null;
  calls: string | null;
  state: State | null;
  wall_s: number;
  error_s: number | null;
}

type PartKind = "start_up" | "line" | "program" | "rest" | "exit" | "elsewhere";

type State = "running" | "sleep" | "io" | "gil" | "other_wait" | "runnable" | "lock";

interface WallState {
  state: State;
  wall_s: number;
  error_s: number;
}

interface ShownLine {
  place: string;
  file: string;
  line: number | null;
  function: string;
  wall_s: number;
  running_s: number;
  error_s: number;
  main_s: number;
  import_s: number;
  state: State;
  calls: string | null;
  thread_count: number;
  other_wait_s: number | null;
}

interface ShownFunction {
  name: string;
  file: string | null;
  language: Language;
  self_s: number;
  total_s: number;
  running_s: number;
  self_error_s: number;
  total_error_s: number;
  running_error_s: number;
}

interface Thread {
  name: string;
  process: string;
  program: string;
  pid: string;
  tid: string;
  main: boolean;
  wall_s: number;
  outside_s: number;
  open_s: number;
  in_shares: boolean;
  running_s: number | null;
  runnable_s: number | null;
  sleep_s: number | null;
  io_s: number | null;
  lock_s: number | null;
  gil_s: number | null;
  other_wait_s: number | null;
  states_error_s: number | null;
}

interface StackGroup {
  count: number;
  first: ThreadStack;
}

interface ThreadStack {
  rank: number | null;
  main: boolean;
  name: string;
  process: string;
  program: string;
  pid: string;
  tid: string;
  ended: boolean;
  state: State | null;
  unchanged_s: number | null;
  ranges: Array<OpenRange>;
  frames: Array<StackFrame>;
}

interface OpenRange {
  name: string;
  category: string;
  so_far_s: number;
}

interface Steps {
  count: number;
  p50_s: number;
  p90_s: number;
  slowest: Step;
  has_epochs: boolean;
  line: Line;
}

interface Step {
  step: number;
  epoch: number;
  duration_s: number;
  flop: number | null;
  utilization_pct: number | null;
}

interface Line {
  x: Array<number>;
  mean: Array<number>;
  band: [Array<number>, Array<number>] | null;
}

interface UsualStep {
  found_by: FoundBy;
  found_at: string | null;
  warmup_count: number;
  warmup_s: number;
  steady_count: number;
  median_s: number;
  mean_s: number;
  stddev_s: number;
  min_s: number;
  max_s: number;
  phases: Phases;
  bounds: Bounds;
  bound_by: string;
  slow: Array<SlowStep>;
  drift: Drift | null;
  lines: Array<StepLine>;
  ranks: Array<RankSteps>;
}

type FoundBy = "marks" | "range" | "pattern";

interface Phases {
  data_s: number;
  forward_s: number;
  backward_s: number;
  optimizer_s: number;
  communication_s: number;
  compile_s: number;
  other_s: number;
}

interface Bounds {
  input_s: number;
  host_s: number;
  device_s: number;
  communication_s: number;
  compile_s: number;
  other_s: number;
}

interface SlowStep {
  step: number;
  epoch: number;
  duration_s: number;
  extra_s: number;
  phase: Phase;
  start_s: number;
  cause: string;
  kind: CauseKind;
  location: string | null;
  rank: number | null;
}

type Phase = string;

type CauseKind = "compile" | "garbage_collection" | "line" | "range" | "communication" | "training" | "busy_machine" | "unclear";

interface Drift {
  early_s: number;
  late_s: number;
  extra_s: number;
  cause: string;
  kind: CauseKind;
  location: string | null;
  rank: number | null;
}

interface StepLine {
  name: string;
  location: string | null;
  calls: string | null;
  phase: Phase;
  state: State;
  wall_s: number;
  error_s: number;
  other_s: number;
}

interface RankSteps {
  rank: number | null;
  process: string;
  steady_count: number;
  median_s: number;
  mean_s: number;
  phases: Phases;
}

interface DeviceWait {
  name: string;
  location: string | null;
  count: number;
  wait_s: number;
  idle_s: number;
}

interface Compiler {
  compilations: Array<Compilation>;
  graph_breaks: Array<GraphBreak>;
  compiled: Array<CompiledCode>;
}

interface Compilation {
  function: string;
  location: string | null;
  id: string | null;
  rank: number | null;
  step: number | null;
  start_s: number;
  duration_s: number;
  finished: boolean;
  guard: string | null;
  phases: Array<CompilerPhase>;
}

interface CompilerPhase {
  name: string;
  duration_s: number;
}

interface GraphBreak {
  location: string | null;
  reason: string | null;
}

interface CompiledCode {
  name: string;
  kind: CompiledKind;
  count: number;
  total_s: number;
}

type CompiledKind = string;

interface DeviceMemory {
  device: string;
  rank: number | null;
  process: string;
  peak_bytes: number;
  peak_s: number;
  peak_step: number | null;
  reserved_bytes: number | null;
  end_bytes: number;
  killed: boolean;
  allocation_count: number;
  at_peak: Array<Holder>;
  curve: Array<MemoryPoint>;
  steps: Array<StepMemory>;
  growth: Growth | null;
  failure: Failure | null;
}

interface Holder {
  name: string;
  location: string | null;
  bytes: number;
  count: number | null;
}

interface MemoryPoint {
  time_s: number;
  bytes: number;
}

interface StepMemory {
  step: number;
  peak_bytes: number;
  end_bytes: number;
}

interface Growth {
  bytes_per_step: number;
  step_count: number;
  holders: Array<Holder>;
}

interface Failure {
  name: string;
  location: string | null;
  time_s: number;
  survived: boolean;
  requested_bytes: number;
  allocated_bytes: number;
  holders: Array<Holder>;
}

interface Chart {
  name: string;
  category: string;
  count: number;
  min: number | null;
  max: number | null;
  last: number | null;
  lines: Array<[string, Line]>;
}

interface Mark {
  name: string;
  category: string;
  count: number;
}

interface Devices {
  devices: Array<Device>;
  kernels: Array<Kernel>;
  collectives: Array<CollectiveRate>;
  copies: Array<CopyRate>;
  launches: Array<LaunchCall>;
  host_ranges: Array<HostRange>;
  waiting_s: number;
}

interface Device {
  process: string;
  rank: number | null;
  device: number;
  name: string;
  basis: Role;
  count: number;
  span_s: number;
  idle_s: number;
  compute_s: number;
  non_compute_s: number;
  communication_s: number;
  memory_s: number;
  other_s: number;
  comm_overlap_s: number;
  comm_overlap_pct: number | null;
  idle: IdleCauses;
  launch: Queueing;
  longest_gap: Gap | null;
  streams: Array<Stream>;
}

type Role = "host" | "runtime" | "device" | "device_range" | "wrapper";

interface IdleCauses {
  host_s: number;
  queued_s: number;
  unknown_s: number;
  finished_s: number;
}

interface Queueing {
  count: number;
  total_delay_s: number;
  mean_delay_s: number | null;
  max_delay_s: number | null;
  mean_queue_depth: number | null;
  max_queue_depth: number | null;
}

interface Gap {
  start_s: number;
  duration_s: number;
  before: string;
}

interface Stream {
  stream: string;
  count: number;
  span_s: number;
  idle_s: number;
  compute_s: number;
  non_compute_s: number;
  communication_s: number;
  memory_s: number;
  other_s: number;
  comm_overlap_s: number;
  comm_overlap_pct: number | null;
  idle: IdleCauses;
  launch: Queueing;
}

interface Kernel {
  name: string;
  short_name: string;
  class: Class;
  count: number;
  total_s: number;
  mean_s: number;
  max_s: number;
  without_launch_count: number;
  operators: Array<Launcher>;
}

type Class = "compute" | "communication" | "memory" | "other";

interface Launcher {
  name: string;
  count: number;
  total_s: number;
}

interface CollectiveRate {
  name: string;
  dtype: string | null;
  group_size: number | null;
  count: number;
  bytes: number | null;
  total_s: number;
  wait_s: number | null;
  algorithm_bytes_per_s: number | null;
  bus_bytes_per_s: number | null;
}

interface CopyRate {
  name: string;
  count: number;
  bytes: number;
  total_s: number;
  bytes_per_s: number | null;
}

interface LaunchCall {
  name: string;
  kind: LaunchKind;
  call_count: number;
  count: number;
  total_delay_s: number;
  mean_delay_s: number | null;
  max_delay_s: number | null;
  mean_queue_depth: number | null;
  max_queue_depth: number | null;
}

type LaunchKind = "runtime" | "driver" | "hip" | "opencl" | "graph" | "other";

interface HostRange {
  name: string | null;
  self_s: number;
  inclusive_s: number;
}

interface Job {
  count: number;
  straggler_rank: number | null;
  ranks: Array<Rank>;
  collectives: Array<Collective>;
  columns: Array<[number, number]>;
  heat: Array<HeatRow>;
}

interface Rank {
  rank: number;
  paths: Array<string>;
  step_count: number;
  mean_step_s: number | null;
  basis: Basis;
  span_s: number;
  compute_s: number;
  communication_s: number;
  idle_s: number;
  wait_s: number;
  last_count: number;
  caused_wait_s: number;
}

type Basis = "device" | "host";

interface Collective {
  name: string;
  group: string | null;
  rank_count: number;
  count: number;
  transfer_s: number;
  wait_s: number;
  straggler_rank: number | null;
  last_count: number;
}

interface HeatRow {
  name: string;
  role: Role;
  mean_s: number;
  cells: Array<[number, number]>;
}

interface CriticalPath {
  span_s: number;
  ops: Array<CriticalOp>;
  lanes: Array<PathOnLane>;
  assumptions: Array<Assumption>;
}

interface CriticalOp {
  name: string;
  category: string;
  role: Role;
  critical_s: number;
  predicted_s: number;
}

interface PathOnLane {
  trace: string;
  process: string;
  title: string;
  stretches: Array<Array<number>>;
}

interface Assumption {
  kind: AssumptionKind;
  text: string;
  count: number;
}

type AssumptionKind = string;

interface WorkDone {
  flop: number | null;
  bytes: number | null;
  counted_pct: number;
  peaks: Array<Roof>;
  ops: Array<[string, number, Rates]>;
  points: Array<RooflinePoint>;
  utilization_pct: number | null;
}

interface Roof {
  device: string;
  number_type: NumberType | null;
  per_s: number;
  source: string;
}

type NumberType = "float64" | "float32" | "float16" | "bfloat16" | "float8" | "float4" | "int8" | "tf32";

interface Rates {
  flop: number | null;
  flop_per_s: number | null;
  bytes: number | null;
  bytes_per_s: number | null;
  peak_pct: number | null;
  bound_by: Limit | null;
}

type Limit = string;

interface RooflinePoint {
  name: string;
  number_type: NumberType | null;
  flop: number;
  bytes: number;
  count: number;
  total_s: number;
}

interface Name {
  name: string;
  short_name?: string;
  category: string;
  role: Role;
  is_unranged?: boolean;
  sampled?: CallKind;
  state?: State;
}

type CallKind = "user" | "library" | "word";
