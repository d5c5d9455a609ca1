"""Machine operations that Numba has no spelling for. Only compiled loops can call them."""

from contextlib import suppress
from functools import cache, reduce
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _popcount(typing_context: Any, word: Any) -> Any:
    """``popcount(word)``: the number of set bits of a 64-bit word."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


def _add_after(typing_context: Any, table: Any, index: Any, amount: Any) -> Any:
    """``add_after(table, i, x)``: add x to the entries after i in i's group of 8, as one vector.

    The table must be contiguous, and its length a multiple of 8.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int64 = ir.IntType(64)
        data = context.make_array(table)(context, builder, args[0]).data
        amounts = _spread(builder, args[2])
        address = builder.gep(data, [builder.and_(args[1], int64(-8))])
        address = builder.bitcast(address, amounts.type.as_pointer())
        # Reading the mask from a table takes fewer steps than comparing lanes.
        lane = ir.IntType(table.dtype.bitwidth)
        mask = ir.VectorType(lane, 8)
        rows = [mask([lane(-(later > own)) for later in range(8)]) for own in range(8)]
        masks = context.insert_unique_const(
            builder.module, f"after_{lane}", ir.ArrayType(mask, 8)(rows)
        )
        later = builder.load(builder.gep(masks, [int64(0), builder.and_(args[1], int64(7))]))
        step = builder.bitcast(builder.and_(builder.bitcast(amounts, mask), later), amounts.type)
        add = builder.fadd if isinstance(table.dtype, types.Float) else builder.add
        builder.store(add(builder.load(address, align=1), step), address, align=1)
        return context.get_dummy_value()

    return types.void(table, types.int64, table.dtype), generate


def _count_differences(typing_context: Any, x: Any, i: Any, y: Any, j: Any, n_groups: Any) -> Any:
    """``count_differences(x, i, y, j, g)``: the bits that differ in 16 g words from x[i], y[j].

    The arrays are contiguous and indexed flat. A group is four vectors of four words, stored as
    ``a, a ^ b, c, c ^ d``. Full adders keep running ones and twos for each bit column, so only the
    fours need a popcount (Harley and Seal).
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int64 = ir.IntType(64)
        vector = ir.VectorType(int64, 4)
        starts = [
            builder.gep(context.make_array(kind)(context, builder, array).data, [index])
            for kind, array, index in ((x, *args[:2]), (y, *args[2:4]))
        ]
        ones, twos, fours = (cgutils.alloca_once_value(builder, vector(None)) for _ in range(3))

        def difference(group: Any, number: int) -> Any:
            offset = builder.add(builder.mul(group, int64(16)), int64(4 * number))
            at = (builder.bitcast(builder.gep(s, [offset]), vector.as_pointer()) for s in starts)
            return builder.xor(*(builder.load(address, align=1) for address in at))

        def add_two(running: Any, first: Any, either: Any) -> Any:
            old = builder.load(running)
            builder.store(builder.xor(old, either), running)
            return builder.or_(builder.and_(either, old), builder.and_(builder.not_(either), first))

        with cgutils.for_range(builder, args[4]) as loop:
            p = add_two(ones, difference(loop.index, 0), difference(loop.index, 1))
            q = add_two(ones, difference(loop.index, 2), difference(loop.index, 3))
            carries = _count_lanes(builder, add_two(twos, p, builder.xor(p, q)))
            builder.store(builder.add(builder.load(fours), carries), fours)
        lanes = builder.load(fours)
        for running in (twos, ones):
            count = _count_lanes(builder, builder.load(running))
            lanes = builder.add(builder.add(lanes, lanes), count)
        return reduce(builder.add, (builder.extract_element(lanes, int64(k)) for k in range(4)))

    return types.int64(x, types.int64, y, types.int64, types.int64), generate


def _count_block(typing_context: Any, x: Any, y: Any, counts: Any) -> Any:
    """``count_block(x, y, counts)``: add to ``counts[i, j]`` the bits where columns i and j differ.

    ``x`` and ``y`` are contiguous, of shape (words, 8), and ``counts`` is 8 × 8. The counts stay in
    eight vector registers, so each word is loaded once for eight comparisons.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int64 = ir.IntType(64)
        vector = ir.VectorType(int64, 8)
        left, right, result = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, args, strict=True)
        )

        def row(array: Any, number: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [number])

        places = [row(result, int64(i)) for i in range(8)]
        totals = [cgutils.alloca_once_value(builder, builder.load(at, align=1)) for at in places]
        with cgutils.for_range(builder, builder.extract_value(left.shape, 0)) as loop:
            theirs = builder.load(row(right, loop.index), align=1)
            first = builder.bitcast(row(left, loop.index), int64.as_pointer())
            for i, total in enumerate(totals):
                own = _spread(builder, builder.load(builder.gep(first, [int64(i)])))
                count = _count_lanes(builder, builder.xor(own, theirs))
                builder.store(builder.add(builder.load(total), count), total)
        for total, at in zip(totals, places, strict=True):
            builder.store(builder.load(total), at, align=1)
        return context.get_dummy_value()

    return types.void(x, y, counts), generate


def _spread(builder: Any, value: Any) -> Any:
    """A vector of eight copies."""
    int32 = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(value.type, 8)(None), value, int32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(int32, 8)(None))


def _count_lanes(builder: Any, words: Any) -> Any:
    """The popcount of each 64-bit lane."""
    kind, name = ir.FunctionType(words.type, [words.type]), f"llvm.ctpop.v{words.type.count}i64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [words])


@cache
def has_vector_popcount() -> bool:
    """Whether this processor counts the bits of eight words in one instruction."""
    with suppress(RuntimeError):  # Some platforms list no features.
        return bool(binding.get_host_cpu_features().get("avx512vpopcntdq"))
    return False


count_block: Any = intrinsic(_count_block)
count_differences: Any = intrinsic(_count_differences)
popcount: Any = intrinsic(_popcount)
add_after: Any = intrinsic(_add_after)
