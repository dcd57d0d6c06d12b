"""A report's numbers in words, the same for its text and its page."""

from typing import Literal, NamedTuple

from firstkernel.emulator import VERBS, KernelCosts, LineCosts, Traffic, counted
from firstkernel.limits import SECTOR_BYTES, WARP_SIZE, Dim3

FLOAT_TYPES = ("float16", "float32", "float64")


class Note(NamedTuple):
    """One cost of a line."""

    text: str
    look: Literal["plain", "quiet", "marked"] = "plain"


def rounded(number: float) -> str:
    """Such as 0.083, 3.9, 8 and 1,250."""
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def describe_launch(grid: Dim3, block: Dim3) -> str:
    return f"{_shape(grid, 'block')} of {_shape(block, 'thread')}"


def _shape(sizes: Dim3, noun: str) -> str:
    used = [size for axis, size in enumerate(sizes) if not axis or max(sizes[axis:]) > 1]
    return " x ".join(f"{size:,}" for size in used) + f" {noun}{'s' * (used != [1])}"


def launches(costs: KernelCosts) -> str:
    shapes, total = list(costs.launches), costs.launches.total()
    if total == 1:
        return describe_launch(*shapes[0])
    if len(shapes) == 1:
        return f"the sum of {total:,} launches, each {describe_launch(*shapes[0])}"
    return f"the sum of {total:,} launches, of {len(shapes):,} shapes"


def notes(line: LineCosts, blamed: list[object]) -> list[Note]:
    """What a line costs. What advice has `blamed` is marked, and so is float64."""
    found = [
        Note(traffic(each), "marked" if each in blamed else _look(each))
        for each in line.traffic.values()
    ]
    if line.split_branches:
        text = f"splits a warp in {line.split_branches:,} of {counted(line.branches, 'test')}"
        found.append(Note(text, "marked" if line in blamed else "plain"))
    if line.barriers:
        found.append(Note(counted(line.barriers, "barrier")))
    if line.warp_operations:
        found.append(Note(counted(line.warp_operations, "warp operation")))
    if line.operations["float64"]:
        found.append(Note(counted(line.operations["float64"], "float64 operation"), "marked"))
    others = ("float16", "float32", "integer")
    quiet = [arithmetic({kind: line.operations[kind] for kind in others})]
    if round(line.active_lanes) < WARP_SIZE:
        quiet.append(f"{rounded(line.active_lanes)} of {WARP_SIZE} lanes active")
    if any(quiet):
        found.append(Note("; ".join(filter(None, quiet)), "quiet"))
    return found


def _look(each: Traffic) -> Literal["plain", "quiet"]:
    return "plain" if each.space in ("global", "shared") else "quiet"


def traffic(each: Traffic) -> str:
    parts = [counted(each.requests, "request")]
    if each.space == "global":
        parts += [counted(each.cost, "sector"), f"{each.used_share:.0%} used"]
    elif each.space == "shared":
        parts += [counted(each.cost, "wavefront"), _conflicts(each.cost - each.ideal_cost)]
    if each.kind == "atomic":
        parts += [counted(each.accesses, "atomic"), f"up to {each.longest_queue:,} on one element"]
    space = "" if each.space == "global" else f"{each.space} "
    return f"{VERBS[each.kind]} {space}{each.array}: {', '.join(parts)}"


def _conflicts(number: int) -> str:
    return counted(number, "bank conflict") if number else "no bank conflicts"


def arithmetic(operations: dict[str, int]) -> str:
    used = {kind: number for kind, number in operations.items() if number}
    listed = ", ".join(f"{number:,} {kind}" for kind, number in used.items())
    return listed and f"{listed} operation{'s' * (sum(used.values()) != 1)}"


def total(counts: dict[str, int], space: str, unit: str) -> int:
    return sum(counts[f"{space}_{kind}_{unit}"] for kind in ("load", "store", "atomic"))


def operations_a_byte(counts: dict[str, int]) -> float:
    """Floating-point operations for each byte of the global sectors."""
    moved = total(counts, "global", "sectors") * SECTOR_BYTES
    return sum(counts[f"{kind}_operations"] for kind in FLOAT_TYPES) / moved if moved else 0.0


def totals(counts: dict[str, int]) -> dict[str, str]:
    """A row for each kind of cost that the kernel has."""
    rows = {}
    if sectors := total(counts, "global", "sectors"):
        used = total(counts, "global", "bytes") / (sectors * SECTOR_BYTES)
        rows["Global memory"] = (
            f"{counted(total(counts, 'global', 'requests'), 'request')}, "
            f"{counted(sectors, 'sector')} of {SECTOR_BYTES} bytes, {used:.0%} used"
        )
    if wavefronts := total(counts, "shared", "wavefronts"):
        rows["Shared memory"] = (
            f"{counted(total(counts, 'shared', 'requests'), 'request')}, "
            f"{counted(wavefronts, 'wavefront')}, {_conflicts(counts['bank_conflicts'])}"
        )
    if counts["longest_atomic_queue"]:
        spaces = [space for space in ("global", "shared") if counts[f"{space}_atomics"]]
        listed = "".join(f"{counts[f'{space}_atomics']:,} in {space} memory, " for space in spaces)
        rows["Atomics"] = f"{listed}up to {counts['longest_atomic_queue']:,} on one element"
    if counts["warp_statements"]:
        lanes = counts["thread_statements"] / counts["warp_statements"]
        rows["Warps"] = f"{rounded(lanes)} of {WARP_SIZE} lanes active"
        for name, noun in (("split_branches", "split"), ("barriers", "barrier")):
            rows["Warps"] += f", {counted(counts[name], noun)}" if counts[name] else ""
    kinds = (*FLOAT_TYPES, "integer")
    if done := arithmetic({kind: counts[f"{kind}_operations"] for kind in kinds}):
        rows["Arithmetic"] = done
        if intensity := operations_a_byte(counts):
            rows["Arithmetic"] += f"; {rounded(intensity)} floating-point operations a byte"
    return rows
