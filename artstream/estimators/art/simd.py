"""Byte distances from one query to sixteen rows at once, in the processor's widest instructions."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
"""Rows in a block. A block is stored as (words, LANES) uint64, eight codes to a word."""

_BYTES = ir.VectorType(ir.IntType(8), 32)
_WORDS = ir.VectorType(ir.IntType(64), 4)


def _word_distances(builder: Any, a: Any, b: Any, avx2: bool) -> Any:
    """Sum of absolute differences within each of four words."""
    a, b = builder.bitcast(a, _BYTES), builder.bitcast(b, _BYTES)
    if avx2:
        kind = ir.FunctionType(_WORDS, [_BYTES, _BYTES])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.psad.bw"), [a, b])
    gaps = builder.select(builder.icmp_unsigned(">", a, b), builder.sub(a, b), builder.sub(b, a))
    gaps = builder.bitcast(gaps, _WORDS)
    even = _WORDS([0x00FF00FF00FF00FF] * 4)
    pairs = builder.add(builder.and_(gaps, even), builder.and_(builder.lshr(gaps, _WORDS([8] * 4)), even))
    return builder.lshr(builder.mul(pairs, _WORDS([0x0001000100010001] * 4)), _WORDS([48] * 4))


@intrinsic
def block_distances(_: Any, query: Any, blocks: Any, block: Any, out: Any) -> Any:
    """Write the L1 distances from `query` to the rows of `blocks[block]` at their places in the int32 array `out`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        query, blocks, out = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1, 3))
        avx2 = "+avx2" in context.codegen().magic_tuple()[2]
        words, index = query.nitems, query.nitems.type
        first = builder.mul(arguments[2], index(LANES))
        rows = builder.gep(blocks.data, [builder.mul(first, words)])
        totals = [cgutils.alloca_once_value(builder, _WORDS([0] * 4)) for _ in range(LANES // 4)]
        with cgutils.for_range(builder, words) as loop:
            word = builder.insert_element(_WORDS(None), builder.load(builder.gep(query.data, [loop.index])), index(0))
            word = builder.shuffle_vector(word, word, ir.VectorType(ir.IntType(32), 4)([0] * 4))
            for part, total in enumerate(totals):
                at = builder.gep(rows, [builder.add(builder.mul(loop.index, index(LANES)), index(4 * part))])
                four = builder.load(builder.bitcast(at, _WORDS.as_pointer()), align=8)
                builder.store(builder.add(builder.load(total), _word_distances(builder, four, word, avx2)), total)
        narrow = ir.VectorType(ir.IntType(32), 4)
        for part, total in enumerate(totals):
            at = builder.bitcast(builder.gep(out.data, [builder.add(first, index(4 * part))]), narrow.as_pointer())
            builder.store(builder.trunc(builder.load(total), narrow), at, align=4)

    return types.none(query, blocks, types.intp, out), generate
