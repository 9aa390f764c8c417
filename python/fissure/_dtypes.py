"""nvFuser's element types, and its rules for promoting them."""

import enum
from collections.abc import Iterable

import torch

from fissure.errors import NotSupported


class DataType(enum.Enum):
    """An element type. Int has 64 bits, as has Index, and Null stands for an op's default."""

    Double = enum.auto()
    Float = enum.auto()
    Half = enum.auto()
    BFloat16 = enum.auto()
    Int = enum.auto()
    Int32 = enum.auto()
    Index = enum.auto()
    Bool = enum.auto()
    Null = enum.auto()
    ComplexFloat = enum.auto()
    ComplexDouble = enum.auto()
    Float8_e4m3fn = enum.auto()
    Float8_e5m2 = enum.auto()
    # nvFuser lacks these.
    Int16 = enum.auto()
    Int8 = enum.auto()
    UInt8 = enum.auto()
    # These can be named, but no value can have them.
    UInt64 = enum.auto()
    Float8_e8m0fnu = enum.auto()
    Float4_e2m1fn = enum.auto()
    Float4_e2m1fn_x2 = enum.auto()

    def __repr__(self) -> str:
        return str(self)


HALVES = frozenset({DataType.Half, DataType.BFloat16})
NARROW = HALVES | {DataType.Float8_e4m3fn, DataType.Float8_e5m2}  # Computed as Float.
FLOATS = NARROW | {DataType.Float, DataType.Double}
SMALL_INTEGERS = frozenset({DataType.UInt8, DataType.Int8, DataType.Int16})
INTEGERS = SMALL_INTEGERS | {DataType.Int32, DataType.Int, DataType.Index}
# With the dtypes of their parts.
COMPLEX = {DataType.ComplexFloat: DataType.Float, DataType.ComplexDouble: DataType.Double}

FROM_TORCH = {
    torch.float64: DataType.Double,
    torch.float32: DataType.Float,
    torch.float16: DataType.Half,
    torch.bfloat16: DataType.BFloat16,
    torch.int64: DataType.Int,
    torch.int32: DataType.Int32,
    torch.int16: DataType.Int16,
    torch.int8: DataType.Int8,
    torch.uint8: DataType.UInt8,
    torch.bool: DataType.Bool,
    torch.complex64: DataType.ComplexFloat,
    torch.complex128: DataType.ComplexDouble,
    torch.uint64: DataType.UInt64,
    torch.float8_e4m3fn: DataType.Float8_e4m3fn,
    torch.float8_e5m2: DataType.Float8_e5m2,
    torch.float8_e8m0fnu: DataType.Float8_e8m0fnu,
    torch.float4_e2m1fn_x2: DataType.Float4_e2m1fn_x2,
}

# In the order of promotion.
_GRAPH_NAMES = {
    DataType.Bool: "bool",
    DataType.UInt8: "u8",
    DataType.Int8: "i8",
    DataType.Int16: "i16",
    DataType.Int32: "i32",
    DataType.Int: "i64",
    DataType.Index: "i64",
    DataType.Float8_e4m3fn: "f8e4m3",
    DataType.Float8_e5m2: "f8e5m2",
    DataType.Half: "f16",
    DataType.BFloat16: "bf16",
    DataType.Float: "f32",
    DataType.Double: "f64",
    DataType.ComplexFloat: "c64",
    DataType.ComplexDouble: "c128",
}
_WIDTH = {dtype: position for position, dtype in enumerate(_GRAPH_NAMES)}


def is_supported(dtype: DataType | None) -> bool:
    return dtype in _GRAPH_NAMES


def graph_name(dtype: DataType) -> str:
    """The dtype as the compiler spells it."""
    if dtype not in _GRAPH_NAMES:
        raise NotSupported(f"{dtype} is not supported")
    return _GRAPH_NAMES[dtype]


def torch_dtype_named(name: str) -> torch.dtype:
    return next(key for key, dtype in FROM_TORCH.items() if _GRAPH_NAMES.get(dtype) == name)


def category(dtype: DataType) -> int:
    """Bool comes below the integers, those below the floats, and those below complex numbers."""
    return 3 if dtype in COMPLEX else 2 if dtype in FLOATS else int(dtype in INTEGERS)


def _wider(a: DataType, b: DataType) -> DataType:
    if a != b and {a, b} <= NARROW:
        return DataType.Float
    if {a, b} == {DataType.UInt8, DataType.Int8}:
        return DataType.Int16
    if {a, b} == {DataType.Double, DataType.ComplexFloat}:
        return DataType.ComplexDouble
    return max(a, b, key=_WIDTH.__getitem__)


def promote(operands: Iterable[tuple[int, DataType]]) -> DataType:
    """The common dtype of (tier, dtype) pairs. A lower tier wins only by a higher category.

    Even then, a float keeps its precision as it becomes complex.
    """
    tiers: dict[int, DataType] = {}
    for tier, dtype in operands:
        tiers[tier] = _wider(tiers.get(tier, dtype), dtype)
    ranked = [tiers[tier] for tier in sorted(tiers, reverse=True)]
    winner = max(ranked, key=category)
    if winner in COMPLEX:
        return to_complex(next(dtype for dtype in ranked if category(dtype) >= 2))
    return winner


def widen_half(dtype: DataType) -> DataType:
    """8-bit floats widen too."""
    return DataType.Float if dtype in NARROW else dtype


def to_floating(dtype: DataType) -> DataType:
    return dtype if dtype is DataType.Double or dtype in COMPLEX else DataType.Float


def to_complex(dtype: DataType) -> DataType:
    is_double = part_of(dtype) is DataType.Double
    return DataType.ComplexDouble if is_double else DataType.ComplexFloat


def part_of(dtype: DataType) -> DataType:
    return COMPLEX.get(dtype, dtype)
