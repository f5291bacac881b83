"""The counter `resident_bytes`, against the kernel's own high-water mark."""

SPIKE = """
    import mmap, resource, time, tickline

    def spike():
        mmap.mmap(-1, 200_000_000, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE).close()
"""


def peak_bytes(scratch):
    return next(row["max"] for row in scratch.summary()["counters"] if row["name"] == "resident_bytes")


def test_a_peak_between_two_samples_is_reported(scratch):
    program = """
    with tickline.range("spike"):
        spike()
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
    """
    known = int(scratch.record(SPIKE + program).stdout)
    assert known > 200e6 and abs(peak_bytes(scratch) - known) < 2e6


def test_a_peak_from_before_a_recording_is_not_part_of_it(scratch):
    program = """
    spike()
    with tickline.record("run"), tickline.range("calm"):
        pass
    """
    scratch.python(SPIKE + program)
    assert peak_bytes(scratch) < 100e6
