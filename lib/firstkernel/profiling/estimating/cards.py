"""A card's constants for the performance model, and the JSON files that store them.

The names of `Card`'s fields are the keys of the file format, so they must not change.
"""

import json
import math
from dataclasses import MISSING, asdict, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from firstkernel.notebook.writing import write_atomically

_FORMAT, _VERSION = "firstkernel card", 1
#: The folder of the shipped cards' files.
MEASURED = Path(__file__).with_name("measured")
SHIPPED = ("H200", "H100")
#: The effective capacity of the L2 cache, which duplicates data that all multiprocessors use.
L2_USABLE_FRACTION = 0.55


@dataclass(frozen=True)
class DeviceAttributes:
    """The constants that the driver reports."""

    name: str
    multiprocessors: int
    l2_bytes: int
    #: The limits of one multiprocessor. Its L1 cache gets what is unused of `shared_bytes`.
    resident_threads: int
    resident_blocks: int
    shared_bytes: int


@dataclass(frozen=True)
class Card(DeviceAttributes):
    """Adds the constants that `calibration` measures. All but the bandwidth are in seconds."""

    #: The overhead of an empty launch, and that of each block.
    launch: float
    block_start: float
    #: In bytes per second.
    memory_bandwidth: float
    #: Reciprocal throughputs of the whole card: the time that one more such access adds.
    scattered_read: float
    scattered_write: float
    l2_sector_read: float
    l2_line_read: float
    l2_sector_write: float
    l2_line_write: float
    scattered_atomic: float
    #: The time of each atomic, when all are serialized on one address.
    integer_atomic: float
    float_atomic: float
    #: Reciprocal throughputs of one multiprocessor: for a shared-memory wavefront, which takes one
    #: cycle, and for a warp's instruction of each kind. `special` is the special function unit's.
    cycle: float
    float32: float
    float64: float
    special: float
    #: Load-to-use latencies.
    l1_latency: float
    l2_latency: float
    memory_latency: float
    #: Like those of the L2 cache, for mapped host memory. A card's file may lack them all.
    host_sector_read: float = math.nan
    host_line_read: float = math.nan
    host_sector_write: float = math.nan
    host_line_write: float = math.nan
    host_latency: float = math.nan


def find(card: str | PathLike) -> Card:
    """Load a shipped card by its name, or any card from its file."""
    if not isinstance(card, str | PathLike):
        raise TypeError(f'card is {card!r}.\nFix: give a name, such as card="H200", or a file.')
    if (name := str(card).strip().upper()) in SHIPPED:
        return _read(MEASURED / f"{name}.json")
    if not (path := Path(card).expanduser()).is_file():
        raise ValueError(
            f"there is no card named {str(card)!r}, and no such file.\nFix: choose "
            f"{' or '.join(SHIPPED)}, or give the file that `firstkernel calibrate` wrote."
        )
    return _read(path)


def write(path: Path, card: Card, machine: dict[str, Any]) -> None:
    """Save a card, with a description of the machine that it was measured on."""
    stored = {"format": _FORMAT, "version": _VERSION, "machine": machine, "constants": asdict(card)}
    write_atomically(path, json.dumps(stored, indent=1).encode() + b"\n")


def _read(path: Path) -> Card:
    """Load a card's file, and raise a ValueError if it is not valid."""

    def invalid(cause: str) -> ValueError:
        return ValueError(f"{path} {cause}.\nFix: write it anew with `firstkernel calibrate`.")

    try:
        stored = json.loads(path.read_bytes())
    except ValueError:
        raise invalid("is not a card's file, which is JSON") from None
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise invalid("is not a card's file")
    if stored.get("version") != _VERSION or not isinstance(stored.get("constants"), dict):
        raise invalid("is of a version that this firstkernel can't read")
    constants = {}
    for field in fields(Card):
        if field.name not in stored["constants"] and field.default is not MISSING:
            continue
        value = constants[field.name] = stored["constants"].get(field.name)
        right_type = type(value) is field.type or (field.type is float and type(value) is int)
        if not right_type or (field.type is not str and not 0 < value < math.inf):
            raise invalid(f"has {value!r} for {field.name}")
    return Card(**constants)
