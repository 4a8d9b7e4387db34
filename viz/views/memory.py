"""What a page remembers besides its settings, and the form in which the browser keeps both.

The server holds no state for a page. It sends the browser a flat dictionary of strings, `kept`,
which comes back with the next request. A setting is an entry under its own name. Anything else
that a page must remember is a field of a `Memory`, and is stored as JSON:

    "tile"                               a setting
    "TilingMemory.typed_example"         a field
    "TilingMemory.all_cells.a"           one item of a field that is a dictionary

When the viewer opens a URL, the server starts with empty memories, and the browser merges the
entries that it receives into its old ones. That merge must not erase anything, such as the
settings that Explore remembers for each kernel. So an empty field gets no entry, and a dictionary
gets one entry for each item.
"""

import json
from dataclasses import dataclass, fields
from typing import TypeVar, cast

from ..player.deck import Params

SEPARATOR = "."  # between the parts of an entry's key; no setting's name contains it


@dataclass
class Memory:
    """The base of a dataclass that a page keeps between requests.

    Each field must default to an empty value of its own type, and hold only what JSON can
    represent. A tuple comes back as a list.
    """


MemoryType = TypeVar("MemoryType", bound=Memory)


class KeptState:
    """A page's settings and memories, decoded from the browser's `kept` dictionary."""

    def __init__(self, kept: Params) -> None:
        # The last valid text of every setting, including settings that are not in use just now.
        self.settings = {key: text for key, text in kept.items() if SEPARATOR not in key}
        # The entries of memories. Each is decoded when the page first asks for its memory.
        self._undecoded = {key: text for key, text in kept.items() if SEPARATOR in key}
        self._memories: dict[type[Memory], Memory] = {}

    def memory(self, memory_type: type[MemoryType]) -> MemoryType:
        """Returns the page's memory of this type. Changes to that object are kept."""
        if memory_type not in self._memories:
            self._memories[memory_type] = self._decode(memory_type)
        return cast(MemoryType, self._memories[memory_type])

    def encode(self) -> Params:
        """Returns the `kept` dictionary to send to the browser."""
        kept = self.settings | self._undecoded
        for memory in self._memories.values():
            for field in fields(memory):
                key = _key(type(memory).__name__, field.name)
                value = getattr(memory, field.name)
                if isinstance(value, dict):
                    kept |= {_key(key, name): json.dumps(item) for name, item in value.items()}
                elif value:
                    kept[key] = json.dumps(value)
        return kept

    def _decode(self, memory_type: type[Memory]) -> Memory:
        """Moves the entries that belong to `memory_type` into a new instance of it."""
        memory = memory_type()
        for field in fields(memory):
            field_key = _key(memory_type.__name__, field.name)
            item_prefix = field_key + SEPARATOR
            for key in list(self._undecoded):
                if key == field_key:
                    setattr(memory, field.name, json.loads(self._undecoded.pop(key)))
                elif key.startswith(item_prefix):
                    items = getattr(memory, field.name)
                    items[key.removeprefix(item_prefix)] = json.loads(self._undecoded.pop(key))
        return memory


def _key(*parts: str) -> str:
    return SEPARATOR.join(parts)
