"""What truncating one loop would change, and what its later iterations may do differently."""

from firstkernel.emulator import form
from firstkernel.emulator.form import variables_assigned
from firstkernel.emulator.sampling.influence import Influence, Stored, Version, has_loop, written_in


class LoopFacts:
    def __init__(self, loop: form.Loop, influence: Influence) -> None:
        function, inside = influence.functions[loop], set(form.with_callees(loop.body))
        self.written = written_in(loop.body)
        #: The statement that steps each induction variable.
        self.increments = form.induction_variables(loop)
        at_head = {Version(function, name, loop) for name in variables_assigned(loop)}
        counters = {Version(function, name, loop) for name in self.increments}
        if isinstance(loop, form.For):
            counters |= {Version(function, loop.counter, each) for each in (loop, loop.range)}
        # The loop-carried state is what goes wrong if iterations are left out.
        state = set(map(Stored, self.written)) | (at_head - counters)
        varying = state | counters

        # The loop's own exits are left to its `forecast`.
        control = [
            each for each in influence.decisions if each.kind != "index" and each.loop is not loop
        ]
        changing = [each for each in control if each.node in inside and each.sources & varying]
        #: Whether its iterations may differ in their work.
        self.is_uneven = bool(changing)
        tests = [each for each in influence.decisions if isinstance(each.node, form.If)]
        #: The tests by which only some iterations enter an inner loop.
        self.guards = [
            each
            for each in tests
            if each.node in inside and each.sources & varying and has_loop(each.node)
        ]
        #: The decisions that depend on its state, except those that are made once and hold no loop.
        self.decided = [
            each
            for each in control
            if each.kind != "select"
            and each.sources & state
            and (each.node in influence.repeated or has_loop(each.node))
        ]
        lengths = [each for each in self.decided if each.kind == "trip count"]
        self.decides_inner_length = any(each.node in inside for each in lengths)
        #: The loops outside it whose trip counts its state decides.
        self.dependent_loops = [each.loop for each in lengths if each.node not in inside]
