"""Grows protobuf messages by repeating them, with their times and ids shifted from one copy to the next."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

# A number, the bytes of a message or a text, or a fixed-width field as it is written.
Value = int | bytes | bytearray


@dataclass
class Shifted:
    """A varint that grows by `stride` with each copy, and always has the width that the last one needs."""

    value: int
    stride: int
    copies: int

    def __len__(self) -> int:
        return len(varint(self.value + self.stride * self.copies))


Parts = list[bytes | Shifted]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def fields(message: bytes) -> Iterator[tuple[int, Value]]:
    at = 0

    def number() -> int:
        nonlocal at
        at += 1
        byte = message[at - 1]
        return byte if byte < 128 else byte & 127 | number() << 7

    while at < len(message):
        start, key = at, number()
        if key & 7 == 0:
            yield key >> 3, number()
        else:
            length = number() if key & 7 == 2 else {1: 8, 5: 4}[key & 7]
            at += length
            yield key >> 3, message[at - length : at] if key & 7 == 2 else bytearray(message[start:at])


def messages(message: bytes, wanted: int) -> list[bytes]:
    return [value for number, value in fields(message) if number == wanted and isinstance(value, bytes)]


def numbers(message: bytes) -> dict[int, int]:
    return {number: value for number, value in fields(message) if isinstance(value, int)}


def head(number: int, length: int) -> bytes:
    return varint(number << 3 | 2) + varint(length)


def field(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return bytes(value) if isinstance(value, bytearray) else head(number, len(value)) + value


def size(parts: Parts) -> int:
    return sum(map(len, parts))


def wrapped(number: int, parts: Parts) -> Parts:
    return [head(number, size(parts)), *parts]


def shifted(number: int, value: Value, stride: int, copies: int) -> Parts:
    return (
        [varint(number << 3), Shifted(value, stride, copies)]
        if isinstance(value, int)
        else [field(number, value)]
    )


def repeat(parts: Parts, copies: int, out: BinaryIO) -> None:
    copy = np.frombuffer(
        b"".join(part if isinstance(part, bytes) else bytes(len(part)) for part in parts), np.uint8
    )
    starts = np.cumsum([0, *map(len, parts)])
    # For each byte of a shifted number: its place, its number, and which seven bits it has.
    places = [
        (start + index, part.value, part.stride, 7 * index, 128 * (index + 1 < len(part)))
        for start, part in zip(starts, parts, strict=False)
        if isinstance(part, Shifted)
        for index in range(len(part))
    ]
    at, values, strides, shifts, more = np.array(places, np.int64).reshape(-1, 5).T
    batch = 1 + (1 << 18) // (len(copy) + 1)
    for first in range(0, copies, batch):
        counts = np.arange(first, min(first + batch, copies))[:, None]
        block = np.tile(copy, (len(counts), 1))
        block[:, at] = (values + counts * strides) >> shifts & 127 | more
        out.write(block.tobytes())
