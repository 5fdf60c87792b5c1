"""One picture through a vision transformer whose linear layers are in 8 bits, without the interpreter's lock.

A group's products are summed in 16 bits. Inputs and weights are scaled to a length of at most 181 each, so by the
Cauchy-Schwarz inequality no sum can overflow, whatever the picture.
"""

from typing import Any, NamedTuple

import numpy as np

from extractors.jit import kernel
from extractors.tiles import COLUMNS, GROUP, GROUP_BYTES, ROWS, byte_tile, float_tile

f32: Any = np.float32
i32: Any = np.int32
_LENGTH = 181 - 0.5 * (GROUP / 2) ** 0.5  # less what rounding can add
_FIRST_PAIRS = (np.arange(GROUP) % 4 < 2).astype(f32)
ZERO, GELU_ZERO = 128, 64
"""The code for zero. GELU's outputs are hardly ever negative."""
_GELU_FLOOR = 0.171


class Linears(NamedTuple):
    """One kind of linear layer, for every block."""

    panels: np.ndarray  # (blocks, outputs / COLUMNS, groups, GROUP_BYTES) int8
    steps: np.ndarray  # (blocks, outputs)
    biases: np.ndarray


class Network(NamedTuple):
    patch: np.ndarray  # (width / COLUMNS, values in a patch, COLUMNS); it takes bytes as they are
    start: np.ndarray  # (tokens, width): what is added to the patches, with the class token first
    norms: np.ndarray  # (blocks, 2, 2, width): the gain and bias before attention, and before the MLP
    qkv: Linears
    proj: Linears
    fc1: Linears
    fc2: Linears
    heads: int
    epsilon: float


@kernel
def _longer_half(values: np.ndarray, start: int) -> float:
    whole, first = f32(0), f32(0)
    for i in range(GROUP):
        square = values[np.uint64(start + i)] ** 2
        whole += square
        first += square * _FIRST_PAIRS[i]
    return np.sqrt(max(first, whole - first))


@kernel
def pack(weight: np.ndarray, zero: int, panels: np.ndarray, steps: np.ndarray) -> None:
    """Round an (outputs, inputs) matrix into one block's panels, for inputs whose code for zero is `zero`."""
    for output in range(len(weight)):
        line, column, step = weight[output], output % COLUMNS, 1e-30
        for start in range(0, len(line), GROUP):
            step = max(step, _longer_half(line, start) / _LENGTH)
        for i in range(0, len(line), 2):  # the sum of a pair's two products must fit too
            step = max(step, max(abs(line[i]), abs(line[i + 1]), abs(line[i] + line[i + 1])) / 127)
        steps[output], scale = step, f32(1 / step)
        for group in range(len(line) // GROUP):
            codes, sums = panels[output // COLUMNS, group], [0, 0]
            for i in range(GROUP):
                code = i32(np.rint(line[group * GROUP + i] * scale))
                codes[(i // 4 + 1) * 4 * COLUMNS + 4 * column + i % 4] = code
                sums[i % 4 // 2] -= zero * int(code)
            for byte in range(4):
                codes[4 * column + byte] = sums[byte // 2] >> 8 * (byte % 2)


@kernel
def _round(line: np.ndarray, row: int, zero: int, codes: np.ndarray, steps: np.ndarray) -> None:
    """Write one token's codes, and each group's step, in the order that `byte_tile` reads them."""
    groups, least = len(line) // GROUP, f32(_GELU_FLOOR / zero if zero == GELU_ZERO else 1e-30)
    for group in range(groups):
        start, top = group * GROUP, i32(0)
        for i in range(GROUP):  # positive floats order like their bits, and integer maxima vectorise
            top = max(top, f32(abs(line[np.uint64(start + i)])).view(i32))
        step = max(least, i32(top).view(f32) / f32(255 - zero), _longer_half(line, start) / f32(_LENGTH))
        place = (row // ROWS * groups + group) * ROWS + row % ROWS
        steps[place], scale, shift = step, f32(1) / step, f32(zero + 0.5)
        for i in range(GROUP):
            codes[np.uint64(place * GROUP + i)] = i32(line[np.uint64(start + i)] * scale + shift)


@kernel
def _address(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@kernel
def _matrix(rows: int, columns: int) -> np.ndarray:
    """Aligned, so that a tile's row is one cache line."""
    store = np.empty(rows * columns + COLUMNS, f32)
    start = -_address(store) // 4 % COLUMNS
    return store[start : start + rows * columns].reshape(rows, columns)


@kernel
def _linear(layer: Linears, block: int, codes: np.ndarray, steps: np.ndarray, out: np.ndarray, add: bool) -> None:
    """Apply a layer to rounded inputs. The result replaces `out`, or with `add` is added to it."""
    panels, groups, stride = layer.panels[block], layer.panels.shape[2], out.strides[0]
    weights, scales, biases = _address(panels), _address(layer.steps[block]), _address(layer.biases[block])
    inputs, sizes, outputs = _address(codes), _address(steps), _address(out)
    for panel in range(len(panels)):
        own, left = weights + panel * groups * GROUP_BYTES, 4 * panel * COLUMNS
        for top in range(0, len(out), ROWS):
            at, place = top * groups, outputs + top * stride + left
            byte_tile(
                inputs + at * GROUP, sizes + at * 4, own, groups, scales + left, biases + left, place, stride, add
            )


@kernel
def _multiply(a: np.ndarray, left: int, panels: np.ndarray, out: np.ndarray, first: int) -> None:
    """The columns of `a` from `left` on, times (count, depth, COLUMNS) panels, into `out` from its column `first`."""
    inputs, outputs = _address(a) + 4 * left, _address(out) + 4 * first
    for panel in range(len(panels)):
        weights = _address(panels) + panel * panels.strides[0]
        for top in range(0, len(out), ROWS):
            place = outputs + top * out.strides[0] + 4 * panel * COLUMNS
            float_tile(inputs + top * a.strides[0], a.strides[0], weights, panels.shape[1], place, out.strides[0])


@kernel
def _exp2(x: float) -> float:
    """To four digits, in a form that vectorises."""
    x = min(max(x, f32(-60)), f32(60))
    whole = np.floor(x)
    part = x - whole
    power = i32((i32(whole) + 127) << 23).view(f32)
    return power * (f32(0.99992522) + part * (f32(0.69583354) + part * (f32(0.22606716) + part * f32(0.07802452))))


@kernel
def _gelu(line: np.ndarray) -> None:
    for i in range(len(line)):
        x = line[i]
        line[i] = x / (f32(1) + _exp2(x * (f32(-2.3087) - f32(0.10012) * x * x)))


@kernel
def _normalise(x: np.ndarray, norm: np.ndarray, epsilon: float, codes: np.ndarray, steps: np.ndarray) -> None:
    width, gain, bias = x.shape[1], norm[0], norm[1]
    line = np.empty(width, f32)
    for row in range(len(x)):
        total, squares = f32(0), f32(0)
        for i in range(width):
            total += x[row, i]
        mean = total / f32(width)
        for i in range(width):
            squares += (x[row, i] - mean) ** 2
        scale = f32(1 / np.sqrt(squares / width + epsilon))
        for i in range(width):
            line[i] = (x[row, i] - mean) * scale * gain[i] + bias[i]
        _round(line, row, ZERO, codes, steps)


@kernel
def _attend(qkv: np.ndarray, tokens: int, heads: int, out: np.ndarray) -> None:
    """For as many tokens as `out` has rows. Queries come scaled, so that their products are powers of two."""
    width = out.shape[1]
    depth, spans = width // heads, -(-tokens // COLUMNS)
    keys, values = np.zeros((spans, depth, COLUMNS), f32), np.empty((depth // COLUMNS, tokens, COLUMNS), f32)
    scores, shares = np.empty((len(out), spans * COLUMNS), f32), np.empty(len(out), f32)
    for left in range(0, width, depth):
        for token in range(tokens):
            for i in range(depth):
                keys[np.uint64(token // COLUMNS), i, np.uint64(token % COLUMNS)] = qkv[
                    token, np.uint64(width + left + i)
                ]
            for panel in range(len(values)):
                for i in range(COLUMNS):
                    values[panel, token, i] = qkv[token, np.uint64(2 * width + left + panel * COLUMNS + i)]
        _multiply(qkv, left, keys, scores, 0)
        scores[:, tokens:] = -1e30
        for row in range(len(out)):
            shares[row] = _soften(scores[row])
        _multiply(scores, 0, values, out, left)
        for row in range(len(out)):
            share = shares[row]
            for i in range(depth):
                out[row, np.uint64(left + i)] *= share


@kernel
def _soften(line: np.ndarray) -> float:
    """Softmax in base two, but for the factor that it returns."""
    top, total = i32(-(2**31)), f32(0)
    for i in range(len(line)):
        top = max(top, _ordered(f32(line[i]).view(i32)))
    highest = i32(_ordered(top)).view(f32)
    for i in range(len(line)):
        line[i] = _exp2(line[i] - highest)
        total += line[i]
    return f32(1) / total


@kernel
def _ordered(bits: int) -> int:
    """A float's bits as an integer that orders as it does, and back."""
    return i32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def class_token(network: Network, patches: np.ndarray) -> np.ndarray:
    """The class token before the last norm, from (patches, values) bytes. The last block computes nothing else."""
    tokens, width = network.start.shape
    rows, hidden = -(-tokens // ROWS) * ROWS, network.fc1.steps.shape[1]
    pixels, x = np.zeros((rows, patches.shape[1]), f32), _matrix(rows, width)
    for patch in range(len(patches)):
        for i in range(patches.shape[1]):
            pixels[tokens - len(patches) + patch, i] = patches[patch, i]
    _multiply(pixels, 0, network.patch, x, 0)
    for row in range(tokens):
        for i in range(width):
            x[row, i] += network.start[row, i]
    qkv, mixed, wide = _matrix(rows, 3 * width), _matrix(rows, width), _matrix(rows, hidden)
    codes, steps = np.empty(rows * hidden, np.uint8), np.empty(rows * hidden // GROUP, f32)
    for block in range(len(network.norms)):
        _normalise(x, network.norms[block, 0], network.epsilon, codes, steps)
        _linear(network.qkv, block, codes, steps, qkv, False)
        if block == len(network.norms) - 1:
            x, mixed, wide = x[:ROWS], mixed[:ROWS], wide[:ROWS]
        _attend(qkv, tokens, network.heads, mixed)
        for row in range(len(x)):
            _round(mixed[row], row, ZERO, codes, steps)
        _linear(network.proj, block, codes, steps, x, True)
        _normalise(x, network.norms[block, 1], network.epsilon, codes, steps)
        _linear(network.fc1, block, codes, steps, wide, False)
        for row in range(len(x)):
            _gelu(wide[row])
            _round(wide[row], row, GELU_ZERO, codes, steps)
        _linear(network.fc2, block, codes, steps, x, True)
    return x[0].copy()
