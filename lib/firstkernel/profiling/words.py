"""Formats a report's counts as phrases, which its text and its HTML both use."""

from typing import Literal, NamedTuple

from firstkernel.emulator import ACCESS_VERBS, KernelCosts, LineCosts, Traffic, counted
from firstkernel.limits import SECTOR_BYTES, WARP_SIZE, Dim3

FLOAT_TYPES = ("float16", "float32", "float64")
Emphasis = Literal["plain", "quiet", "marked"]


class CostNote(NamedTuple):
    """One cost of a source line, as it is shown beside that line."""

    text: str
    emphasis: Emphasis = "plain"


def rounded(number: float) -> str:
    """Format a number with two digits, or whole from 10 up: 0.083, 3.9, 8 and 1,250."""
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def describe_launch(grid: Dim3, block: Dim3) -> str:
    """Return a phrase such as "4 x 4 blocks of 256 threads"."""
    return f"{_describe_shape(grid, 'block')} of {_describe_shape(block, 'thread')}"


def _describe_shape(sizes: Dim3, noun: str) -> str:
    used = [size for axis, size in enumerate(sizes) if not axis or max(sizes[axis:]) > 1]
    return " x ".join(f"{size:,}" for size in used) + f" {noun}{'s' * (used != [1])}"


def describe_launches(costs: KernelCosts) -> str:
    shapes, total = list(costs.launches), costs.launches.total()
    if total == 1:
        return describe_launch(*shapes[0])
    if len(shapes) == 1:
        return f"the sum of {total:,} launches, each {describe_launch(*shapes[0])}"
    return f"the sum of {total:,} launches, of {len(shapes):,} shapes"


def line_notes(line: LineCosts, highlighted: list[object]) -> list[CostNote]:
    """List a line's costs. The records in `highlighted` are marked, and so is any float64."""
    notes = []
    for traffic in line.traffic.values():
        usual: Emphasis = "plain" if traffic.space in ("global", "shared") else "quiet"
        emphasis = "marked" if traffic in highlighted else usual
        notes.append(CostNote(_describe_traffic(traffic), emphasis))
    if line.split_branches:
        text = f"splits a warp in {line.split_branches:,} of {counted(line.branches, 'test')}"
        notes.append(CostNote(text, "marked" if line in highlighted else "plain"))
    if line.barriers:
        notes.append(CostNote(counted(line.barriers, "barrier")))
    if line.operations["warp"]:
        notes.append(CostNote(counted(line.operations["warp"], "warp operation")))
    if line.operations["float64"]:
        notes.append(CostNote(counted(line.operations["float64"], "float64 operation"), "marked"))
    others = ("float16", "float32", "integer")
    quiet = [_describe_arithmetic({kind: line.operations[kind] for kind in others})]
    if round(line.active_lanes) < WARP_SIZE:
        quiet.append(f"{rounded(line.active_lanes)} of {WARP_SIZE} lanes active")
    if any(quiet):
        notes.append(CostNote("; ".join(filter(None, quiet)), "quiet"))
    return notes


def _describe_traffic(traffic: Traffic) -> str:
    parts = [counted(traffic.requests, "request")]
    if traffic.space == "global":
        parts += [counted(traffic.cost, "sector"), f"{traffic.sector_utilization:.0%} used"]
    elif traffic.space == "shared":
        parts += [counted(traffic.cost, "wavefront"), _describe_conflicts(traffic.excess_cost)]
    if traffic.kind == "atomic":
        parts.append(counted(traffic.thread_accesses, "atomic"))
        parts.append(f"up to {traffic.max_contention:,} on one element")
    space = "" if traffic.space == "global" else f"{traffic.space} "
    return f"{ACCESS_VERBS[traffic.kind]} {space}{traffic.array}: {', '.join(parts)}"


def _describe_conflicts(number: int) -> str:
    return counted(number, "bank conflict") if number else "no bank conflicts"


def _describe_arithmetic(operations: dict[str, int]) -> str:
    used = {kind: number for kind, number in operations.items() if number}
    listed = ", ".join(f"{number:,} {kind}" for kind, number in used.items())
    return listed and f"{listed} operation{'s' * (sum(used.values()) != 1)}"


def _total(counts: dict[str, int], space: str, unit: str) -> int:
    """Sum one unit, such as "sectors", over a memory space's loads, stores and atomics."""
    return sum(counts[f"{space}_{kind}_{unit}"] for kind in ("load", "store", "atomic"))


def summary_rows(counts: dict[str, int]) -> dict[str, str]:
    """Summarize each kind of cost that the kernel has, under its heading."""
    rows = {}
    if sectors := _total(counts, "global", "sectors"):
        used = _total(counts, "global", "bytes") / (sectors * SECTOR_BYTES)
        rows["Global memory"] = (
            f"{counted(_total(counts, 'global', 'requests'), 'request')}, "
            f"{counted(sectors, 'sector')} of {SECTOR_BYTES} bytes, {used:.0%} used"
        )
    if wavefronts := _total(counts, "shared", "wavefronts"):
        rows["Shared memory"] = (
            f"{counted(_total(counts, 'shared', 'requests'), 'request')}, "
            f"{counted(wavefronts, 'wavefront')}, {_describe_conflicts(counts['bank_conflicts'])}"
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
    if operations := _describe_arithmetic({kind: counts[f"{kind}_operations"] for kind in kinds}):
        rows["Arithmetic"] = operations
        if sectors and (flops := sum(counts[f"{kind}_operations"] for kind in FLOAT_TYPES)):
            intensity = flops / (sectors * SECTOR_BYTES)
            rows["Arithmetic"] += f"; {rounded(intensity)} floating-point operations a byte"
    return rows
