"""A kernel's values as a compiler sees them, and the instructions that they take.

The graph does what a compiler's passes do: constant folding, common subexpression elimination,
dead code elimination (only what is emitted costs anything), and loop-invariant code motion.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from firstkernel.profiling.estimating import prices
from firstkernel.profiling.estimating.costs import InstructionCosts, Step
from firstkernel.profiling.estimating.prices import Price

INT, BOOL, FLOAT32, FLOAT64 = map(np.dtype, ("int64", "bool", "float32", "float64"))
#: The addition or subtraction in each fused multiply-add.
_FUSED = {"a*b+c": "+", "a*b-c": "-", "c+a*b": "+", "c-a*b": "-"}
_COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"==": operator.eq, "!=": operator.ne},
}
_FOLDS: dict[str, Any] = {
    **_COMPARISONS,
    **{"negate": operator.neg, "minimum": min, "fmin": min, "fmax": max},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"//": operator.floordiv, "%": operator.mod, ">>": operator.rshift, "&": operator.and_},
    **{"|": operator.or_, "^": operator.xor, "min": min, "max": max},
    "<<": lambda bits, by: bits << min(by, 64),
    "**": lambda base, power: base ** min(power, 64),
}


@dataclass(eq=False)
class SsaValue:
    dtype: np.dtype
    constant: Any = None
    price: Price = prices.FREE
    inputs: tuple[SsaValue, ...] = ()
    #: How many loops deep it changes, not counting those that are unrolled.
    depth: int = 0
    #: Whether it is known not to be negative, and a power of two that is known to divide it.
    nonnegative: bool = False
    multiple: int = 1
    #: Whether it fits into 32 bits.
    narrow: bool = False
    #: It is `base + offset`, if it has a base.
    base: SsaValue | None = None
    offset: int = 0
    is_product: bool = False
    #: Whether it depends on what an earlier iteration of a loop computed.
    carried: bool = False
    #: For each memory, the last wait that it depends on.
    waits: Counter[str] = field(default_factory=Counter)
    emitted: bool = False


class ValueGraph:
    def __init__(self, first: Step) -> None:
        self.costs = InstructionCosts()
        #: The step that is being priced, after the statement of each loop around it.
        self.steps = [first]
        self._known: dict[Hashable, SsaValue] = {}

    @property
    def depth(self) -> int:
        return len(self.steps) - 1

    def charge(self, price: Price, depth: int = -1) -> None:
        """Add instructions to the present step, or to the one that is this many loops deep."""
        self.costs.instructions[self.steps[min(depth, self.depth)]].append(price)

    def emit(self, value: SsaValue) -> None:
        """Charge for a value that is needed, and for all that it needs and is not yet computed."""
        pending = [value]
        while pending:
            if not (value := pending.pop()).emitted:
                value.emitted = True
                self.charge(value.price, value.depth)
                pending += value.inputs

    def constant(self, number: Any, dtype: np.dtype | None = None) -> SsaValue:
        if isinstance(number, np.generic):
            return self.constant(number.item(), kind_of(number.dtype))
        if dtype is None:
            dtype = kind_of(np.dtype(np.int64 if isinstance(number, int) else type(number)))
        if (value := self._known.get((number, dtype))) is None:
            value = self._known[number, dtype] = SsaValue(dtype, number)
            if isinstance(number, int):
                value.nonnegative, value.multiple, value.narrow = (
                    number >= 0,
                    number & -number,
                    True,
                )
        return value

    def make(
        self, name: Hashable, dtype: np.dtype, price: Price, *inputs: SsaValue, **facts: Any
    ) -> SsaValue:
        """The value of that name from these inputs, which is the same one if it was made before."""
        if (key := (name, dtype, inputs)) not in self._known:
            value = self._known[key] = SsaValue(dtype, None, price, inputs, **facts)
            for each in inputs:
                value.depth = max(value.depth, each.depth)
                value.carried |= each.carried
                value.waits |= each.waits
        return self._known[key]

    def fresh(
        self, dtype: np.dtype, price: Price = prices.FREE, *inputs: SsaValue, **facts: Any
    ) -> SsaValue:
        """A value that is like no other, and changes in every loop around it."""
        return self.make(object(), dtype, price, *inputs, depth=self.depth, **facts)

    def convert(self, value: SsaValue, source: np.dtype, target: np.dtype) -> SsaValue:
        dtype = kind_of(target)
        if value.constant is not None and (dtype.kind in "fc" or value.dtype.kind in "ib"):
            return self.constant(value.constant, dtype)
        if dtype == FLOAT32 and (value.narrow or value.dtype == BOOL):
            value = self.make("convert", dtype, prices.SELECT, value)
        elif value.dtype != dtype and dtype != BOOL and (value.dtype, dtype) != (BOOL, INT):
            price = Price(special=1, float64=FLOAT64 in (value.dtype, dtype))
            value = self.make("convert", dtype, price, value)
        is_widening = np.can_cast(source, target) or (source, target) == (np.uint64, np.int64)
        return value if dtype != INT or is_widening else self._truncated(value, target)

    def _truncated(self, value: SsaValue, dtype: np.dtype) -> SsaValue:
        """An integer as one of fewer bits, or with no sign."""
        # Only the low halves are computed of what ends in 32 bits.
        pending = [value] if dtype.itemsize <= 4 else []
        while pending:
            each = pending.pop()
            if not each.emitted and each.dtype == INT and 1 < each.price.integer < 4:
                each.price = prices.SELECT
                pending += each.inputs
        facts = {"nonnegative": dtype.kind == "u" or value.nonnegative, "multiple": value.multiple}
        return self.make(dtype.name, INT, prices.FREE, value, narrow=dtype.itemsize <= 4, **facts)

    def operate(self, name: str, dtype: np.dtype, *given: SsaValue) -> SsaValue:
        """One of the typed form's primitives, whose result has this type."""
        dtype, constants = kind_of(dtype), [each.constant for each in given]
        if name in _FUSED:
            *factors, addend = given if name[0] == "a" else (*given[1:], given[0])
            product = self.operate("*", dtype, *factors)
            pair = (product, addend) if name[0] == "a" else (addend, product)
            return self.operate(_FUSED[name], dtype, *pair)
        if name == "**" and constants[-1] == 2:
            return self.operate("*", dtype, given[0], given[0])
        if name in _FOLDS and None not in constants:
            with suppress(ArithmeticError, ValueError, TypeError):
                return self.constant(_FOLDS[name](*constants), dtype)
        if name == "invert" and dtype == BOOL and None not in constants:
            return self.constant(not constants[0], dtype)
        if name in prices.MODIFIERS:
            return self.make(name, dtype, prices.FREE, *given)
        if name in _COMPARISONS:
            return self._compare(name, *given)
        unit = given[0].dtype
        if unit.kind in "ib" and name in prices.INTEGER:
            return self._on_integers(name, *given[:2])
        return self._on_floats(name, FLOAT64 if unit.kind in "ib" else unit, dtype, given)

    def _compare(self, name: str, left: SsaValue, right: SsaValue) -> SsaValue:
        # Behind a test such as `0 <= i`, the compiler knows that i is not negative.
        if name[0] in "<>":
            low, high = (left, right) if name[0] == "<" else (right, left)
            high.nonnegative |= low.constant is not None and low.nonnegative
        return self.make(name, BOOL, prices.FREE, self.operate("compare", BOOL, left, right))

    def _on_integers(self, name: str, left: SsaValue, right: SsaValue | None = None) -> SsaValue:
        if right is None:
            return self.make(name, INT, prices.INTEGER[name], left)
        if left.constant is not None and name in ("+", "*", "&", "min", "max"):
            left, right = right, left
        table, number = prices.INTEGER, right.constant
        if isinstance(number, int):
            if name in ("+", "-"):
                return self._shifted(left, number if name == "+" else -number)
            if name == "*" and number in (0, 1):
                return left if number else right
            table = table | (
                prices.BY_A_CONSTANT if number & number - 1 else prices.BY_A_POWER_OF_TWO
            )
        nonnegative = left.nonnegative and right.nonnegative and name != "-"
        nonnegative |= name in ("&", "max") and (left.nonnegative or right.nonnegative)
        nonnegative |= name == "%" and right.nonnegative
        multiple = 1
        if name in ("+", "-"):
            multiple = math.gcd(left.multiple, right.multiple)
        elif name == "*" or (name == "<<" and number in range(32)):
            multiple = left.multiple * (right.multiple if name == "*" else 1 << number)
        price = table[name]
        if name == "compare" and left.narrow and right.narrow:
            price = prices.SELECT
        return self.make(name, INT, price, left, right, nonnegative=nonnegative, multiple=multiple)

    def _shifted(self, value: SsaValue, by: int) -> SsaValue:
        base, offset = value.base or value, value.offset + by
        if not offset:
            return base
        facts = {
            "nonnegative": base.nonnegative and offset > 0,
            "multiple": math.gcd(base.multiple, offset),
        }
        return self.make(offset, INT, prices.INTEGER["+"], base, base=base, offset=offset, **facts)

    def _on_floats(
        self, name: str, operand_type: np.dtype, dtype: np.dtype, given: tuple[SsaValue, ...]
    ) -> SsaValue:
        unit = "float64" if operand_type in (FLOAT64, np.complex128) else "float32"
        if operand_type.kind == "c":
            operations = prices.COMPLEX.get(name, prices.COMPLEX_FUNCTION)
            return self.make(name, dtype, Price(**{unit: operations}), *given)
        # The compiler fuses a product even if it comes through a variable.
        if name in ("+", "-") and (product := next((v for v in given if v.is_product), None)):
            given = *product.inputs, *(each for each in given if each is not product)
            name = "fma"
        divisor = given[-1].constant
        if name in prices.PLAIN or (name == "/" and divisor and math.frexp(divisor)[0] == 0.5):
            price = Price(**{unit: 1})
        else:
            price = (prices.FLOAT64 if unit == "float64" else prices.FLOAT32)[name]
        return self.make(name, dtype, price, *given, is_product=name == "*")


def kind_of(dtype: np.dtype) -> np.dtype:
    """The type that such numbers are priced as."""
    if dtype.kind in "iub":
        return BOOL if dtype.kind == "b" else INT
    return dtype if dtype.kind in "fc" and dtype.itemsize >= 4 else FLOAT32
