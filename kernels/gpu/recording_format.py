"""Reads, checks and formats the JSON of a recording, for recording.py.

A recording is a file of kernels' times on one GPU, with a row for each time. A "document" is its
parsed JSON. To refuse is to raise a Refusal, an exception with a message for the user.
"""

import json
from pathlib import Path
from typing import Any

from ..refusal import Refusal
from ..system.files import read_limited

FORMAT = "tilescope-recording"  # the value of every recording's "format" key
VERSION = 1  # of the format; a file of a later version is refused
MAX_BYTES = 5_000_000  # the largest file that is read
MAX_ERROR_CHARACTERS = 160  # of a message from the schema's validator
SCHEMA = Path(__file__).parent / "data" / "recording.schema.json"

JsonObject = dict[str, Any]  # as `json.loads` gives it: a whole recording, or a part such as a row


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
    """Refuse a document that breaks the schema. `path` serves only to name it in the message."""
    import jsonschema  # slow to import, so it waits until a file has to be checked

    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_bytes()))
    error = next(validator.iter_errors(document), None)
    if error is None:
        return
    if error.json_path == "$.rows" and error.validator == "maxItems":
        raise Refusal(
            f"{path} has {len(document['rows']):,} rows, "
            f"and a recording holds at most {error.validator_value:,}."
        )
    # Only the message's end is kept, since it starts with the offending value, which can be long.
    message_end = error.message[-MAX_ERROR_CHARACTERS:]
    raise Refusal(f"{path} is damaged at {error.json_path}: {message_end}.")


def document_text(document: JsonObject) -> str:
    """Return a recording's JSON as text, with each row on a line of its own for readable diffs."""
    header = {name: value for name, value in document.items() if name != "rows"}
    unclosed_header = json.dumps(header).removesuffix("}")
    rows = ",\n".join(map(json.dumps, document["rows"]))
    return f'{unclosed_header}, "rows": [\n{rows}\n]}}\n'
