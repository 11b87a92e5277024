"""Serving the page, to this machine alone."""

import os
import socket
import warnings
import webbrowser
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ibl_abm.core.errors import InputError

HOST = "127.0.0.1"

_SOLARA = {
    "SOLARA_APP": "ibl_abm.app.served",
    "SOLARA_MODE": "production",
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    # Scripts and fonts come from the installed package. One that is missing is not fetched.
    "SOLARA_ASSETS_PROXY": "true",
    "SOLARA_ASSETS_CDN": "offline:",
    "SOLARA_THEME_TITLE": "ibl-abm",
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_SHOW_BANNER": "false",
}


def serve(catalog: Any, port: int, browser: bool, announce: Callable[[str], None]) -> None:
    """Serve until Ctrl-C. Port 0 is any free one."""
    os.environ.update(_SOLARA)  # Solara reads them as it is imported
    warnings.filterwarnings("ignore", "Cookies with samesite")  # lax cookies are what is wanted
    from solara.server.starlette import app

    from ibl_abm.app import served
    from ibl_abm.app.tab import Tab

    # A fault shows now, in the terminal, and the first step on the page need not wait for Numba.
    Tab(catalog).run.step()
    served.SHELVES.append(catalog)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None
    announce(address := f"http://{HOST}:{listener.getsockname()[1]}")
    if browser:
        webbrowser.open(address)
    guarded = TrustedHostMiddleware(_own_pages_only(app), [HOST, "localhost"])
    config = uvicorn.Config(guarded, log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def _own_pages_only(app: Any) -> Any:
    """Refuse other sites' pages, which a browser would let open a WebSocket here."""

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "websocket":
            headers = Headers(scope=scope)
            if headers.get("origin") != f"http://{headers['host']}":
                await send({"type": "websocket.close"})
                return
        await app(scope, receive, send)

    return guarded
