"""Serving the page, to this machine alone."""

import os
import socket
import webbrowser
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import anyio
import matplotlib
import uvicorn
from starlette.applications import Starlette
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.routing import Mount, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from ibl_abm.app.catalog import Catalog
from ibl_abm.app.layout import Page
from ibl_abm.core.errors import InputError

HOST = "127.0.0.1"

_in_thread = partial(anyio.to_thread.run_sync, abandon_on_cancel=True)


def serve(catalog: Catalog, port: int, browser: bool, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. Port 0 is any free one."""
    matplotlib.use("agg")  # a scenario's plot must not open a window
    # A fault shows now, in the terminal, and the first step on the page need not wait for Numba.
    Page(catalog).answer({"action": "step"})
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None
    announce(address := f"http://{HOST}:{listener.getsockname()[1]}")
    if browser:
        webbrowser.open(address)

    async def converse(tab: WebSocket) -> None:
        # A browser would let any site's page open a WebSocket here.
        if tab.headers.get("origin") != f"http://{tab.headers['host']}":
            await tab.close()
            return
        await tab.accept()
        with suppress(WebSocketDisconnect, CancelledError):
            page = await _in_thread(Page, catalog)
            async for message in tab.iter_json():
                reply, file = await _in_thread(page.answer, message)
                if file:
                    await tab.send_bytes(file)
                await tab.send_json(reply)

    files = StaticFiles(directory=Path(__file__).parent / "static", html=True)
    app = Starlette(routes=[WebSocketRoute("/messages", converse), Mount("/", files)])
    guarded = TrustedHostMiddleware(app, [HOST, "localhost"])
    config = uvicorn.Config(
        guarded, log_level="error", lifespan="off", ws_per_message_deflate=False
    )
    server = uvicorn.Server(config)
    server.force_exit = True  # there is nothing to save, so Ctrl-C need not wait for a slow step
    server.run([listener])
