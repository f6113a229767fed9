"""The types of values in a kernel. They are spelled as Numba spells them: `float32[:, ::1]`."""

from __future__ import annotations

import ast
import contextlib
import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.errors import CompileError


class Type:
    """The type of a value."""

    @property
    def cpp(self) -> str:
        """Its name in the generated C++."""
        raise Unsupported(f"{self} exists only while compiling, and cannot be stored")

    def __call__(self, *arguments: Any) -> Any:
        """With types as arguments, a signature that returns this type."""
        return Signature(tuple(as_type(argument) for argument in arguments), self)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> Array:
        """An array of this type, with a slice for each axis and `::1` on a contiguous one."""
        steps = [axis.step for axis in (axes if isinstance(axes, tuple) else (axes,))]
        return Array(self, len(steps), "C" if steps[-1] == 1 else "F" if steps[0] == 1 else "A")


class Unsupported(CompileError):
    """Python that cannot be translated. The translator adds the place."""


class Mistake(CompileError):
    """An error in the kernel itself, as opposed to something that the translator lacks."""


class Invalid(Unsupported, Mistake):
    """A mistake whose place is yet to be added."""


def placed(error: CompileError) -> type[CompileError]:
    """The class of an error once it has its place."""
    return Mistake if isinstance(error, Mistake) else CompileError


@dataclass(frozen=True, repr=False)
class Scalar(Type):
    dtype: np.dtype[Any]

    @property
    def cpp(self) -> str:
        return "bool" if self.kind == "b" else f"{self.kind}{self.bitwidth}"

    @property
    def kind(self) -> str:
        """NumPy's letter: b, i, u, f or c."""
        return self.dtype.kind

    @property
    def bitwidth(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def name(self) -> str:
        return self.dtype.name

    def __call__(self, *arguments: Any) -> Any:
        """With one number as the argument, that number converted to this type."""
        if len(arguments) == 1 and isinstance(arguments[0], int | float | complex | np.generic):
            return np.array(arguments[0]).astype(self.dtype)[()]
        return super().__call__(*arguments)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class Member(Scalar):
    """A member of an enum: its number, which remembers the enum until it is computed with."""

    owner: type[enum.Enum]

    @property
    def equals_numbers(self) -> bool:
        """True of an `IntEnum`, whose members also equal those of another."""
        return issubclass(self.owner, int | float | complex)

    @property
    def always_true(self) -> bool:
        """Python takes the member of a plain enum for true, even if its number is 0."""
        return not self.equals_numbers and not issubclass(self.owner, enum.Flag)

    def __repr__(self) -> str:
        return self.owner.__name__


@dataclass(frozen=True, repr=False)
class Time(Type):
    """A `datetime64` or a `timedelta64`: a count of its unit."""

    dtype: np.dtype[Any]

    @property
    def cpp(self) -> str:
        return "i64"

    def __repr__(self) -> str:
        return self.dtype.name


@dataclass(frozen=True, repr=False)
class Narrow(Type):
    """bfloat16 or an 8-bit float, by its name in `ml_dtypes`. Arithmetic is done in float32, and rounded."""

    name: str
    bitwidth: int

    @property
    def cpp(self) -> str:
        return f"py::{self.name}"

    @property
    def dtype(self) -> np.dtype[Any]:
        """Without `ml_dtypes`, just as many bytes."""
        return np.dtype(np.sctypeDict.get(self.name, f"V{self.bitwidth // 8}"))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, repr=False)
class Vector(Type):
    """One to four numbers, named x, y, z and w."""

    element: Scalar
    count: int

    @property
    def cpp(self) -> str:
        return f"py::Vector<{self.element.cpp}, {self.count}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(name, self.element.dtype) for name in "xyzw"[: self.count]])

    @property
    def aliases(self) -> list[str]:
        """Its names in C."""
        return [name for name, kind in VECTORS.items() if kind == self and name != repr(self)]

    def __repr__(self) -> str:
        return f"{self.element}x{self.count}"


@dataclass(frozen=True, repr=False)
class Pointer(Type):
    dtype: Type

    @property
    def cpp(self) -> str:
        return "void*" if self.dtype == void else f"{storage(self.dtype)}*"

    def __repr__(self) -> str:
        return f"{'void' if self.dtype == void else self.dtype}*"


@dataclass(frozen=True, repr=False)
class Optional(Type):
    """A value on some paths, and None on others."""

    type: Type

    @property
    def cpp(self) -> str:
        return f"py::Optional<{self.type.cpp}>"

    def __repr__(self) -> str:
        return f"optional({self.type})"


@dataclass(frozen=True, repr=False)
class Record(Type):
    """An element of a structured array, or of one of strings. A value of this type points to it."""

    dtype: np.dtype[Any]
    alignment: int
    """NumPy's equality of types overlooks it."""

    @property
    def cpp(self) -> str:
        return f"{self.storage}*"

    @property
    def storage(self) -> str:
        return f"py::Record<{self.dtype.itemsize}, {self.alignment}>"

    def __repr__(self) -> str:
        return f"record({', '.join(self.dtype.names)})" if self.dtype.names else self.dtype.str


@dataclass(frozen=True, repr=False)
class Foreign(Type):
    """A type that an extension of Numba defines. Only the extension's code looks into its bytes."""

    origin: Any
    size: int
    alignment: int

    @property
    def cpp(self) -> str:
        return f"py::Record<{self.size}, {self.alignment}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"V{self.size}")

    def __repr__(self) -> str:
        return str(self.origin)


@dataclass(frozen=True, repr=False)
class Array(Type):
    dtype: Type
    ndim: int
    layout: str
    """C or F if it is contiguous in that order, else A."""
    readonly: bool = False
    single: bool = False
    """Whether the host's array has no dimensions. In a kernel it has one, and one element."""

    @property
    def cpp(self) -> str:
        return f"py::Array<{storage(self.dtype)}, {self.ndim}, '{self.layout}'>"

    def __repr__(self) -> str:
        axes = [":"] * self.ndim
        if self.layout != "A":
            axes[-1 if self.layout == "C" else 0] = "::1"
        return f"{self.dtype}[{', '.join(axes)}]"


@dataclass(frozen=True, repr=False)
class Tuple(Type):
    types: tuple[Type, ...]
    names: tuple[str, ...] = ()
    """Those of a named tuple's items."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "types", tuple(self.types))

    @property
    def cpp(self) -> str:
        return f"py::Tuple<{', '.join(item.cpp for item in self.types)}>"

    def __repr__(self) -> str:
        return f"({', '.join(map(repr, self.types))})"


@dataclass(frozen=True, repr=False, eq=False)
class Static(Type):
    """A Python object that is known while compiling: a module, a function, a type, a string or None."""

    value: Any

    def _identity(self) -> object:
        return self.value if isinstance(self.value, str | bytes | Type | tuple) else id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __repr__(self) -> str:
        plain = self.value is None or isinstance(self.value, str | Type)
        return (
            repr(self.value) if plain else getattr(self.value, "__name__", f"a {type(self.value).__name__}")
        )


@dataclass(frozen=True)
class Signature:
    args: tuple[Type, ...]
    return_type: Type | None = None
    """None if it is left to inference."""


def scalar(name: Any) -> Scalar:
    return Scalar(np.dtype(name))


def UniTuple(dtype: Type, count: int) -> Tuple:
    return Tuple((dtype,) * count)


void = Static(None)
boolean = scalar("bool")
int32, int64, uint32, uint64 = map(scalar, ("int32", "int64", "uint32", "uint64"))
float16, float32, float64 = map(scalar, ("float16", "float32", "float64"))
bfloat16 = Narrow("bfloat16", 16)
_FLOAT8 = ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")
NARROW = {
    "bfloat16": bfloat16,
    **{f"float8_{kind}": Narrow(f"float8_{kind}", 8) for kind in _FLOAT8},
}
_C_NAMES = {
    **{"char": "i1", "short": "i2", "int": "i4", "long": "i8", "longlong": "i8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8", "ulonglong": "u8"},
    **{"float": "f4", "double": "f8"},
}
_SIZED = {f"{scalar(code)}x{n}": Vector(scalar(code), n) for code in _C_NAMES.values() for n in (1, 2, 3, 4)}
VECTORS = _SIZED | {
    f"{name}{n}": _SIZED[f"{scalar(code)}x{n}"] for name, code in _C_NAMES.items() for n in (1, 2, 3, 4)
}
"""By both of their names, such as `float4` and `float32x4`."""

_NUMPY_NAMES = (
    "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128 "
    "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16 intp uintp intc uintc short ushort longlong ulonglong "
    "double int_ uint bool_ bool"
)
NAMES: dict[str, Any] = {
    **{name: scalar(name) for name in _NUMPY_NAMES.split()},
    "boolean": boolean,
    "byte": scalar("uint8"),
    "char": scalar("int8"),
    "uchar": scalar("uint8"),
    "long_": int64,
    "ulong": uint64,
    "size_t": uint64,
    "ssize_t": int64,
    "float_": float32,
    "void": void,
    "none": void,
    "bfloat16": bfloat16,
    "voidptr": Pointer(void),
    "CPointer": Pointer,
    "Array": Array,
    "Tuple": Tuple,
    "UniTuple": UniTuple,
}
"""The names of `numba.types`, which signatures may use."""
FOREIGN: list[Callable[[Any], Type | None]] = []
"""Each gives our type for those of Numba's that an extension defined."""


def storage(element: Type) -> str:
    """The C++ type of an array's elements."""
    return element.storage if isinstance(element, Record) else element.cpp


def from_dtype(dtype: Any) -> Scalar | Record | Time | Narrow:
    """The type of the elements of a NumPy array."""
    dtype = np.dtype(dtype)
    if (dtype.names and not dtype.hasobject) or (dtype.kind in "SU" and dtype.isnative):
        return Record(dtype, dtype.alignment)
    if dtype.kind in "Mm" and dtype.isnative:
        return Time(dtype)
    if dtype.name in NARROW:
        return NARROW[dtype.name]
    if dtype.kind in "biufc" and dtype.isnative and dtype.itemsize <= (16 if dtype.kind == "c" else 8):
        return Scalar(dtype)
    raise Invalid(f"the GPU has no type for NumPy's {dtype}", remedy="Convert the data with astype.")


def as_dtype(element: Any) -> np.dtype[Any]:
    """NumPy's type for anything that names the type of an element, Numba's types included."""
    if _from_numba(element):
        element = as_type(element)
    dtype: np.dtype[Any] = np.dtype(element)
    return dtype


def _from_numba(thing: Any) -> bool:
    """Whether it is one of Numba's types."""
    return any(kind.__module__.endswith("types.abstract") for kind in type(thing).__mro__)


def is_type(thing: Any) -> bool:
    return isinstance(thing, Type) or _from_numba(thing)


def named_by(thing: Any) -> Scalar | Narrow | Vector | None:
    """The type of numbers that an object names, if it is one of NumPy's types, Numba's or ours."""
    from_numpy = isinstance(thing, np.dtype) or (isinstance(thing, type) and issubclass(thing, np.generic))
    with contextlib.suppress(Unsupported):
        if (from_numpy or is_type(thing)) and isinstance(kind := as_type(thing), Scalar | Narrow | Vector):
            return kind
    return None


def as_type(thing: Any) -> Type:
    """Our type for one of Numba's or NumPy's."""
    if isinstance(thing, Type):
        return thing
    if thing is None:
        return void
    if not _from_numba(thing):
        try:
            return from_dtype(thing)
        except TypeError:
            raise Invalid(f"{thing!r} is not a type") from None
    if foreign := next(filter(None, (find(thing) for find in FOREIGN)), None):
        return foreign
    if hasattr(thing, "literal_type"):
        return (
            Static(thing.literal_value)
            if isinstance(thing.literal_value, str)
            else as_type(thing.literal_type)
        )
    if hasattr(thing, "layout"):
        return Array(as_type(thing.dtype), thing.ndim, thing.layout)
    if hasattr(thing, "fields") and not hasattr(thing, "types"):
        return from_dtype(thing.dtype)
    if hasattr(thing, "types"):
        return Tuple(tuple(map(as_type, thing.types)), tuple(getattr(thing, "fields", ())))
    if type(thing).__name__ == "CPointer":
        return Pointer(as_type(thing.dtype))
    if type(thing).__name__ == "Optional":
        return Optional(as_type(thing.type))
    if hasattr(thing, "instance_class"):
        return Member(as_dtype(thing.dtype), thing.instance_class)
    if hasattr(thing, "unit"):
        return from_dtype(str(thing).removesuffix("[]"))
    if code := {"CharSeq": "S", "UnicodeCharSeq": "U"}.get(type(thing).__name__):
        return from_dtype(f"{code}{thing.count}")
    if known := (NAMES | NARROW | VECTORS | {"void*": Pointer(void)}).get(str(thing)):
        return as_type(known)
    raise Unsupported(f"Numba's type {thing} is not supported in kernels")


def as_signature(thing: Any) -> Signature:
    """A signature from a string, a tuple of argument types, or a call such as `void(float32[:])`."""
    if isinstance(thing, str):
        try:
            thing = _evaluate(ast.parse(thing.strip(), mode="eval").body)
        except (SyntaxError, KeyError, TypeError, ValueError, AttributeError, IndexError):
            example = "Write it as in Numba, for example 'void(float32[:], int64)'."
            raise Unsupported(f"cannot read the signature {thing!r}", remedy=example) from None
    if hasattr(thing, "return_type"):
        result = thing.return_type
        return Signature(tuple(map(as_type, thing.args)), None if result is None else as_type(result))
    return Signature(tuple(map(as_type, thing if isinstance(thing, tuple | list) else (thing,))))


def as_signatures(given: Any) -> list[Signature]:
    """The signatures that a decorator was given: none, one, or a list."""
    return [as_signature(each) for each in (given if isinstance(given, list) else [given] if given else [])]


def _evaluate(node: ast.expr | None) -> Any:
    match node:
        case None:
            return None
        case ast.Name(name) | ast.Attribute(_, name):
            return NAMES[name]
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_evaluate, items))
        case ast.Slice(_, _, step):
            return slice(None, None, _evaluate(step))
        case ast.Subscript(element, axes):
            return _evaluate(element)[_evaluate(axes)]
        case ast.Call(function, arguments):
            return _evaluate(function)(*map(_evaluate, arguments))
    return ast.literal_eval(node)


def type_of_number(number: Any) -> Scalar | None:
    """The type of a Python or NumPy number, or None for anything else."""
    if isinstance(number, enum.Enum):
        kind = type_of_number(number.value)
        return kind and Member(kind.dtype, type(number))
    if isinstance(number, np.generic):
        element = from_dtype(number.dtype) if number.dtype.kind in "biufc" else None
        return element if isinstance(element, Scalar) else None
    if isinstance(number, int) and not isinstance(number, bool):
        if not -(1 << 63) <= number < 1 << 64:
            raise Unsupported(f"the integer {number} does not fit in 64 bits")
        return int64 if number < 1 << 63 else uint64
    return next((scalar(kind) for kind in (bool, float, complex) if isinstance(number, kind)), None)


def unify(types: Iterable[Type]) -> Type | None:
    """The narrowest type that can hold a value of each of these, or None if there is none."""
    first, *others = dict.fromkeys(types)
    result: Type | None = first
    for other in others:
        result = _unify_two(result, other) if result is not None else None
    return result


def is_storable(kind: Type) -> bool:
    """Whether values of the type exist at run time."""
    return all(map(is_storable, kind.types)) if isinstance(kind, Tuple) else not isinstance(kind, Static)


def plain(kind: Type) -> Type:
    """What a value is to compute with: never None, and for an enum's member its number."""
    if isinstance(kind, Tuple):
        return Tuple(tuple(map(plain, kind.types)), kind.names)
    if isinstance(kind, Member):
        return Scalar(kind.dtype)
    return plain(kind.type) if isinstance(kind, Optional) else kind


def _unify_two(a: Type, b: Type) -> Type | None:
    if a != b and (void in (a, b) or isinstance(a, Optional) or isinstance(b, Optional)):
        inner = unify(kind.type if isinstance(kind, Optional) else kind for kind in (a, b) if kind != void)
        return Optional(inner) if inner and is_storable(inner) else None
    if a != b and (isinstance(a, Narrow) or isinstance(b, Narrow)):
        return unify(float32 if isinstance(kind, Narrow) else kind for kind in (a, b))
    if isinstance(a, Time) and isinstance(b, Time) and a.dtype.kind == b.dtype.kind:
        with contextlib.suppress(TypeError):  # Months are no number of days.
            return Time(np.promote_types(a.dtype, b.dtype))
    if isinstance(a, Member) and isinstance(b, Member):
        if a.owner is b.owner:
            return Member(np.promote_types(a.dtype, b.dtype), a.owner)
        if not (a.equals_numbers and b.equals_numbers):
            return None
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return Scalar(np.promote_types(a.dtype, b.dtype))
    if isinstance(a, Array) and isinstance(b, Array) and (a.dtype, a.ndim) == (b.dtype, b.ndim):
        return Array(a.dtype, a.ndim, a.layout if a.layout == b.layout else "A", a.readonly or b.readonly)
    if isinstance(a, Tuple) and isinstance(b, Tuple) and len(a.types) == len(b.types):
        items = [unify(pair) for pair in zip(a.types, b.types, strict=True)]
        known = tuple(item for item in items if item is not None)
        return Tuple(known, a.names if a.names == b.names else ()) if len(known) == len(items) else None
    return a if a == b else None
