"""Machine operations that Numba has no spelling for. Only compiled loops can call them."""

from functools import reduce
from typing import Any

from llvmlite import ir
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
        int32, int64 = ir.IntType(32), ir.IntType(64)

        def spread(value: Any) -> Any:
            vector = ir.VectorType(value.type, 8)(None)
            vector = builder.insert_element(vector, value, int32(0))
            return builder.shuffle_vector(vector, vector, ir.VectorType(int32, 8)(None))

        data = context.make_array(table)(context, builder, args[0]).data
        amounts = spread(args[2])
        address = builder.gep(data, [builder.and_(args[1], int64(-8))])
        address = builder.bitcast(address, amounts.type.as_pointer())
        lane_type = ir.IntType(table.dtype.bitwidth)
        lane = builder.and_(args[1], int64(7))
        lane = lane if lane_type == int64 else builder.trunc(lane, lane_type)
        lanes = ir.VectorType(lane_type, 8)([lane_type(number) for number in range(8)])
        later = builder.icmp_signed(">", lanes, spread(lane))
        add = builder.fadd if isinstance(table.dtype, types.Float) else builder.add
        step = builder.select(later, amounts, amounts.type(None))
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
        ctpop = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector]), "llvm.ctpop.v4i64"
        )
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
            carries = builder.call(ctpop, [add_two(twos, p, builder.xor(p, q))])
            builder.store(builder.add(builder.load(fours), carries), fours)
        lanes = builder.load(fours)
        for running in (twos, ones):
            count = builder.call(ctpop, [builder.load(running)])
            lanes = builder.add(builder.add(lanes, lanes), count)
        return reduce(builder.add, (builder.extract_element(lanes, int64(k)) for k in range(4)))

    return types.int64(x, types.int64, y, types.int64, types.int64), generate


count_differences: Any = intrinsic(_count_differences)
popcount: Any = intrinsic(_popcount)
add_after: Any = intrinsic(_add_after)
