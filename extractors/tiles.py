"""The innermost loops of two matrix products, in AVX2: each fills a tile of ROWS by COLUMNS outputs.

Arguments are addresses, and strides are in bytes. Taking slices instead would have threads fight over the reference
counts of the weights that they share.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic
ROWS, COLUMNS = 6, 16
GROUP = 128
"""Inputs that share a scale. Each of the two 16-bit sums of an output takes half of them, in alternate pairs."""
GROUP_BYTES = (GROUP + 4) * COLUMNS
"""A group of weights: the sums' starting values, and then the weights, four to an output at a time."""

_INDEX, _INT = ir.IntType(64), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), 8), ir.VectorType(_INT, 8)
_SHORTS, _BYTES = ir.VectorType(ir.IntType(16), 16), ir.VectorType(ir.IntType(8), 32)
_HALVES = range(COLUMNS // 8)
_CELLS = list(product(range(ROWS), _HALVES))


class _Emitter:
    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def at(self, kind: Any, address: Any, *offsets: tuple[Any, int]) -> Any:
        """A pointer to `address` plus each offset, which is a value or a number, times its factor."""
        pointer = self.builder.inttoptr(address, ir.IntType(8).as_pointer())
        for value, factor in offsets:
            value = _INDEX(value) if isinstance(value, int) else value
            pointer = self.builder.gep(pointer, [self.builder.mul(value, _INDEX(factor))])
        return self.builder.bitcast(pointer, kind.as_pointer())

    def load(self, kind: Any, address: Any, *offsets: tuple[Any, int]) -> Any:
        return self.builder.load(self.at(kind, address, *offsets), align=1)

    def spread(self, kind: Any, address: Any, *offsets: tuple[Any, int]) -> Any:
        """One element in every lane."""
        first = self.builder.insert_element(kind(None), self.load(kind.element, address, *offsets), _INT(0))
        return self.builder.shuffle_vector(first, first, _INTS([0] * 8))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)

    def add_product(self, total: Any, a: Any, b: Any) -> None:
        value = self.call("llvm.fmuladd.v8f32", _FLOATS, a, b, self.builder.load(total, align=1))
        self.builder.store(value, total, align=1)

    def cells(self, kind: Any) -> dict[tuple[int, int], Any]:
        return {cell: cgutils.alloca_once_value(self.builder, kind([0] * kind.count)) for cell in _CELLS}


def _tile(emit: Callable[..., None], count: int) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit(_Emitter(builder), *arguments)

    return types.none(*[types.intp] * count), generate


def _emit_floats(e: _Emitter, a: Any, a_stride: Any, panel: Any, depth: Any, out: Any, out_stride: Any) -> None:
    totals = e.cells(_FLOATS)
    with cgutils.for_range(e.builder, depth) as loop:
        halves = [e.load(_FLOATS, panel, (loop.index, 4 * COLUMNS), (half, 32)) for half in _HALVES]
        for row in range(ROWS):
            value = e.spread(_FLOATS, a, (a_stride, row), (loop.index, 4))
            for half in _HALVES:
                e.add_product(totals[row, half], value, halves[half])
    for (row, half), total in totals.items():
        e.builder.store(e.builder.load(total), e.at(_FLOATS, out, (out_stride, row), (half, 32)), align=1)


def _emit_bytes(
    e: _Emitter,
    codes: Any,
    steps: Any,
    panel: Any,
    groups: Any,
    scales: Any,
    biases: Any,
    out: Any,
    stride: Any,
    add: Any,
) -> None:
    builder, sums = e.builder, e.cells(_SHORTS)
    places = {(row, half): e.at(_FLOATS, out, (stride, row), (half, 32)) for row, half in _CELLS}
    with builder.if_else(cgutils.is_true(builder, add)) as branches:
        for adding, branch in zip((True, False), branches, strict=True):
            with branch:
                for (_, half), place in places.items():
                    bias = e.load(_FLOATS, biases, (half, 32))
                    builder.store(builder.fadd(bias, builder.load(place, align=1)) if adding else bias, place, align=1)
    with cgutils.for_range(builder, groups) as group:
        for (_, half), total in sums.items():
            builder.store(e.load(_SHORTS, panel, (group.index, GROUP_BYTES), (half, 32)), total)
        with cgutils.for_range(builder, _INDEX(GROUP // 4)) as loop:
            start = (group.index, GROUP_BYTES), (1, 4 * COLUMNS), (loop.index, 4 * COLUMNS)
            halves = [e.load(_BYTES, panel, *start, (half, 32)) for half in _HALVES]
            for row in range(ROWS):
                four = e.spread(_INTS, codes, (group.index, ROWS * GROUP), (row, GROUP), (loop.index, 4))
                for half in _HALVES:
                    pairs = e.call("llvm.x86.avx2.pmadd.ub.sw", _SHORTS, builder.bitcast(four, _BYTES), halves[half])
                    builder.store(builder.add(builder.load(sums[row, half]), pairs), sums[row, half])
        for (row, half), total in sums.items():
            wide = e.call("llvm.x86.avx2.pmadd.wd", _INTS, builder.load(total), _SHORTS([1] * 16))
            step = e.spread(_FLOATS, steps, (group.index, 4 * ROWS), (row, 4))
            scale = builder.fmul(step, e.load(_FLOATS, scales, (half, 32)))
            e.add_product(places[row, half], builder.sitofp(wide, _FLOATS), scale)


@intrinsic
def float_tile(_: Any, a: Any, a_stride: Any, panel: Any, depth: Any, out: Any, out_stride: Any) -> Any:
    """Rows of `a` times a contiguous (depth, COLUMNS) panel, in float32."""
    return _tile(_emit_floats, 6)


@intrinsic
def byte_tile(
    _: Any, codes: Any, steps: Any, panel: Any, groups: Any, scales: Any, biases: Any, out: Any, stride: Any, add: Any
) -> Any:
    """(groups, ROWS, GROUP) unsigned codes, each group times its step, times a panel of signed weights.

    Libraries widen every pair of products to 32 bits, which takes as long as the products do. Here a whole group is
    summed in 16 bits. Sums may wrap on the way, so long as the last one fits.
    """
    return _tile(_emit_bytes, 9)
