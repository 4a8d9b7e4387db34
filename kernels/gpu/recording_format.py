"""Reads a recording's file as JSON data, and checks it against data/recording.schema.json."""

import json
from pathlib import Path
from typing import Any

from ..refusal import Refusal
from ..system.files import read_limited

FORMAT = "tilescope-recording"
VERSION = 1
MAX_BYTES = 5_000_000
SCHEMA = Path(__file__).parent / "data" / "recording.schema.json"

JsonObject = dict[str, Any]


def read_document(path: Path) -> JsonObject:
    """Return the JSON of the recording at `path`, or refuse with the place where it is damaged."""
    try:
        # NaN and Infinity are read as strings, which the schema then rejects.
        document = json.loads(read_limited(path, MAX_BYTES), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Refusal(f"{path} is not a Tilescope recording; `tilescope record` writes one.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise Refusal(
            f"{path} is a recording of version {version}, and this Tilescope "
            f"reads version {VERSION}. Upgrade Tilescope to open it."
        )
    _check_schema(document, path)
    return document


def _check_schema(document: JsonObject, path: Path) -> None:
    import jsonschema  # slow to import, and the shipped recording is opened without it

    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    error = next(validator.iter_errors(document), None)
    if error is None:
        return
    if error.json_path == "$.rows" and error.validator == "maxItems":
        raise Refusal(
            f"{path} has {len(document['rows']):,} rows, "
            f"and a recording holds at most {error.validator_value:,}."
        )
    # The message starts with the offending value, which can be very long.
    raise Refusal(f"{path} is damaged at {error.json_path}: {error.message[-160:]}.")


def document_text(document: JsonObject) -> str:
    """Return a recording's JSON as text, with each row on a line of its own for readable diffs."""
    header = {name: value for name, value in document.items() if name != "rows"}
    unclosed_header = json.dumps(header).removesuffix("}")
    rows = ",\n".join(map(json.dumps, document["rows"]))
    return f'{unclosed_header}, "rows": [\n{rows}\n]}}\n'
