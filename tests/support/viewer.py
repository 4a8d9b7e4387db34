"""A viewer without a browser: speaks Streamlit's websocket protocol as its front end does."""

import asyncio
import json
import time
from typing import Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from tilescope.viz.workers.failures import OUR_FAULT


class Viewer:
    def __init__(self, url: str) -> None:
        self.url = url
        self.page = self.page_hash = self.query = self.fragment = self.deck_json = ""
        self.cached: dict[str, str] = {}  # as the browser keeps large messages, by hash
        self.first_deck_at = 0.0
        self.errors: list[str] = []

    async def __aenter__(self) -> "Viewer":
        address = self.url.replace("http", "ws") + "/_stcore/stream"
        self.socket = await connect(
            address, max_size=None, proxy=None, open_timeout=60, ping_interval=None
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.socket.close()

    @property
    def deck(self) -> Any:
        return json.loads(self.deck_json)

    async def visit(self, page: str, query: str = "") -> None:
        self.page, self.query = page, query
        await self._rerun("")

    async def wait_for_gpu(self, seconds: float = 120) -> None:
        """Polls, as the page's own timer would, until nothing is pending."""
        async with asyncio.timeout(seconds):
            while self.fragment:
                await asyncio.sleep(0.5)
                await self._rerun(self.fragment)

    async def _rerun(self, fragment: str) -> None:
        request = BackMsg()
        state = request.rerun_script
        state.page_name, state.query_string, state.fragment_id = self.page, self.query, fragment
        state.page_script_hash = self.page_hash if fragment else ""
        state.cached_message_hashes.extend(self.cached)
        await self.socket.send(request.SerializeToString())
        while True:
            data = await asyncio.wait_for(self.socket.recv(), 120)
            assert isinstance(data, bytes)
            message = ForwardMsg.FromString(data)
            if (
                message.HasField("script_finished")
                and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN
            ):
                return
            self._take(message)

    def _take(self, message: ForwardMsg) -> None:
        element = message.delta.new_element
        if message.HasField("navigation"):  # the whole page runs, not only its timer
            self.fragment, self.page_hash = "", message.navigation.page_script_hash
        elif message.HasField("auto_rerun"):
            self.fragment = message.auto_rerun.fragment_id
        elif element.HasField("exception") or message.HasField("page_not_found"):
            self.errors.append(
                f"/{self.page}?{self.query}: {element.exception.message or 'failed'}"
            )
        if OUR_FAULT in element.alert.body + element.bidi_component.json:
            self.errors.append(f"/{self.page}?{self.query}: {OUR_FAULT}")
        is_player = element.bidi_component.component_name == "tilescope_player"
        deck = element.bidi_component.json * is_player or self.cached.get(message.ref_hash, "")
        self.deck_json = deck or self.deck_json
        self.first_deck_at = self.first_deck_at or time.monotonic() * bool(deck)
        if message.metadata.cacheable and message.hash:
            self.cached[message.hash] = deck
            if len(self.cached) > 8:
                del self.cached[next(iter(self.cached))]
