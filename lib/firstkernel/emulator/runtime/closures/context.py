"""What compiling a node needs to know of its surroundings, and the dispatch on its class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, Literal

from firstkernel.emulator import form
from firstkernel.emulator.numbers.arithmetic import Value
from firstkernel.emulator.runtime.batch import Group
from firstkernel.emulator.runtime.undefined import deferring
from firstkernel.emulator.site import Site

Evaluator = Callable[[Group], Value]
#: Runs a statement, and returns the lanes that go on to the next.
Executor = Callable[[Group], Group | None]


@dataclass(frozen=True)
class NodeContext:
    function: form.Function
    reports_arithmetic: bool
    #: The kernel's functions that have been compiled so far.
    compiled: dict[form.Function, Any]
    #: See `dependence.speculative_loads`.
    speculative_loads: set[form.Node]
    loop: form.Loop | None = None
    #: What becomes of the expression's value. If it is only "assigned", through arithmetic, to a
    #: variable, a parameter or a result, then it may be undefined with no harm so far.
    fate: Literal["used", "assigned", "discarded"] = "used"

    def used(self, node: form.Expr) -> Evaluator:
        """Compile an expression with this `fate`. The next two do the same for theirs."""
        return compile_expression(node, replace(self, fate="used"))

    def assigned(self, node: form.Expr) -> Evaluator:
        return compile_expression(node, replace(self, fate="assigned"))

    def discarded(self, node: form.Expr) -> Evaluator:
        return compile_expression(node, replace(self, fate="discarded"))

    def operand(self, node: form.Expr) -> Evaluator:
        """Compile a part that flows into the present expression's value and nowhere else."""
        context = self if self.fate == "assigned" else replace(self, fate="used")
        # Calling the handler directly saves a frame at each level of a long expression.
        return compile_expression.dispatch(type(node))(node, context)

    def site(self, site: Site) -> Site:
        """A site of its own for an expression that may give an undefined value."""
        return deferring(site) if self.fate == "assigned" else replace(site)

    def reported(
        self, run: Evaluator, site: Site | None, name: str, *types: form.Type
    ) -> Evaluator:
        """Tell the observers of each run of an operation, if they want arithmetic.

        `types` are the result's, then the operands'.
        """
        if not self.reports_arithmetic or site is None:
            return run
        result, operands = types[0], types[1:]

        def report_and_run(group: Group) -> Value:
            for observer in group.batch.launch.observers:
                observer.arithmetic(group, site, name, result, operands)
            return run(group)

        return report_and_run


@singledispatch
def compile_expression(node: form.Expr, context: NodeContext) -> Evaluator:
    raise NotImplementedError(f"the runtime has no handler for {type(node).__name__}")


@singledispatch
def compile_statement(node: form.Statement, context: NodeContext) -> Executor:
    raise NotImplementedError(f"the runtime has no handler for {type(node).__name__}")
