"""How kernels are compiled, and the machine operations that Numba does not expose.

Kernels allocate nothing and check no bounds: their callers size every array. They compute
in int64 throughout, because Numba turns a mix of signed and unsigned into floats.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import ismodule
from pathlib import Path
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.typing import Signature
from numba.extending import intrinsic
from numpy.typing import NDArray

type Array = NDArray[Any]

# Stands for an optional column that is absent, so that a kernel is compiled only once.
ABSENT: Array = np.empty(0, np.int64)

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_I8, _I32, _I64, _I128 = map(ir.IntType, (8, 32, 64, 128))


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compiles an entry point on first use, cached beside the source or in the user's cache."""
    # Numba names its cache for the function, and notices changes only in the function's own file.
    function.__qualname__ += "_" + _fingerprint(function.__module__)
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither place is writable.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba readies its compiler before it loads anything, which takes a tenth of a second."""

    def load_overload(self, signature: Signature, context: BaseContext) -> object:
        rtsys.initialize(context)  # All that compiled code may need of that.
        context.refresh = lambda: None  # The caller holds the compiler's lock.
        try:
            return super().load_overload(signature, context)
        finally:
            del context.refresh


@cache
def _fingerprint(name: str) -> str:
    """Of a module's source, its constants, and the modules of ours that it has imported from."""
    module = sys.modules[name]
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    for label, value in list(vars(module).items()):
        origin = value.__name__ if ismodule(value) else getattr(value, "__module__", name)
        if isinstance(value, int) and label.isupper():
            digest.update(b"%d" % value)
        elif origin != name and str(origin).startswith("heavyhitters."):
            digest.update(_fingerprint(origin).encode())
    return digest.hexdigest()[:12]


def inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compiles a helper into the kernels that call it."""
    helper = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, helper)


class _Buffer(NamedTuple):
    """An array, as an operation sees it."""

    start: ir.Value
    size: ir.Value  # In bytes.
    context: BaseContext

    def at(self, builder: ir.IRBuilder, offset: ir.Value, size: ir.Value) -> ir.Value:
        """A pointer to these bytes, which are checked where NUMBA_BOUNDSCHECK is set."""
        if numba.config.BOUNDSCHECK:
            before = builder.icmp_signed("<", builder.or_(offset, size), _I64(0))
            beyond = builder.icmp_signed(">", builder.add(offset, size), self.size)
            with builder.if_then(builder.or_(before, beyond)):
                self.context.call_conv.return_user_exc(builder, IndexError, ("out of bounds",))
        return builder.gep(self.start, [offset])


def _operand(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, value: ir.Value
) -> object:
    if not isinstance(kind, types.Buffer):
        return value
    array = context.make_array(kind)(context, builder, value)
    start = builder.bitcast(array.data, _I8.as_pointer())
    return _Buffer(start, builder.mul(array.nitems, array.itemsize), context)


def _operation(arguments: int) -> Callable[[Callable[..., ir.Value]], Callable[..., int]]:
    """Makes an intrinsic of a function that emits LLVM code."""

    def define(emit: Callable[..., ir.Value]) -> Callable[..., int]:
        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            values: list[ir.Value],
        ) -> ir.Value:
            pairs = zip(signature.args, values, strict=True)
            return emit(builder, *(_operand(context, builder, *pair) for pair in pairs))

        def typed(*kinds: types.Type) -> tuple[Signature, object]:
            widened = (kind if isinstance(kind, types.Buffer) else types.int64 for kind in kinds)
            return types.int64(*widened), generate

        by_arity = {
            1: lambda context, a: typed(a),
            2: lambda context, a, b: typed(a, b),
            3: lambda context, a, b, c: typed(a, b, c),
            4: lambda context, a, b, c, d: typed(a, b, c, d),
            5: lambda context, a, b, c, d, e: typed(a, b, c, d, e),
        }
        return cast(Callable[..., int], intrinsic(by_arity[arguments]))

    return define


def _load(builder: ir.IRBuilder, data: _Buffer, at: ir.Value, kind: ir.Type) -> ir.Value:
    size = kind.count if isinstance(kind, ir.VectorType) else kind.width // 8
    pointer = data.at(builder, at, _I64(size))
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


@_operation(2)
def byte_at(builder: ir.IRBuilder, data: _Buffer, at: ir.Value) -> ir.Value:
    """`data[at]` without the test for a negative index."""
    return builder.zext(_load(builder, data, at, _I8), _I64)


@_operation(2)
def word_at(builder: ir.IRBuilder, data: _Buffer, at: ir.Value) -> ir.Value:
    """The eight bytes from `at`, little-endian."""
    return _load(builder, data, at, _I64)


@_operation(3)
def match_64(builder: ir.IRBuilder, data: _Buffer, at: ir.Value, byte: ir.Value) -> ir.Value:
    """A bit for each of the 64 bytes from `at`, set where it equals `byte`."""
    vector = ir.VectorType(_I8, 64)
    first = builder.insert_element(ir.Constant(vector, None), builder.trunc(byte, _I8), _I32(0))
    spread = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_I32, 64), None))
    equal = builder.icmp_unsigned("==", _load(builder, data, at, vector), spread)
    return builder.bitcast(equal, _I64)


@_operation(1)
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """The position of the lowest set bit, or 64."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_operation(1)
def count_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.ctpop(bits)


@_operation(2)
def shift_right(builder: ir.IRBuilder, value: ir.Value, by: ir.Value) -> ir.Value:
    """A shift that fills with zeros."""
    return builder.lshr(value, by)


@_operation(2)
def fold_multiply(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    """The two halves of the 128-bit product, exclusive-ored."""
    product = builder.mul(builder.zext(a, _I128), builder.zext(b, _I128))
    high = builder.lshr(product, _I128(64))
    return builder.xor(builder.trunc(product, _I64), builder.trunc(high, _I64))


@_operation(2)
def prefetch(builder: ir.IRBuilder, data: _Buffer, byte_offset: ir.Value) -> ir.Value:
    signature = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.gep(data.start, [byte_offset]), _I32(0), _I32(3), _I32(1)])
    return byte_offset


@_operation(4)
def differ_32(
    builder: ir.IRBuilder, a: _Buffer, a_at: ir.Value, b: _Buffer, b_at: ir.Value
) -> ir.Value:
    """A bit for each of 32 bytes, set where the two buffers differ."""
    vector = ir.VectorType(_I8, 32)
    left, right = _load(builder, a, a_at, vector), _load(builder, b, b_at, vector)
    return builder.zext(builder.bitcast(builder.icmp_unsigned("!=", left, right), _I32), _I64)


@_operation(5)
def copy_bytes(
    builder: ir.IRBuilder,
    target: _Buffer,
    to: ir.Value,
    source: _Buffer,
    start: ir.Value,
    size: ir.Value,
) -> ir.Value:
    """Copies `size` bytes, which may overlap, and returns the position after them."""
    cgutils.raw_memmove(
        builder, target.at(builder, to, size), source.at(builder, start, size), size, 1
    )
    return builder.add(to, size)
