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
from tilescope.kernels.system.files import (
    check_writable,
    has_content,
    read_limited,
    write_atomically,
)

FORMAT, VERSION = "tilescope-recording", 1
MAX_BYTES, MAX_ROWS = 5_000_000, 10_000
DATA = Path(__file__).parent / "data"
SHIPPED = DATA / "h100.json"


@dataclass(frozen=True)
class Row:
    choice: Choice
    code_hash: str
    timing: Timing
    counters: dict[str, float] = field(default_factory=dict)
    date: str = ""  # if it was not measured on the recording's date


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
            date=row.date or self.date,
            is_stale=lambda: not is_current(row.code_hash, choice),
        )

    def save(self, path: Path) -> None:
        _write(path, self._as_data())

    def add_to(self, path: Path) -> None:
        """Saves these rows beside those in the file. A choice that both have gets the new time."""
        if not has_content(path):
            self.save(path)
            return
        old, new = _of_device(path, self.device), self._as_data()
        old_rows = {_key(_choice(row, n, path)): row for n, row in enumerate(old["rows"])}
        rows = {key: {"date": old["date"], **row} for key, row in old_rows.items()}
        for key, row in zip(self.rows, new["rows"], strict=True):
            same_code = key in rows and rows[key]["code_hash"] == row["code_hash"]
            if same_code and "counters" in rows[key]:  # they hold for as long as the code does
                row.setdefault("counters", rows[key]["counters"])
            rows[key] = {"date": self.date, **row}
        # The file's date and software describe most of its rows, and the others have their date.
        head = old | new if 2 * len(self.rows) > len(rows) else old
        for row in rows.values():
            if row["date"] == head["date"]:
                del row["date"]
        _write(path, head | {"rows": list(rows.values())})

    def _as_data(self) -> dict[str, Any]:
        head = {"format": FORMAT, "version": VERSION, "date": self.date, "software": self.software}
        device = {name: value for name, value in asdict(self.device).items() if value is not None}
        return {**head, "device": device, "rows": list(map(_plain, self.rows.values()))}


def check_can_add_to(path: Path, device: Device | None = None) -> None:
    """Refuses a file that is not a recording or, given a device, is another GPU's."""
    check_writable(path)
    if not has_content(path):
        return
    try:
        _validated(path)
    except Refusal as refusal:
        raise Refusal(f"{refusal} It is kept; choose another name.") from None
    if device:
        _of_device(path, device)


def _of_device(path: Path, device: Device) -> dict[str, Any]:
    """The file's data, if it is of this GPU. A slice of one has its name, but fewer SMs."""
    data = _validated(path)
    name, sms = data["device"]["name"], data["device"].get("sms", device.sms)
    if (name, sms) != (device.name, device.sms):
        raise Refusal(
            f"{path} was recorded on {name} ({sms} SMs), and this GPU is {device.name} "
            f"({device.sms} SMs). A recording holds one GPU's times, so choose another name."
        )
    return data


def _write(path: Path, data: dict[str, Any]) -> None:
    head = {name: value for name, value in data.items() if name != "rows"}
    rows = ",\n".join(map(json.dumps, data["rows"]))  # one to a line
    text = f'{json.dumps(head)[:-1]}, "rows": [\n{rows}\n]}}\n'
    if len(data["rows"]) > MAX_ROWS or len(text) > MAX_BYTES:
        raise Refusal(
            f"{path} is kept as it was, since it would pass a recording's limit of "
            f"{MAX_ROWS:,} rows or {MAX_BYTES:,} bytes."
        )
    write_atomically(path, text)


def _key(choice: Choice) -> Any:
    return choice.kernel, frozenset(choice.items), choice.shape


def _plain(row: Row) -> dict[str, Any]:
    choice = row.choice
    what = {"kernel": choice.kernel, "settings": choice.settings, "shape": str(choice.shape)}
    counters = {"counters": row.counters} if row.counters else {}
    date = {"date": row.date} if row.date else {}
    return {**what, "code_hash": row.code_hash, **asdict(row.timing), **counters, **date}


def load(path: Path) -> Recording:
    return _parsed(_validated(path), path)


def _validated(path: Path) -> dict[str, Any]:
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
    return data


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
        choice, timing = _choice(row, number, path), Timing(**_known(Timing, row))
        counters, date = row.get("counters", {}), row.get("date", "")
        recording.add(Row(choice, row["code_hash"], timing, counters, date))
    return recording


def _choice(row: dict[str, Any], number: int, path: Path) -> Choice:
    try:
        shape = parse_shape(row["shape"])
    except Refusal as refusal:
        raise Refusal(f"{path} is damaged at $.rows[{number}].shape: {refusal}") from None
    return migrated(Choice(row["kernel"], tuple(row["settings"].items()), shape))


def _known(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {f.name: values[f.name] for f in fields(kind) if f.name in values}


@cache
def shipped() -> Recording:
    """The tests validate it, so that a command need not."""
    return _parsed(json.loads(SHIPPED.read_bytes()), SHIPPED)
