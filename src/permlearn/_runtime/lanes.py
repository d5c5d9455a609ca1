"""Sixteen numbers as one value in a compiled loop, so that one pass serves sixteen rankings.

They are loaded from, and stored in, a row of a contiguous array with `N_LANES` columns. Each
operation is a few vector instructions on any processor. Only compiled loops can call them.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

N_LANES = 16


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, N_LANES))


def _zeros(typing_context: Any, array: Any) -> Any:
    """``zeros(array)``: zeros of the array's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _Lanes(array.dtype)(array), generate


def _load(typing_context: Any, array: Any, row: Any) -> Any:
    """``load(array, row)``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    return _Lanes(array.dtype)(array, types.int64), generate


def _store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    """``store(array, row, lanes)``. Whole numbers may go into an array of floats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args[:2])
        value = args[2]
        if lanes.dtype != array.dtype:
            value = builder.sitofp(value, context.get_value_type(_Lanes(array.dtype)))
        builder.store(value, address, align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, lanes), generate


def _plus(typing_context: Any, a: Any, b: Any) -> Any:
    """``plus(a, b)``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=["contract"]) if _is_float(a) else builder.add(*args)

    return a(a, a), generate


def _times(typing_context: Any, a: Any, b: Any) -> Any:
    """``times(a, b)``, where b may be one number for all the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        if not isinstance(b, _Lanes):
            int32 = ir.IntType(32)
            right = builder.insert_element(left.type(None), right, int32(0))
            right = builder.shuffle_vector(right, right, ir.VectorType(int32, N_LANES)(None))
        if _is_float(a):
            return builder.fmul(left, right, flags=["contract"])
        return builder.mul(left, right)

    return a(a, a if isinstance(b, _Lanes) else a.dtype), generate


def _if_less(typing_context: Any, a: Any, b: Any, value: Any) -> Any:
    """``if_less(a, b, value)``: for floats, the value where a < b and otherwise 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_less = builder.fcmp_ordered("<", args[0], args[1])
        return builder.select(is_less, args[2], args[2].type(None))

    return value(a, a, value), generate


def _count_less(typing_context: Any, count: Any, a: Any, b: Any) -> Any:
    """``count_less(count, a, b)``: for whole numbers, the count plus 1 where a < b."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_less = builder.icmp_signed("<", args[1], args[2])
        return builder.sub(args[0], builder.sext(is_less, args[0].type))

    return count(count, a, a), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = context.get_value_type(_Lanes(kind.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


def _is_float(lanes: _Lanes) -> bool:
    return isinstance(lanes.dtype, types.Float)


register_model(_Lanes)(_LanesModel)
zeros: Any = intrinsic(_zeros)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
plus: Any = intrinsic(_plus)
times: Any = intrinsic(_times)
if_less: Any = intrinsic(_if_less)
count_less: Any = intrinsic(_count_less)
