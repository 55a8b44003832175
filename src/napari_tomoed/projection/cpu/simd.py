"""Vectors of eight floats for Numba, which LLVM lowers to whatever the processor has.

Loads and stores take a flat array and an index, and obey Numba's bounds checking.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .threads import inlined

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x8")


vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, array.nitems)
        cgutils.do_boundscheck(context, builder, builder.add(index, index.type(LANES - 1)), array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), _VECTOR.as_pointer())


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


def _operation(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, arguments: build(builder, *arguments)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4, typ=_VECTOR)

    return vector(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _operation(vector(types.float32), build)


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _operation(vector(), lambda builder: _VECTOR([float(lane) for lane in range(LANES)]))


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _operation(vector(vector, vector), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _operation(vector(vector, vector), lambda builder, a, b: builder.fmul(a, b))


@intrinsic
def divide(_: Any, a: Any, b: Any) -> Any:
    return _operation(vector(vector, vector), lambda builder, a, b: builder.fdiv(a, b))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return _operation(vector(vector, vector, vector), lambda builder, *abc: _call(builder, "fmuladd", *abc))


@inlined
def add_product(array: Any, index: int, a: Any, b: Any) -> None:
    store(array, index, multiply_add(a, b, load(array, index)))


@intrinsic
def root(_: Any, a: Any) -> Any:
    return _operation(vector(vector), lambda builder, a: _call(builder, "sqrt", a))


@intrinsic
def floor(_: Any, a: Any) -> Any:
    return _operation(vector(vector), lambda builder, a: _call(builder, "floor", a))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduction(comparison: str) -> Any:
    def build(builder: Any, a: Any) -> Any:
        for bit in (4, 2, 1):
            b = builder.shuffle_vector(a, a, _INDICES([lane ^ bit for lane in range(LANES)]))
            a = builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
        return builder.extract_element(a, ir.IntType(32)(0))

    return _operation(types.float32(vector), build)


@intrinsic
def smallest(_: Any, a: Any) -> Any:
    return _reduction("<")


@intrinsic
def largest(_: Any, a: Any) -> Any:
    return _reduction(">")


@intrinsic
def clamp(_: Any, a: Any, low: Any, high: Any) -> Any:
    def build(builder: Any, a: Any, low: Any, high: Any) -> Any:
        return _larger(builder, builder.select(builder.fcmp_ordered("<", a, high), a, high), low)

    return _operation(vector(vector, vector, vector), build)


@intrinsic
def whole_product(_: Any, a: Any, b: Any) -> Any:
    """Of two vectors of whole numbers, as the bits of int32, to be stored in an int32 array."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        return builder.bitcast(builder.mul(builder.fptosi(a, _INDICES), builder.fptosi(b, _INDICES)), _VECTOR)

    return _operation(vector(vector, vector), build)


@intrinsic
def tent(_: Any, distance: Any) -> Any:
    """max(0, 1 − |distance|)"""

    def build(builder: Any, distance: Any) -> Any:
        return _larger(builder, builder.fsub(_VECTOR([1.0] * LANES), _call(builder, "fabs", distance)), _VECTOR(None))

    return _operation(vector(vector), build)


@intrinsic
def transpose_tile(_: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, pitch: Any) -> Any:
    """target[to + j·pitch + i] = source[at + i·stride + j], for i and j below 8."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def line(kind: Any, place: Any, number: int) -> Any:
            array, first, step = place
            return _address(context, builder, kind, array, builder.add(first, builder.mul(step, step.type(number))))

        lines = [builder.load(line(source, arguments[:3], i), align=4, typ=_VECTOR) for i in range(LANES)]
        for bit in (1, 2, 4):  # exchange this bit between the line's number and the lane's
            low = _INDICES([LANES + j - bit if j & bit else j for j in range(LANES)])
            high = _INDICES([LANES + j if j & bit else j + bit for j in range(LANES)])
            lines = [
                builder.shuffle_vector(lines[i & ~bit], lines[i | bit], high if i & bit else low) for i in range(LANES)
            ]
        for j, value in enumerate(lines):
            builder.store(value, line(target, arguments[3:], j), align=4)
        return context.get_dummy_value()

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), generate
