"""A kernel and its device functions, typed for one set of argument types."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from firstkernel.emulator.language import kinds, statements
from firstkernel.emulator.language.attributes import known
from firstkernel.emulator.language.jitted import Jitted, parts_of
from firstkernel.emulator.language.kinds import ArrayType, Conflict, Expr, Type, describe
from firstkernel.emulator.language.scope import Binding, Scope
from firstkernel.emulator.language.signatures import DeclaredArray, Signature
from firstkernel.emulator.language.source import MISSING, Source
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.flow import Step
from firstkernel.emulator.runtime.lanes import Group, merge
from firstkernel.emulator.runtime.undefined import shuffled_from_nowhere
from firstkernel.emulator.site import Site
from firstkernel.emulator.trace import ArrayInfo
from firstkernel.limits import check_shared_bytes

MAX_LOCAL_BYTES = 512 * 1024


@dataclass
class Function:
    scope: Scope
    body: Step
    result: Type

    def call(self, group: Group, arguments: Sequence[Value], site: Site | None = None) -> Value:
        """Run it for these lanes. With a site, the caller there needs a value from each."""
        batch, names = group.batch, self.scope.source.signature.parameters
        outer, batch.undefined = batch.undefined, None
        self.body(Group(batch, group.lanes, dict(zip(names, arguments, strict=True))))
        batch.undefined = outer
        returned = batch.parked.pop(self.scope, [])
        undefined = batch.parked.pop((self.scope, "undefined"), [])
        if self.result == kinds.NONE or site is None:
            return kinds.NOTHING
        if undefined:
            shuffled_from_nowhere(group, np.isin(group.lanes, np.concatenate(undefined)), site)
        if len(returned) == 1 and returned[0][0].size == group.size:
            return returned[0][1]
        places = [group.positions_of(part) for part, _ in returned]
        missing = np.ones(group.size, bool)
        for positions in places:
            missing[positions] = False
        batch.launch.findings.unassigned(group, missing, site, "function")
        if returned:
            return merge([value for _, value in returned], places, group.size)
        return kinds.filler(self.result)


@dataclass
class FrozenName:
    """A global, closure variable or module attribute, with the value that was compiled in."""

    source: Source
    name: str
    owner: Any
    attribute: str
    value: Any

    def present_value(self) -> Any:
        if self.owner is None:
            return self.source.outer(self.name)
        return getattr(self.owner, self.attribute, MISSING)

    def has_changed(self) -> bool:
        return not _equal(self.present_value(), self.value)


class Program:
    def __init__(self, kernel: Jitted, types: Sequence[Type], afresh: bool = False) -> None:
        """`afresh`: ignore the globals that device functions froze for earlier kernels."""
        #: The arguments that the kernel may write.
        self.written: set[str] = set()
        #: An atomic exchange in a loop, which may be a lock.
        self.lock: Site | None = None
        #: A `cuda.syncthreads` without its parentheses, which does nothing.
        self.uncalled_barrier: Site | None = None
        self.shuffles = False
        self.frozen: dict[Hashable, FrozenName] = {}
        self._afresh = afresh
        self._arrays: dict[Hashable, tuple[ArrayInfo, int]] = {}
        self._array_names: dict[Hashable, str] = dict(enumerate(kernel.source.signature.parameters))
        self._functions: dict[tuple, Function | None] = {}
        self._callees: dict[Any, Jitted] = {}
        self._parents: dict[ast.AST, ast.AST] = {}
        self._to_remember: list[tuple[Jitted, Hashable, dict[str, Any]]] = []
        self.entry = self._type_function(kernel, [Binding(kind) for kind in types], None)
        for exit_ in self.entry.scope.returns:
            if exit_.type != kinds.NONE:
                raise self.entry.scope.refusal(
                    exit_.node,
                    "a kernel can't return a value",
                    "pass an output array, and store the result in it: out[i] = ...",
                )
        self.shared_bytes, self.local_bytes = self._bytes_in("shared"), self._bytes_in("local")
        check_shared_bytes(self.shared_bytes)
        dynamic = [array.dtype.itemsize for array, nbytes in self._arrays.values() if not nbytes]
        self.smallest_dynamic_item = min(dynamic, default=1)
        for jitted, key, frozen in self._to_remember:
            jitted.frozen[key] = frozen

    def freeze(self, scope: Scope, name: str, owner: Any = None, attribute: str = "") -> Any:
        """The value of an outer name, or MISSING, as it was when this function first compiled."""
        entry = FrozenName(scope.source, name, owner, attribute, None)
        if name not in scope.frozen:
            value = entry.present_value()
            scope.frozen[name] = value.copy() if isinstance(value, np.ndarray) else value
        entry.value = scope.frozen[name]
        self.frozen[scope.source, name] = entry
        return entry.value

    def declare(
        self, scope: Scope, node: ast.AST, key: Hashable, array: ArrayInfo, size: int
    ) -> None:
        self._arrays[key] = array, size
        if self._bytes_in("local") > MAX_LOCAL_BYTES:
            cause = f"a thread's local arrays are over the limit of {MAX_LOCAL_BYTES:,} bytes"
            raise scope.refusal(node, cause, "keep large data in a device array.")

    def name_declared(self, node: ast.AST) -> str:
        """A name for a shared or local array that no other array of the launch has."""
        if node not in self._array_names:
            name = self.assigned_name(node) or "array"
            while name in self._array_names.values():
                name += "'"
            self._array_names[node] = name
        return self._array_names[node]

    def assigned_name(self, node: ast.AST) -> str | None:
        """The x of `x = node`."""
        match self._parents.get(node):
            case ast.Assign([ast.Name(name)]):
                return name
        return None

    def parent_of(self, node: ast.AST) -> ast.AST:
        return self._parents[node]

    def is_used(self, node: ast.AST) -> bool:
        return not isinstance(self._parents.get(node), ast.Expr)

    def call(
        self,
        scope: Scope,
        node: ast.Call,
        callee: Any,
        given: list[Expr],
        keywords: dict[str, Expr],
    ) -> Expr:
        if callee not in self._callees:
            ours = isinstance(callee, Jitted)
            self._callees[callee] = callee if ours else Jitted(*parts_of(callee))
        jitted = self._callees[callee]
        arguments = self._bind(scope, node, jitted.source, given, keywords)
        result = None
        if jitted.explicit:
            result, arguments = self._fit(scope, node, jitted.explicit, arguments)
        bindings = tuple(Binding(each.type, _literal(each.constant)) for each in arguments)
        if any(key[0] is jitted and made is None for key, made in self._functions.items()):
            raise scope.unsupported(node, "recursion", "write it as a loop.")
        key = jitted, bindings
        if key not in self._functions:
            self._functions[key] = None
            self._functions[key] = self._type_function(jitted, bindings, result)
        function, evaluate = self._functions[key], kinds.pack(arguments).run
        assert function is not None
        site = scope.site(node, f"{jitted.source.name}()") if self.is_used(node) else None
        return Expr(function.result, lambda group: function.call(group, evaluate(group), site))

    def _bind(
        self, scope: Scope, node: ast.Call, source: Source, given: list[Expr], keywords: dict
    ) -> list[Expr]:
        if source.tree.args.vararg or source.tree.args.kwarg:
            raise scope.unsupported(node, f"*args in {source.name}", "name each parameter.")
        try:
            bound = source.signature.bind(*given, **keywords).arguments
        except TypeError as error:
            fix = f"call it as {source.name}{source.signature}."
            raise scope.refusal(node, f"the call of {source.name} is wrong: {error}", fix) from None
        return [
            bound[name] if name in bound else known(scope, node, parameter.default)
            for name, parameter in source.signature.parameters.items()
        ]

    def _fit(
        self, scope: Scope, node: ast.Call, signatures: list[Signature], given: list[Expr]
    ) -> tuple[Type, list[Expr]]:
        types = [each.type for each in given]
        if not (fitting := best_signature(signatures, types)):
            cause = f"no signature of {ast.unparse(node.func)} takes "
            cause += " and ".join(map(describe, types))
            raise scope.refusal(node, cause, "pass the declared types, or drop the signature.")
        signature, targets = fitting
        converted = [kinds.convert(*pair) for pair in zip(given, targets, strict=True)]
        return signature.result, converted

    def _type_function(self, jitted: Jitted, bindings: Sequence[Binding], result: Type) -> Function:
        source = jitted.source
        key = tuple(_without_origins(binding.type) for binding in bindings)
        scope = Scope(self, source, {} if self._afresh else dict(jitted.frozen.get(key, {})))
        if not self._afresh:
            self._to_remember.append((jitted, key, scope.frozen))
        for parent in ast.walk(source.tree):
            self._parents |= dict.fromkeys(ast.iter_child_nodes(parent), parent)
        scope.bindings = dict(zip(source.signature.parameters, bindings, strict=True))
        body = statements.block(scope, source.tree.body)
        returns = [exit_ for exit_ in scope.returns if exit_.type != kinds.NONE]
        if result is None or isinstance(result, DeclaredArray):
            result = reduce(kinds.unify, [exit_.type for exit_ in returns] or [kinds.NONE])
        for exit_ in returns:
            returned = getattr(getattr(exit_.node, "value", None), "id", None)
            made_here = returned not in source.signature.parameters
            if isinstance(exit_.type, ArrayType) and made_here and not jitted.options.get("inline"):
                cause = "a function can return an array only if that is one of its arguments"
                raise scope.refusal(exit_.node, cause, "let the caller pass in an array to fill.")
            if isinstance(result, Conflict) or not kinds.can_convert(exit_.type, result):
                cause = (
                    f"it returns {describe(exit_.type)} here, and must return one type throughout"
                )
                raise scope.refusal(exit_.node, cause, "make every return and the signature agree.")
            exit_.convert = kinds.converter(exit_.type, result)
        return Function(scope, body, result)

    def _bytes_in(self, space: str) -> int:
        return sum(nbytes for array, nbytes in self._arrays.values() if array.space == space)


def best_signature(
    signatures: Sequence[Signature], types: Sequence[Type]
) -> tuple[Signature, list[Type]] | None:
    """The signature that needs the gentlest conversions, with the types that it converts to."""
    fitting = []
    for signature in signatures:
        if len(signature.parameters) != len(types):
            continue
        targets = [
            ArrayType(wanted.scalar, wanted.ndim, getattr(given, "origins", frozenset()))
            if isinstance(wanted, DeclaredArray)
            else wanted
            for wanted, given in zip(signature.parameters, types, strict=True)
        ]
        if all(map(kinds.can_convert, types, targets)):
            pairs = list(zip(types, targets, strict=True))
            lossy = sum(kinds.unify(*pair) != pair[1] for pair in pairs)
            fitting.append(((lossy, sum(a != b for a, b in pairs)), signature, targets))
    return min(fitting, key=lambda entry: entry[0])[1:] if fitting else None


def _literal(constant: Any) -> Any:
    """Numba specializes a device function for an integer constant, and for no other."""
    return constant if type(constant) is int else None


def _without_origins(kind: Type) -> Type:
    return replace(kind, origins=frozenset()) if isinstance(kind, ArrayType) else kind


def _equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    numbers = int | float | complex | np.generic | np.ndarray
    if isinstance(first, numbers) and isinstance(second, numbers):
        return np.array_equal(first, second, equal_nan=True)
    return isinstance(first, str) and first == second
