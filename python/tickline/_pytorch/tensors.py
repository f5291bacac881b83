"""Finds where this build of PyTorch keeps a tensor's sizes, by looking into tensors whose sizes are known."""

from __future__ import annotations

import ctypes
import math
from typing import NamedTuple

import torch

# The most sizes that a `c10::TensorImpl` holds itself, and one more.
INLINE, OUTSIDE = [2, 3, 5, 7, 11], [2, 3, 5, 7, 11, 13]
# After the count of dimensions come five sizes, five strides, the offset, the element count and the flags.
ELEMENTS, FLAGS = 12, 13
# Those begin with two bytes for the type, and one for the device, which is 0 for the CPU.
BFLOAT16 = 15


class Layout(NamedTuple):
    dimensions_word: int
    # It is set if the sizes are symbolic or nested, or come from a subclass.
    custom_sizes_bit: int


def _words(address: int, first: int, count: int) -> list[int]:
    return list((ctypes.c_int64 * count).from_address(address + 8 * first))


def find_layout() -> Layout | None:
    class Sample(torch.Tensor):  # type: ignore[misc]
        """It has no data, and no operator runs to make one."""

        @classmethod
        def __torch_dispatch__(cls, *_: object) -> object:
            return NotImplemented

    kinds = [(INLINE, None), (OUTSIDE, None), (INLINE, "strides"), (INLINE, "sizes")]
    with torch._C.DisableTorchFunction():
        samples = [
            torch.Tensor._make_wrapper_subclass(
                Sample, sizes, dtype=torch.bfloat16, device="cpu", dispatch_sizes_strides_policy=own
            )
            for sizes, own in kinds
        ]
        plain, outside, own_strides, own_sizes = (sample._cdata for sample in samples)
    at = next((at for at in range(14) if _words(plain, at, 6) == [len(INLINE), *INLINE]), None)
    if at is None or _words(plain, at + ELEMENTS, 1) != [math.prod(INLINE)]:
        return None
    if _words(plain, at + FLAGS, 1)[0] & 0xFFFFFF != BFLOAT16:
        return None
    count, pointer = _words(outside, at, 2)
    if count != len(OUTSIDE) or pointer in OUTSIDE or _words(pointer, 0, count) != OUTSIDE:
        return None

    def first_difference(other: int) -> int:
        bits = _words(plain, at + FLAGS, 1)[0] ^ _words(other, at + FLAGS, 1)[0]
        return (bits & -bits).bit_length() - 1

    # The policy has two bits: the lower for custom strides, and the higher for custom sizes.
    lower, higher = first_difference(own_strides), first_difference(own_sizes)
    return Layout(at, 64 * (at + FLAGS) + higher) if lower >= 0 and higher == lower + 1 else None
