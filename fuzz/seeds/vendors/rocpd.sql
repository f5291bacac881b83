CREATE TABLE rocpd_string_a AS SELECT 2 id, 'MARKER_CORE_API' string UNION SELECT 3, 'HIP_RUNTIME_API';
CREATE TABLE rocpd_info_process_a AS SELECT 9 id, 9 pid, '{"RANK": "1"}' environment;
CREATE TABLE rocpd_track_a AS SELECT 2 id, 9 pid, 10 tid, 2 agent_id, 3 stream_id;
CREATE TABLE rocpd_event_a AS SELECT 1 id, 2 category_id, 4 stack_id, '{"message": "solve"}' extdata UNION SELECT 2, 3, 5, '{}';
CREATE TABLE rocpd_timestamp_a AS SELECT 1 << 50 value UNION SELECT (1 << 50) + 9;
CREATE TABLE rocpd_region_a AS SELECT 9 pid, 10 tid, 1 << 50 start, 1 << 51 end, id event_id FROM rocpd_event_a;
CREATE TABLE rocpd_kernel_dispatch_a AS SELECT 2 track_id, 1 start_id, 2 end_id, 5 kernel_id, 2 event_id;
