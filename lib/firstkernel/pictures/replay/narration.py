"""A step in words."""

from collections.abc import Iterator

import numpy as np

from firstkernel.emulator import DID, DOES, RaceAccess, element, who
from firstkernel.pictures import words
from firstkernel.pictures.activity import Activity
from firstkernel.pictures.naming import block_name, listed, spelled, thread_list
from firstkernel.pictures.replay.scene import Scene

_THREADS_TOLD = 4
_ELEMENTS_TOLD = 8


def heading(scene: Scene) -> str:
    run = scene.run
    after = ", after the bug" * (run.fault_step is not None and scene.number > run.fault_step)
    return f"{block_name(run.trace, run.block)}, step {scene.number:,} of {run.steps - 1:,}{after}"


def notes(scene: Scene) -> Iterator[str]:
    if (step := scene.run.fault_step) is not None and scene.number > step:
        yield f"The bug was at step {step:,}. From there on, a GPU may do otherwise."
    yield from scene.run.trace.notes


def happenings(scene: Scene) -> list[str]:
    """Who ran the line, and what came of it."""
    moment, trace = scene.moment, scene.run.trace
    if not scene.number:
        return ["The start: no line has run yet."]
    where = (
        f" of {moment.site.function}, called on line {moment.caller.line}" if moment.caller else ""
    )
    sentences = [f"{thread_list(trace, moment.threads)} ran line {moment.site.line}{where}."]
    if moment.condition is not None:
        looping = not moment.site.text.startswith(("if", "elif"))
        for threads, loop, test in (
            (moment.threads[moment.condition], "the loop goes round for", "the test is True for"),
            (moment.threads[~moment.condition], "the loop ends for", "the test is False for"),
        ):
            if len(threads):
                sentences.append(f"{loop if looping else test} {thread_list(trace, threads)}.")
    if moment.barrier:
        absent = np.setdiff1d(np.arange(trace.block_size), moment.threads)
        sentences.append(
            f"{thread_list(trace, absent)} did not come to this barrier."
            if len(absent)
            else "none goes on until all have come."
        )
    return [sentence[0].upper() + sentence[1:] for sentence in sentences]


def deed(deed: RaceAccess, verbs: dict[str, str] = DOES) -> str:
    value = (
        "it" if deed.kind == "atomic" else "garbage" if deed.value is None else spelled(deed.value)
    )
    return f"{verbs[deed.kind]} {value}"


def verdict(deeds: list[RaceAccess]) -> str:
    """What the order of a race did, and what another order would do."""
    kinds = [one.kind for one in deeds]
    if kinds == ["read", "read", "write", "write"]:
        return "Both read before either writes, so one write replaces the other: an update is lost."
    if kinds == ["read", "write", "read", "write"]:
        return "Here they take turns. On a GPU both may read first, and then an update is lost."
    if kinds.count("write") == 2:
        return "The last write wins, and on a GPU either thread may be last."
    if "atomic" in kinds:
        return "An atomic takes turns only with other atomics. On a GPU either may come first."
    writer = next(one for one in deeds if one.kind == "write")
    if next(one for one in deeds if one.thread != writer.thread) > writer:
        return "Here the write comes first. On a GPU the read may, and then it gets the old value."
    return "Here the read comes first. On a GPU the write may, and then the old value is gone."


def describe(scene: Scene) -> Iterator[str]:
    trace, moment = scene.run.trace, scene.moment
    yield f"{words.launch(trace)}: {heading(scene)}."
    if scene.fault:
        yield words.fault(Activity(trace))
    yield f"Line {moment.site.line}: {moment.site.text}"
    yield " ".join(happenings(scene))
    if scene.fault and (race := scene.run.race):
        story = "; ".join(
            f"{who(trace, one.thread)} {deed(one)} on line {one.line}" for one in race
        )
        yield f"In this run, on {element(scene.fault.name, scene.fault.index)}: {story}."
        yield verdict(race)
    if scene.arguments:
        yield f"In every thread: {', '.join(assignments(scene.arguments))}."
    yield from filter(None, (_thread(scene, one) for one in sorted(scene.threads[:_THREADS_TOLD])))
    yield from (_array(scene, info.name) for info in scene.shown_arrays)
    yield from notes(scene)


def assignments(values: dict[str, object]) -> list[str]:
    return [f"{name} = {spelled(value)}" for name, value in values.items()]


def _thread(scene: Scene, thread: int) -> str:
    values = {name: each[thread] for name, each in scene.moment.variables.items()}
    own = {
        name: value
        for name, value in values.items()
        if name in scene.variables and value is not None
    }
    parts = [f"has {', '.join(assignments(own))}"] * bool(own)
    for access in scene.moment.accesses[:_ELEMENTS_TOLD]:
        for row in np.flatnonzero(access.threads == thread):
            value = "" if access.kind == "atomic" else f" = {spelled(access.python_values()[row])}"
            value = ", out of bounds" if access.stray[row] else value
            parts.append(f"{DID[access.kind]} {element(access.array, access.index[row])}{value}")
    return f"T{thread_list(scene.run.trace, [thread])[1:]} {'; '.join(parts)}." if parts else ""


def _array(scene: Scene, name: str) -> str:
    info, values = scene.arrays[name], scene.memory[name]
    owner: str = info.space
    if info.space == "local":
        values, owner = (
            values[scene.threads[0], ...],
            f"local to {thread_list(scene.run.trace, scene.threads[:1])}",
        )
    if values.size <= 2 * _ELEMENTS_TOLD:
        return f"{name} ({owner}): {', '.join(map(spelled, values.ravel().tolist())) or 'empty'}."
    inside = (
        one
        for one in scene.telling_indices(name)
        if all(0 <= i < n for i, n in zip(one, info.shape, strict=True))
    )
    told = sorted(list(dict.fromkeys(inside))[:_THREADS_TOLD]) or [(0,) * values.ndim]
    cells = [f"{element(name, index)} = {spelled(values[index])}" for index in told]
    unwritten = np.ma.count_masked(values)
    return f"{name} ({owner}): {listed(cells)}{f'; {unwritten:,} unwritten' * bool(unwritten)}."
