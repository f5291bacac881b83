CREATE TABLE StringIds AS SELECT 1 id, 'main' value UNION SELECT 2, '[Broken backtraces]' UNION SELECT 3, 'usleep';
CREATE TABLE COMPOSITE_EVENTS (id, start, globalTid);
INSERT INTO COMPOSITE_EVENTS VALUES (2, 1 << 50, 1 << 48), (3, (1 << 50) + 999, 1 << 48), (4, 1 << 52, 1 << 48);
CREATE TABLE SAMPLING_CALLCHAINS (id, stackDepth, symbol, module);
INSERT INTO SAMPLING_CALLCHAINS VALUES (2, 0, 1, 3), (2, 1, 2, 3), (3, 0, 1, 3);
CREATE TABLE SCHED_EVENTS (start, isSchedIn, globalTid);
INSERT INTO SCHED_EVENTS VALUES (1 << 49, 1, 1 << 48), (1 << 51, 0, 1 << 48), (3 << 50, 1, 1 << 48);
CREATE TABLE OSRT_API AS SELECT 1 << 51 start, 3 << 50 end, 1 << 48 globalTid, 3 nameId, 2 callchainId;
CREATE TABLE OSRT_CALLCHAINS AS SELECT * FROM SAMPLING_CALLCHAINS;
