"""Timings kept in a file. docs/reference.md describes the format."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.migrations import is_current, migrated
from tilescope.kernels.gpu.timing import Timing, TimingStatus
from tilescope.kernels.model.devices import Device
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import parse_shape
from tilescope.kernels.system.files import read_limited, write_atomically

FORMAT, VERSION = "tilescope-recording", 1
MAX_BYTES = 5_000_000
DATA = Path(__file__).parent / "data"
SHIPPED = DATA / "h100.json"


@dataclass(frozen=True)
class Row:
    choice: Choice
    code_hash: str
    timing: Timing
    counters: dict[str, float] = field(default_factory=dict)


@dataclass(eq=False)
class Recording:
    device: Device
    date: str
    software: dict[str, str] = field(default_factory=dict)
    rows: dict[Any, Row] = field(default_factory=dict)

    def add(self, row: Row) -> None:
        self.rows[_key(row.choice)] = row

    def status(
        self, choice: Choice, is_current: Callable[[str, Choice], bool] = is_current
    ) -> TimingStatus:
        """Only this very choice: nothing is interpolated."""
        row = self.rows.get(_key(choice))
        if not row:
            return TimingStatus(state="missing", note="not recorded")
        # The first recordings counted the linker's reserve of 1 KB as the kernel's shared memory.
        own = row.timing.shared_bytes if choice.problem() else choice.shared_bytes
        return TimingStatus(
            replace(row.timing, shared_bytes=own),
            counters=row.counters,
            is_stale=lambda: not is_current(row.code_hash, choice),
        )

    def save(self, path: Path) -> None:
        head = {"format": FORMAT, "version": VERSION, "date": self.date, "software": self.software}
        device = {name: value for name, value in asdict(self.device).items() if value is not None}
        rows = ",\n".join(json.dumps(_plain(row)) for row in self.rows.values())  # one to a line
        write_atomically(
            path, f'{json.dumps({**head, "device": device})[:-1]}, "rows": [\n{rows}\n]}}\n'
        )


def _key(choice: Choice) -> Any:
    return choice.kernel, frozenset(choice.items), choice.shape


def _plain(row: Row) -> dict[str, Any]:
    choice = row.choice
    what = {"kernel": choice.kernel, "settings": choice.settings, "shape": str(choice.shape)}
    counters = {"counters": row.counters} if row.counters else {}
    return {**what, "code_hash": row.code_hash, **asdict(row.timing), **counters}


def load(path: Path) -> Recording:
    try:
        data = json.loads(read_limited(path, MAX_BYTES), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Refusal(f"{path} is not a Tilescope recording; `tilescope record` writes one.")
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise Refusal(
            f"{path} is a recording of version {version}, and this Tilescope "
            f"reads version {VERSION}. Upgrade Tilescope to open it."
        )
    _validate(data, path)
    return _parsed(data, path)


def _validate(data: dict[str, Any], path: Path) -> None:
    import jsonschema  # slow to import, and the shipped recording does without it

    schema = json.loads((DATA / "recording.schema.json").read_bytes())
    if error_found := next(jsonschema.Draft202012Validator(schema).iter_errors(data), None):
        if (error_found.json_path, error_found.validator) == ("$.rows", "maxItems"):
            rows, most = len(data["rows"]), error_found.validator_value
            raise Refusal(f"{path} has {rows:,} rows, and a recording holds at most {most:,}.")
        raise Refusal(
            f"{path} is damaged at {error_found.json_path}: {error_found.message[-160:]}."
        )


def _parsed(data: dict[str, Any], path: Path) -> Recording:
    device = _known(Device, data["device"])
    if "capability" in device:
        device["capability"] = tuple(device["capability"])
    recording = Recording(Device(**device), data["date"], data.get("software", {}))
    for number, row in enumerate(data["rows"]):
        try:
            choice = Choice(
                row["kernel"], tuple(row["settings"].items()), parse_shape(row["shape"])
            )
        except Refusal as refusal:
            raise Refusal(f"{path} is damaged at $.rows[{number}].shape: {refusal}") from None
        recording.add(
            Row(
                migrated(choice),
                row["code_hash"],
                Timing(**_known(Timing, row)),
                row.get("counters", {}),
            )
        )
    return recording


def _known(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {f.name: values[f.name] for f in fields(kind) if f.name in values}


@cache
def shipped() -> Recording:
    """The tests validate it, so that a command need not."""
    return _parsed(json.loads(SHIPPED.read_bytes()), SHIPPED)
