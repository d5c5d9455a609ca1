"""Prefix sums under point updates: the structure behind every n log n count.

A *table* is an 8-ary tree laid out like a heap. Slot s is node ``base + s``, a node's parent is
``node >> 3``, and a node holds the total of its earlier siblings. A query reads one number a level
and an update is one vector addition a level, with no branch that depends on the data.

A *counter*, for sets of distinct slots, is a bitset with a table over its words. It is 64 times
shallower, and stays in the fastest cache for tens of thousands of items.
"""

from typing import Any

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.compile import jit, jit_inline, machine_operation


@machine_operation
def popcount(word: int) -> int:
    return int(np.int64(word).view(np.uint64)).bit_count()


@machine_operation
def add_after(table: Array, index: int, amount: float) -> None:
    table[index + 1 : (index | 7) + 1] += amount


@jit
def table_shape(n_slots: int) -> tuple[int, int]:
    """The ``base`` and the length of a table of ``n_slots`` slots."""
    base = 8
    while base < n_slots:
        base *= 8
    return base, base + (n_slots + 7) // 8 * 8


@jit
def new_table(n_slots: int, dtype: Any) -> tuple[Array, int]:
    """An empty table and its base. It starts on a cache line, so that no update straddles two."""
    base, length = table_shape(n_slots)
    padded = np.zeros(length + 64, dtype)
    first = -np.int64(padded.ctypes.data) % 64 // padded.itemsize
    return padded[first : first + length], base


@jit
def clear_table(table: Array, base: int) -> None:
    last = len(table) - 1
    while base > 1:
        for node in range(np.uint64(base), np.uint64((last | 7) + 1)):
            table[node] = 0
        base >>= 3
        last >>= 3


@jit_inline
def sum_before(table: Array, base: int, slot: int) -> Any:
    node = base + slot
    total = table[np.uint64(node)]
    while node >= 64:
        node >>= 3
        total += table[np.uint64(node)]
    return total


@jit_inline
def add_at(table: Array, base: int, slot: int, amount: float) -> None:
    node = base + slot
    while node >= 8:
        add_after(table, node, amount)
        node >>= 3


@jit_inline
def sum_and_add(table: Array, base: int, slot: int, amount: float) -> Any:
    """`sum_before` and then `add_at`, in one walk."""
    node = base + slot
    total = table[np.uint64(node)]
    add_after(table, node, amount)
    while node >= 64:
        node >>= 3
        total += table[np.uint64(node)]
        add_after(table, node, amount)
    return total


@jit
def new_counter(n_slots: int) -> tuple[Array, Array, int]:
    """The bitset, the table and its base."""
    n_words = n_slots // 64 + 1
    base, length = table_shape(n_words)
    return np.zeros(n_words, np.int64), np.zeros(length, np.int32), base


@jit_inline
def count_before(bits: Array, table: Array, base: int, slot: int) -> int:
    below = bits[np.uint64(slot >> 6)] & ((np.int64(1) << (slot & 63)) - 1)
    return popcount(below) + sum_before(table, base, slot >> 6)


@jit_inline
def mark(bits: Array, table: Array, base: int, slot: int) -> None:
    bits[np.uint64(slot >> 6)] |= np.int64(1) << (slot & 63)
    add_at(table, base, slot >> 6, 1)


@jit_inline
def count_and_mark(bits: Array, table: Array, base: int, slot: int) -> int:
    """`count_before` and then `mark`, in one walk."""
    word, bit = bits[np.uint64(slot >> 6)], 1 << (slot & 63)
    bits[np.uint64(slot >> 6)] = word | bit
    return popcount(word & (bit - 1)) + sum_and_add(table, base, slot >> 6, 1)


@jit
def list_slots(x_order: Array, y_start: Array, slots: Array) -> None:
    """The position in y of each item, in the order of x.

    In a pass of their own, these scattered reads overlap. Inside a walk, each would hold it up.
    """
    for position in range(len(x_order)):
        slots[position] = y_start[np.uint32(x_order[position])]
