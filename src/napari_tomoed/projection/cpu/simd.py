"""Vectors of eight floats for Numba, which LLVM lowers to whatever the processor has.

Loads and stores take a flat array and an index, and obey Numba's bounds checking.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Signature
from numba.core.typing.context import Context
from numba.extending import intrinsic, models, register_model

from ...data import Array
from .threads import inlined

LANES = 8
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)

# An intrinsic takes the types of its arguments, and gives its signature and the function that emits its code.
type Lowering = tuple[Signature, Callable[[BaseContext, IRBuilder, Signature, Sequence[Value]], Value]]


class Vector(Type):
    """Numba's type for eight floats."""

    def __init__(self) -> None:
        super().__init__("float32x8")


vector = Vector()
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: BaseContext, builder: IRBuilder, kind: Type, array: Value, index: Value) -> Value:
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, array.nitems)
        cgutils.do_boundscheck(context, builder, builder.add(index, index.type(LANES - 1)), array.nitems)
    return builder.bitcast(builder.gep(array.data, [index]), _VECTOR.as_pointer())


def _call(builder: IRBuilder, name: str, *arguments: Value) -> Value:
    signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


def _operation(signature: Signature, build: Callable[..., Value]) -> Lowering:
    return signature, lambda context, builder, _, arguments: build(builder, *arguments)


@intrinsic
def load(_: Context, array: Type, index: Type) -> Lowering:
    def generate(context: BaseContext, builder: IRBuilder, _: Signature, arguments: Sequence[Value]) -> Value:
        return builder.load(_address(context, builder, array, *arguments), align=4, typ=_VECTOR)

    return vector(array, types.intp), generate


@intrinsic
def store(_: Context, array: Type, index: Type, value: Type) -> Lowering:
    def generate(context: BaseContext, builder: IRBuilder, _: Signature, arguments: Sequence[Value]) -> Value:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), generate


@intrinsic
def splat(_: Context, value: Type) -> Lowering:
    def build(builder: IRBuilder, value: Value) -> Value:
        first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INDICES(None))

    return _operation(vector(types.float32), build)


@intrinsic
def lane_numbers(_: Context) -> Lowering:
    return _operation(vector(), lambda builder: _VECTOR([float(lane) for lane in range(LANES)]))


@intrinsic
def add(_: Context, a: Type, b: Type) -> Lowering:
    return _operation(vector(vector, vector), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def multiply(_: Context, a: Type, b: Type) -> Lowering:
    return _operation(vector(vector, vector), lambda builder, a, b: builder.fmul(a, b))


@intrinsic
def divide(_: Context, a: Type, b: Type) -> Lowering:
    return _operation(vector(vector, vector), lambda builder, a, b: builder.fdiv(a, b))


@intrinsic
def multiply_add(_: Context, a: Type, b: Type, c: Type) -> Lowering:
    return _operation(vector(vector, vector, vector), lambda builder, *abc: _call(builder, "fmuladd", *abc))


@inlined
def add_product(array: Array, index: int, a: Vector, b: Vector) -> None:
    store(array, index, multiply_add(a, b, load(array, index)))


@intrinsic
def root(_: Context, a: Type) -> Lowering:
    return _operation(vector(vector), lambda builder, a: _call(builder, "sqrt", a))


@intrinsic
def floor(_: Context, a: Type) -> Lowering:
    return _operation(vector(vector), lambda builder, a: _call(builder, "floor", a))


def _larger(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _reduction(comparison: str) -> Lowering:
    def build(builder: IRBuilder, a: Value) -> Value:
        for bit in (4, 2, 1):
            b = builder.shuffle_vector(a, a, _INDICES([lane ^ bit for lane in range(LANES)]))
            a = builder.select(builder.fcmp_ordered(comparison, a, b), a, b)
        return builder.extract_element(a, ir.IntType(32)(0))

    return _operation(types.float32(vector), build)


@intrinsic
def smallest(_: Context, a: Type) -> Lowering:
    return _reduction("<")


@intrinsic
def largest(_: Context, a: Type) -> Lowering:
    return _reduction(">")


@intrinsic
def clamp(_: Context, a: Type, low: Type, high: Type) -> Lowering:
    def build(builder: IRBuilder, a: Value, low: Value, high: Value) -> Value:
        return _larger(builder, builder.select(builder.fcmp_ordered("<", a, high), a, high), low)

    return _operation(vector(vector, vector, vector), build)


@intrinsic
def whole_product(_: Context, a: Type, b: Type) -> Lowering:
    """Of two vectors of whole numbers, as the bits of int32, to be stored in an int32 array."""

    def build(builder: IRBuilder, a: Value, b: Value) -> Value:
        return builder.bitcast(builder.mul(builder.fptosi(a, _INDICES), builder.fptosi(b, _INDICES)), _VECTOR)

    return _operation(vector(vector, vector), build)


@intrinsic
def tent(_: Context, distance: Type) -> Lowering:
    """max(0, 1 − |distance|)"""

    def build(builder: IRBuilder, distance: Value) -> Value:
        return _larger(builder, builder.fsub(_VECTOR([1.0] * LANES), _call(builder, "fabs", distance)), _VECTOR(None))

    return _operation(vector(vector), build)


@intrinsic
def transpose_tile(_: Context, source: Type, at: Type, stride: Type, target: Type, to: Type, pitch: Type) -> Lowering:
    """target[to + j·pitch + i] = source[at + i·stride + j], for i and j below 8."""

    def generate(context: BaseContext, builder: IRBuilder, _: Signature, arguments: Sequence[Value]) -> Value:
        def line(kind: Type, place: Sequence[Value], number: int) -> Value:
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
