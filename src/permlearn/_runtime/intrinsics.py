"""Two machine operations that Numba has no spelling for. Only compiled loops can call them."""

from typing import Any

from llvmlite import ir
from numba import types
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


popcount: Any = intrinsic(_popcount)
add_after: Any = intrinsic(_add_after)
