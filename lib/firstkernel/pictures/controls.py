"""Shows ipywidgets controls above a picture that they redraw, for the sliders and the replay."""

import html
import sys
from collections.abc import Callable
from typing import Any

from firstkernel.pictures.picture import Picture


def show_with_controls(
    picture: Picture, widgets: list[Any], name: str, saved_text: str
) -> Callable[[Callable[[], Picture]], None]:
    """Display the widgets and the picture, and return `redraw(draw)`, which shows `draw()` instead.

    A saved notebook shows `saved_text` where the widgets were. `name` makes the CSS class that ties
    that text to this kind of widget.
    """
    import ipywidgets

    def with_css(picture: Picture) -> Picture:
        picture._css = _missing_widgets_css(name, saved_text)
        return picture

    copy = ipywidgets.HTML(_live_copy(picture._img(), saved_text))
    panel = ipywidgets.VBox([ipywidgets.HBox(widgets, layout={"flex_flow": "row wrap"}), copy])
    display = sys.modules["IPython.display"].display
    # Written out, since Colab's ipywidgets 7 has no method that returns it.
    view = {"version_major": 2, "version_minor": 0, "model_id": panel.model_id}
    display({"application/vnd.jupyter.widget-view+json": view, "text/plain": saved_text}, raw=True)
    # The picture is an output of its own, not part of a widget, so a saved notebook keeps it.
    shown = display(with_css(picture), display_id=True)

    def redraw(draw: Callable[[], Picture]) -> None:
        try:
            picture = draw()
            shown.update(with_css(picture))
            copy.value = _live_copy(picture._img(), saved_text)
        except Exception as error:
            # An error that escapes from a widget's callback goes only to JupyterLab's log console.
            text = f"{type(error).__name__}: {error}"
            shown.update({"text/plain": text}, raw=True)
            copy.value = _live_copy(f"<pre>{html.escape(text)}</pre>", saved_text)

    return redraw


def _live_copy(content: str, text: str) -> str:
    """Return HTML for a copy of the picture inside the widgets, with CSS that hides the original.

    After a page reload the widgets still work, but JupyterLab no longer knows which output to
    update, so the copy is what gets redrawn. After a restart of Jupyter's kernel the widgets are
    disconnected, and `text` replaces the controls.
    """
    output = ".jp-OutputArea-child:has(.firstkernel-live)"
    stale = f"{output} .widget-hbox.jupyter-widgets-disconnected"
    return (
        f"<style>{output} .firstkernel-live {{display: block !important}}"
        f"{output} img {{max-width: 100%}} {output} + * {{display: none !important}}"
        f"{stale} > * {{display: none}} {stale}::before {{content: '{text}'; font-family: inherit}}"
        f"</style><div class='firstkernel-live' style='display: none'>{content}</div>"
    )


def _missing_widgets_css(name: str, text: str) -> str:
    """Return CSS that shows `text` instead of a reopened notebook's "model not found" error."""
    tag = f"firstkernel-{name}"
    slot = f".jp-OutputArea:has(.{tag}) .jupyter-widgets.jp-OutputArea-output:not(:has(*))"
    return (
        f"<style class='{tag}'>{slot}{{visibility: hidden; font-size: 0}}{slot}::after"
        f"{{content: '{text}'; visibility: visible; font-size: var(--jp-code-font-size)}}</style>"
    )
