"""Checks the parts of a lesson file against lesson.schema.json, for the loader in file.py.

A broken rule raises a `KeyMistake`: a message for the lesson's author that names the faulty key.
"""

import difflib
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal

from jsonschema import Draft202012Validator, ValidationError

from ...kernels.refusal import quoted
from ..views.lesson_slide import KeyMistake

SCHEMA_PATH = Path(__file__).with_name("lesson.schema.json")
MAX_QUOTED_KEY_LENGTH = 40

# The definitions in the schema's `$defs`: the `version` key alone, the top level, one [[slide]].
Part = Literal["version", "header", "slide"]


def validate(table: dict[str, Any], part: Part) -> None:
    """Raises a KeyMistake for the first rule of the schema's `part` that a TOML table breaks."""
    for error in _validator(part).iter_errors(table):
        if error.validator == "additionalProperties":
            raise _unknown_key(error)
        raise KeyMistake(_faulty_key(error), _message(error))


@cache
def _validator(part: Part) -> Draft202012Validator:
    schema = json.loads(SCHEMA_PATH.read_text(encoding="utf-8"))
    return Draft202012Validator({**schema, "$ref": f"#/$defs/{part}"})


def _unknown_key(error: ValidationError) -> KeyMistake:
    """Names the first key that the schema does not allow, and the key that was probably meant."""
    allowed = list(error.schema["properties"])
    key = next(key for key in error.instance if key not in allowed)
    sentences = ["No such key."]
    similar = difflib.get_close_matches(key.lower(), allowed, n=1)
    if similar:
        sentences.append(f"Did you mean `{similar[0]}`?")
    sentences.append(f"Allowed: {', '.join(allowed)}.")
    return KeyMistake(key[:MAX_QUOTED_KEY_LENGTH], " ".join(sentences))


def _faulty_key(error: ValidationError) -> str:
    """Returns the key that is missing, or whose value breaks a rule."""
    if error.validator == "required":
        return next(key for key in error.validator_value if key not in error.instance)
    return error.absolute_path[0]


def _message(error: ValidationError) -> str:
    """Returns the message for a broken rule.

    Beside its rules, the schema has a `messages` object with a template for each keyword, such as
    `maxLength`. This function fills in the template of the keyword that failed.
    """
    value = error.instance
    fields = {"value": quoted(value), "number": value, "limit": error.validator_value}
    if isinstance(value, str | list):
        fields["length"] = len(value)
    if error.validator == "enum":
        fields["choices"] = ", ".join(map(str, error.validator_value))
    return error.schema["messages"][error.validator].format(**fields)
