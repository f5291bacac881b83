-- Numbers of eight bytes can be changed to any other without moving a row.
CREATE TABLE StringIds AS SELECT 1 id, 'cudaLaunchKernel_v7000' value UNION SELECT 2, 'fill' UNION SELECT 3, 'MPI_Barrier';
CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT 1 << 60 utcEpochNs;
CREATE TABLE ANALYSIS_DETAILS AS SELECT 1 << 52 startTime, 1 << 53 stopTime;
CREATE TABLE NVTX_EVENTS (start, end, eventType, globalTid, domainId, text);
INSERT INTO NVTX_EVENTS VALUES (1 << 50, 1 << 51, 59, 1 << 48, 1, 'aten::mm, op_id = 1'), (1 << 50, NULL, 60, 1 << 48, 0, 'a'),
    (1 << 50, NULL, 75, 1 << 48, 1, 'io'), (1 << 50, NULL, 34, 1 << 48, 0, 'b');
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT 1 << 50 start, 1 << 51 end, 1 << 48 globalTid, 5 correlationId, 1 nameId;
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
    SELECT 1 << 50 start, (1 << 50) + 9 end, 1 << 48 globalPid, 2 deviceId, 7 streamId, 5 correlationId, 2 demangledName;
CREATE TABLE MPI_RANKS AS SELECT 1 << 48 globalTid, 2 rank;
CREATE TABLE MPI_COMMUNICATORS AS SELECT 2 rank, 7 commHandle, 1 << 49 timestamp, 3 size;
CREATE TABLE MPI_COLLECTIVES_EVENTS AS SELECT 1 << 50 start, 1 << 51 end, 1 << 48 globalTid, 3 textId, 7 commHandle;
