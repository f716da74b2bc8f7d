"""A visitor of the dashboard that speaks Streamlit's protocol as a browser does, and draws nothing."""

import asyncio
import contextlib
import json
import urllib.request
from collections.abc import AsyncIterator, Callable

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.Element_pb2 import Element
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol


class Visitor:
    def __init__(self, socket: ClientConnection, on_frame: Callable[[bytes], object]) -> None:
        self.elements: dict[tuple[int, ...], Element] = {}  # of the page's latest run, by their place
        self.is_drawn = False
        self._socket, self._on_frame = socket, on_frame
        self._page = self._page_hash = ""
        self._typed: dict[str, str] = {}  # a browser sends every widget's value with every request
        self._polls: dict[str, asyncio.Task[None]] = {}
        self._has_begun = self._has_left = False
        self._changed = asyncio.Event()

    def shown(self, kind: str) -> list[Element]:
        return [each for each in self.elements.values() if each.WhichOneof("type") == kind]

    def says(self, words: str) -> bool:
        return any(words in each.html.body for each in self.shown("html"))

    def metric(self, label: str) -> int:
        return next(int(e.metric.body.replace(",", "")) for e in self.shown("metric") if e.metric.label == label)

    async def go_to(self, page: str) -> None:
        self._page, self._page_hash, self._typed = page, "", {}
        await self._ask_for_page()

    async def type(self, text: str) -> None:
        components = (each.bidi_component for each in self.shown("bidi_component"))
        editor = next(each for each in components if each.component_name == "yaml_editor")
        shown = json.loads(editor.json)
        edit = {"key": shown["key"], "tab": shown["tab"], "number": shown["taken"] + 1, "baseIds": [shown["textId"]]}
        self._typed = {editor.id: json.dumps({"edit": {**edit, "text": text}})}
        await self._ask_for_page()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            if self._has_left:
                raise ConnectionError("The connection to the dashboard has ended.")
            self._changed.clear()
            await self._changed.wait()

    async def listen(self) -> None:
        try:
            async for frame in self._socket:
                assert isinstance(frame, bytes)
                self._on_frame(frame)
                self._take(ForwardMsg.FromString(frame))
                self._changed.set()
        finally:
            self._stop_polling()
            self._has_left = True
            self._changed.set()

    def _take(self, message: ForwardMsg) -> None:
        match message.WhichOneof("type"):
            case "navigation":  # a run of the whole page sends it, and a fragment's does not
                self.elements, self.is_drawn, self._has_begun = {}, False, True
                self._page_hash = message.navigation.page_script_hash
                self._stop_polling()
            case "delta" if self._has_begun and message.delta.HasField("new_element"):
                place = tuple(message.metadata.delta_path)
                if message.delta.new_element.HasField("empty"):  # it may replace a container, and all that is in it
                    self.elements = {at: each for at, each in self.elements.items() if at[: len(place)] != place}
                self.elements[place] = message.delta.new_element
            case "auto_rerun" if (fragment := message.auto_rerun.fragment_id) not in self._polls:
                self._polls[fragment] = asyncio.create_task(self._poll(fragment, message.auto_rerun.interval))
            case "stop_auto_rerun":
                for fragment in self._polls.keys() & set(message.stop_auto_rerun.fragment_ids):
                    self._polls.pop(fragment).cancel()
            case "script_finished" if self._has_begun and message.script_finished == ForwardMsg.FINISHED_SUCCESSFULLY:
                self.is_drawn = True

    async def _ask_for_page(self) -> None:
        self.elements, self.is_drawn, self._has_begun = {}, False, False
        self._stop_polling()
        await self._send()

    async def _poll(self, fragment: str, interval_s: float) -> None:
        while True:
            await asyncio.sleep(interval_s)
            await self._send(fragment)

    async def _send(self, fragment: str = "") -> None:
        message = BackMsg()
        request = message.rerun_script
        request.page_name, request.page_script_hash = self._page, self._page_hash
        request.fragment_id, request.is_auto_rerun = fragment, bool(fragment)
        for widget, state in self._typed.items():
            request.widget_states.widgets.add(id=widget, json_value=state)
        await self._socket.send(message.SerializeToString())

    def _stop_polling(self) -> None:
        while self._polls:
            self._polls.popitem()[1].cancel()


def _new_cookie(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return "; ".join(each.partition(";")[0] for each in response.headers.get_all("set-cookie"))


@contextlib.asynccontextmanager
async def visiting(url: str, page: str, on_frame: Callable[[bytes], object]) -> AsyncIterator[Visitor]:
    """A new browser, and so a workspace of its own, once `page` is drawn."""
    async with connect(
        f"{url.replace('http', 'ws', 1)}/_stcore/stream",
        subprotocols=[Subprotocol("streamlit")],
        additional_headers={"Cookie": await asyncio.to_thread(_new_cookie, url)},
        max_size=None,
        proxy=None,
    ) as socket:
        visitor = Visitor(socket, on_frame)
        listening = asyncio.create_task(visitor.listen())
        try:
            await visitor.go_to(page)
            await visitor.until(lambda: visitor.is_drawn)
            yield visitor
        finally:
            listening.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await listening
