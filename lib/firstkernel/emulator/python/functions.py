"""Types the call of a device function, and that function once for each set of argument types."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

from firstkernel.emulator import form
from firstkernel.emulator.form import ArrayType, Expr, ReferenceType, Type
from firstkernel.emulator.python import inner
from firstkernel.emulator.python.builders import convert
from firstkernel.emulator.python.host_objects import host_object
from firstkernel.emulator.python.jitted import Jitted, unpack_jitted
from firstkernel.emulator.python.program import Program
from firstkernel.emulator.python.scope import Binding, Bindings, Scope
from firstkernel.emulator.python.signatures import DeclaredArray, DeclaredSignature, best_signature
from firstkernel.emulator.python.source import Source
from firstkernel.emulator.python.types import NONE, Conflict, can_convert, describe, unify


def call(
    scope: Scope, node: Any, callee: Any, given: list[Expr], keywords: dict[str, Expr]
) -> Expr:
    jitted, functions = _jitted(scope, node, callee), scope.program.functions
    if keywords and isinstance(jitted.source, inner.InnerSource):
        fix = "give them by position: numba-cuda ignores such a keyword, or fails on it."
        raise scope.unsupported(node, "keywords in the call of an inner function", fix)
    arguments = _bind(scope, node, jitted.source, given, keywords)
    result = None
    if jitted.explicit:
        result, arguments = _fit_signature(scope, node, jitted.explicit, arguments)
    named = zip(jitted.source.signature.parameters, arguments, strict=True)
    bindings = {name: Binding(each.type, _literal(each.constant)) for name, each in named}
    # An inner function gets the variables that it captures as further arguments.
    for name, binding in inner.inherited(scope, node, jitted.source).items():
        bindings[name] = binding
        arguments.append(form.Variable(binding.type, name))
    if any(key[0] is jitted and typed is None for key, typed in functions.items()):
        raise scope.unsupported(node, "recursion", "write it as a loop.")
    key = jitted, *bindings.items()
    if (function := functions.setdefault(key, None)) is None:
        function = functions[key] = type_function(scope.program, jitted, bindings, result)
    site = scope.site(node, f"{jitted.source.name}()")
    return form.Call(function.result, function, tuple(arguments), site)


def expand(
    scope: Scope, node: ast.AST, function: Callable, given: list[Expr], filled: str = ""
) -> Expr:
    """Call a function of the prelude. `filled` is the array that it writes."""
    callees = scope.program.callees
    if (key := (scope, node, function)) not in callees:
        callees[key] = inner.expansion(scope, node, function, filled)
    return call(scope, node, callees[key], given, {})


def type_function(
    program: Program, jitted: Jitted, bindings: Bindings, result: Type
) -> form.Function:
    """`result` is the type that a signature declares, or None."""
    source = jitted.source
    key = tuple(_without_origins(binding.type) for binding in bindings.values())
    frozen = {} if program.ignores_frozen else dict(jitted.frozen.get(key, {}))
    if not program.ignores_frozen:
        program.newly_frozen.append((jitted, key, frozen))
    program.note_parents(source)
    scope = Scope(program, source, frozen, jitted.options)
    scope.bindings = dict(bindings)
    body = program.type_body(scope, source.tree.body)
    returns = [(node, exit_) for node, exit_ in scope.returns if exit_.value.type != NONE]
    if result is None or isinstance(result, DeclaredArray):
        result = reduce(unify, [exit_.value.type for _, exit_ in returns] or [NONE])
    for node, exit_ in returns:
        returned = exit_.value.type
        made_here = getattr(node.value, "id", None) not in source.signature.parameters
        if isinstance(returned, ArrayType) and made_here and not jitted.options.get("inline"):
            cause = "a function can return an array only if that is one of its arguments"
            raise scope.refusal(node, cause, "let the caller pass in an array to fill.")
        if isinstance(result, Conflict) or not can_convert(returned, result):
            cause = f"it returns {describe(returned)} here, and must return one type throughout"
            raise scope.refusal(node, cause, "make every return and the signature agree.")
        exit_.value = convert(exit_.value, result)
    parameters = {name: binding.type for name, binding in bindings.items()}
    return form.Function(source.site(source.tree), parameters, body, result)


def _jitted(scope: Scope, node: ast.Call, callee: Any) -> Jitted:
    if isinstance(callee, Jitted):
        return callee
    callees = scope.program.callees
    if callee not in callees:
        options: dict[str, Any] = {"debug": getattr(callee, "targetoptions", {}).get("debug")}
        callees[callee] = Jitted(*unpack_jitted(callee), **options)
    if callees[callee].declared and type(callee).__name__ == "CPUDispatcher":
        cause = f"{ast.unparse(node.func)} has a signature, so it is compiled only for the CPU"
        fix = "leave its signature out, or mark it with @cuda.jit(device=True)."
        raise scope.refusal(node, cause, fix)
    return callees[callee]


def _bind(
    scope: Scope, node: ast.Call, source: Source, given: list[Expr], keywords: dict[str, Expr]
) -> list[Expr]:
    """An argument for each parameter, in order."""
    if source.tree.args.vararg or source.tree.args.kwarg:
        raise scope.unsupported(node, f"*args in {source.name}", "name each parameter.")
    try:
        bound = source.signature.bind(*given, **keywords)
    except TypeError as error:
        fix = f"call it as {source.name}{source.signature}."
        raise scope.refusal(node, f"the call of {source.name} is wrong: {error}", fix) from None
    bound.apply_defaults()  # an inner function's are typed already
    values = bound.arguments.values()
    return [each if isinstance(each, Expr) else host_object(scope, node, each) for each in values]


def _fit_signature(
    scope: Scope, node: ast.Call, signatures: list[DeclaredSignature], given: list[Expr]
) -> tuple[Type, list[Expr]]:
    types = [each.type for each in given]
    if not (fitting := best_signature(signatures, types)):
        cause = f"no signature of {ast.unparse(node.func)} takes "
        cause += " and ".join(map(describe, types))
        raise scope.refusal(node, cause, "pass the declared types, or drop the signature.")
    signature, targets = fitting
    return signature.result, list(map(convert, given, targets))


def _literal(constant: Any) -> Any:
    """Numba specializes a device function for integer constants, and for no others."""
    if isinstance(constant, tuple) and all(type(item) is int for item in constant):
        return constant
    return constant if type(constant) is int else None


def _without_origins(type_: Type) -> Type:
    if isinstance(type_, ReferenceType):
        return type_.array.scalar
    return replace(type_, origins=frozenset()) if isinstance(type_, ArrayType) else type_
