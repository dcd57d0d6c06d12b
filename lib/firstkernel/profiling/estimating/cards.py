"""The constants of a card, and the files that hold them."""

import json
import math
from dataclasses import asdict, dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from firstkernel.notebook.writing import write_atomically

FORMAT, VERSION = "firstkernel card", 1
MEASURED = Path(__file__).with_name("measured")
SHIPPED = ("H200", "H100")
#: Of the L2 cache, what holds data that every multiprocessor may want. It keeps some twice.
L2_SHARE = 0.55


@dataclass(frozen=True)
class DeviceAttributes:
    """What the driver says."""

    name: str
    multiprocessors: int
    l2_bytes: int
    #: What one multiprocessor has room for. Its L1 cache is what shared memory leaves.
    resident_threads: int
    resident_blocks: int
    shared_bytes: int


@dataclass(frozen=True)
class Card(DeviceAttributes):
    """What `calibration` measures. All but the bandwidth are seconds."""

    #: An empty launch, and each of its blocks.
    launch: float
    block_start: float
    #: In bytes a second.
    memory_bandwidth: float
    #: For the whole card, one more of these.
    scattered_read: float
    scattered_write: float
    l2_sector_read: float
    l2_line_read: float
    l2_sector_write: float
    l2_line_write: float
    scattered_atomic: float
    #: One turn at an address.
    integer_atomic: float
    float_atomic: float
    #: For one multiprocessor: a wavefront of shared memory, and a warp's instruction of each kind.
    cycle: float
    float32: float
    float64: float
    special: float
    #: From a load to its value.
    l1_latency: float
    l2_latency: float
    memory_latency: float


def find(card: str | PathLike) -> Card:
    """A shipped card by its name, or the card of a file."""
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
    stored = {"format": FORMAT, "version": VERSION, "machine": machine, "constants": asdict(card)}
    write_atomically(path, json.dumps(stored, indent=1).encode() + b"\n")


def _read(path: Path) -> Card:
    def refusal(cause: str) -> ValueError:
        return ValueError(f"{path} {cause}.\nFix: write it anew with `firstkernel calibrate`.")

    try:
        stored = json.loads(path.read_bytes())
    except ValueError:
        raise refusal("is not a card's file, which is JSON") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise refusal("is not a card's file")
    if stored.get("version") != VERSION or not isinstance(stored.get("constants"), dict):
        raise refusal("is of a version that this firstkernel can't read")
    constants = {field.name: stored["constants"].get(field.name) for field in fields(Card)}
    for field in fields(Card):
        value = constants[field.name]
        fits = type(value) is field.type or (field.type is float and type(value) is int)
        if not fits or (field.type is not str and not 0 < value < math.inf):
            raise refusal(f"has {value!r} for {field.name}")
    return Card(**constants)
