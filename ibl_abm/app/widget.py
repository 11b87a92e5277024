"""The page as a widget, for notebooks."""

from pathlib import Path
from typing import Any

import anywidget

from ibl_abm.app.catalog import Catalog
from ibl_abm.app.layout import Page

_FOLDER = Path(__file__).parent / "static"


class Widget(anywidget.AnyWidget):  # type: ignore[misc]
    """Passes messages between a page and the notebook cell that shows it."""

    _esm = (_FOLDER / "page.js").read_text(encoding="utf-8")
    _css = (_FOLDER / "page.css").read_text(encoding="utf-8")

    def __init__(self, catalog: Catalog) -> None:
        self._page = Page(catalog)
        super().__init__()
        self.on_msg(self._answer)

    def _answer(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        reply, file = self._page.answer(message)
        self.send(reply | {"id": message["id"]}, [file] if file else None)
