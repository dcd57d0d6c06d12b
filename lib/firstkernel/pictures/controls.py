"""Widgets above a picture that they redraw."""

import html
import sys
from collections.abc import Callable
from typing import Any

from firstkernel.pictures.picture import Picture


def show_with_controls(
    picture: Picture, widgets: list[Any], name: str, saved_text: str
) -> Callable[[Callable[[], Picture]], None]:
    """Show both, and return a function that replaces the picture by the one that it is to draw.

    A saved notebook has `saved_text` where the widgets were. `name` tells their kind from others.
    """
    import ipywidgets

    def marked(picture: Picture) -> Picture:
        picture._css = _in_place_of_dead_widgets(name, saved_text)
        return picture

    copy = ipywidgets.HTML(_live_copy(picture._img(), saved_text))
    panel = ipywidgets.VBox([ipywidgets.HBox(widgets, layout={"flex_flow": "row wrap"}), copy])
    display = sys.modules["IPython.display"].display
    # Written out, since Colab's ipywidgets 7 has no method that returns it.
    view = {"version_major": 2, "version_minor": 0, "model_id": panel.model_id}
    display({"application/vnd.jupyter.widget-view+json": view, "text/plain": saved_text}, raw=True)
    # The picture is an output of its own, not part of a widget, so a saved notebook keeps it.
    shown = display(marked(picture), display_id=True)

    def redraw(draw: Callable[[], Picture]) -> None:
        try:
            picture = draw()
            shown.update(marked(picture))
            copy.value = _live_copy(picture._img(), saved_text)
        except Exception as error:
            # An error that escapes from a widget lands in a log that nobody reads.
            text = f"{type(error).__name__}: {error}"
            shown.update({"text/plain": text}, raw=True)
            copy.value = _live_copy(f"<pre>{html.escape(text)}</pre>", saved_text)

    return redraw


def _live_copy(content: str, text: str) -> str:
    """The picture again, inside the widgets. JupyterLab shows it in place of the output below.

    After a reload the widgets still work, but the page no longer knows which output to update.
    After a restart of Jupyter's kernel they don't, so `text` takes the place of the controls.
    """
    output = ".jp-OutputArea-child:has(.firstkernel-live)"
    dead = f"{output} .widget-hbox.jupyter-widgets-disconnected"
    return (
        f"<style>{output} .firstkernel-live {{display: block !important}}"
        f"{output} img {{max-width: 100%}} {output} + * {{display: none !important}}"
        f"{dead} > * {{display: none}} {dead}::before {{content: '{text}'; font-family: inherit}}"
        f"</style><div class='firstkernel-live' style='display: none'>{content}</div>"
    )


def _in_place_of_dead_widgets(name: str, text: str) -> str:
    """JupyterLab saves the widgets' place but not the widgets, and later puts an error there."""
    mark = f"firstkernel-{name}"
    place = f".jp-OutputArea:has(.{mark}) .jupyter-widgets.jp-OutputArea-output:not(:has(*))"
    return (
        f"<style class='{mark}'>{place}{{visibility: hidden; font-size: 0}}{place}::after"
        f"{{content: '{text}'; visibility: visible; font-size: var(--jp-code-font-size)}}</style>"
    )
