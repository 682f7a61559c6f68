"""A small language for writing LLVM functions, in which every value is a 64-bit integer.

Python's operators emit instructions, and Python's own integers serve as constants, so the same
emitter code specialises itself when an operand is known at compile time. The text is written
directly because a ROM makes some 200,000 instructions, too many for llvmlite's object model.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count

from alfagent.nes.layout import FIELD_OFFSETS, FIELD_SIZES

type Int = int | Value

CONSOLE = "%console"


def _operator(instruction: str, *, reflected: bool = False) -> Callable[[Value, Int], Value]:
    def emit(self: Value, other: Int) -> Value:
        left, right = (other, self) if reflected else (self, other)
        result = self.code.assign(f"{instruction} i64 {left:d}, {right:d}")
        if instruction.startswith("icmp"):
            return self.code.assign(f"zext i1 {result} to i64")
        return result

    return emit


class Value:
    """A number known only at run time. Comparisons are signed and give 0 or 1."""

    def __init__(self, code: Function, name: str) -> None:
        self.code = code
        self.name = name

    def __format__(self, _specification: str) -> str:
        return self.name

    def __bool__(self) -> bool:
        raise TypeError("a run-time value cannot steer the generator; use Function.when")

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __sub__ = _operator("sub")
    __rsub__ = _operator("sub", reflected=True)
    __floordiv__ = _operator("udiv")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")
    __lt__ = _operator("icmp slt")
    __le__ = _operator("icmp sle")
    __gt__ = _operator("icmp sgt")
    __ge__ = _operator("icmp sge")
    equals = _operator("icmp eq")
    differs = _operator("icmp ne")


class Variables:
    """The console's fields and a function's locals, read and assigned as attributes."""

    _code: Function

    def __init__(self, code: Function) -> None:
        vars(self)["_code"] = code

    def __getattr__(self, name: str) -> Value:
        if name in FIELD_OFFSETS:
            return self._code.load(CONSOLE, FIELD_OFFSETS[name], FIELD_SIZES[name])
        return self._code.assign(f"load i64, ptr {self._code.local(name)}")

    def __setattr__(self, name: str, value: Int) -> None:
        if name in FIELD_OFFSETS:
            self._code.store(FIELD_OFFSETS[name], value, FIELD_SIZES[name])
        else:
            self._code.emit(f"store i64 {value:d}, ptr {self._code.local(name)}")


class Function:
    """One function under construction. Its first parameter is always the console."""

    def __init__(
        self, header: str, parameters: Mapping[str, int | None], attributes: str = ""
    ) -> None:
        """`parameters` become locals. Each maps to a bound that it stays below, if it has one."""
        declared = "".join(
            f", i64 {f'range(i64 0, {bound}) ' if bound else ''}%{name}"
            for name, bound in parameters.items()
        )
        self._header = f"define {header}(ptr noalias {CONSOLE}{declared}) nounwind {attributes}"
        self._lines: list[str] = []
        self._locals: dict[str, str] = {}
        self._serial = count()
        self.state = Variables(self)
        for name in parameters:
            setattr(self.state, name, Value(self, f"%{name}"))

    def __str__(self) -> str:
        slots = (f"{slot} = alloca i64" for slot in self._locals.values())
        return "\n".join([f"{self._header} {{", *slots, *self._lines, "unreachable", "}"])

    def emit(self, line: str) -> None:
        # After a jump or return LLVM opens a dead block by itself, so callers need not care.
        self._lines.append(line)

    def assign(self, expression: str) -> Value:
        name = f"%v{next(self._serial)}"
        self.emit(f"{name} = {expression}")
        return Value(self, name)

    def local(self, name: str) -> str:
        return self._locals.setdefault(name, f"%{name}.slot")

    def load(self, base: str, offset: Int, size: int = 1) -> Value:
        loaded = self.assign(f"load i{8 * size}, ptr {self._pointer(base, offset)}, align 1")
        return loaded if size == 8 else self.assign(f"zext i{8 * size} {loaded} to i64")

    def store(self, offset: Int, value: Int, size: int = 1) -> None:
        """Write the low bytes of a value into the console."""
        if size < 8:
            value = self.assign(f"trunc i64 {value:d} to i{8 * size}")
        self.emit(f"store i{8 * size} {value:d}, ptr {self._pointer(CONSOLE, offset)}, align 1")

    def select(self, condition: Int, if_true: Int, if_false: Int) -> Value:
        return self.assign(f"select i1 {self._test(condition)}, i64 {if_true:d}, i64 {if_false:d}")

    def minimum(self, left: Value, right: Int) -> Value:
        return self.select(left < right, left, right)

    def maximum(self, left: Value, right: Int) -> Value:
        return self.select(left > right, left, right)

    def call(self, name: str, *arguments: Int, attributes: str = "") -> Value:
        return self.assign(f"call i64 @{name}({argument_list(arguments)}) {attributes}")

    def give(self, result: Int) -> None:
        self.emit(f"ret i64 {result:d}")

    def new_label(self) -> str:
        return f"b{next(self._serial)}"

    def jump(self, label: str) -> None:
        self.emit(f"br label %{label}")

    def place(self, label: str) -> str:
        """Start a block, which the code before it falls into."""
        self.jump(label)
        self.emit(f"{label}:")
        return label

    @contextmanager
    def when(self, condition: Int, *, rarely: bool = False) -> Iterator[None]:
        body, after = self.new_label(), self.new_label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self.emit(f"br i1 {self._test(condition)}, label %{body}, label %{after}{weights}")
        self.emit(f"{body}:")
        yield
        self.place(after)

    def cases[K: int](self, value: Int, keys: Iterable[K]) -> Iterator[K]:
        """A switch: the body of a `for` loop over this is emitted once for each key."""
        labels = {key: self.new_label() for key in keys}
        after = self.new_label()
        arms = " ".join(f"i64 {key:d}, label %{label}" for key, label in labels.items())
        self.emit(f"switch i64 {value:d}, label %{after} [{arms}]")
        for key, label in labels.items():
            self.emit(f"{label}:")
            yield key
            self.jump(after)
        self.emit(f"{after}:")

    def _pointer(self, base: str, offset: Int) -> Value:
        return self.assign(f"getelementptr inbounds i8, ptr {base}, i64 {offset:d}")

    def _test(self, condition: Int) -> Value:
        return self.assign(f"icmp ne i64 {condition:d}, 0")


def argument_list(arguments: Iterable[Int]) -> str:
    return ", ".join([f"ptr {CONSOLE}", *(f"i64 {argument:d}" for argument in arguments)])


def constant_bytes(name: str, data: bytes) -> str:
    escaped = "".join(f"\\{byte:02x}" for byte in data)
    return f'{name} = private constant [{len(data)} x i8] c"{escaped}"'
