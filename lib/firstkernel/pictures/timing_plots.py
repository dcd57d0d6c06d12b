"""Plots measurements as bars or curves, with a panel for each card that names its source."""

from typing import TYPE_CHECKING

from firstkernel.measurements import Measurement
from firstkernel.measurements.figures import format_value, has_series, origin
from firstkernel.measurements.withheld import Withheld
from firstkernel.pictures import style
from firstkernel.pictures.canvas import CONTENT_WIDTH, MARGIN, Canvas
from firstkernel.pictures.picture import Picture
from firstkernel.timing import format_seconds

if TYPE_CHECKING:
    from matplotlib.axis import Axis

MAX_PANELS = 3
#: Values that span more than this factor get a logarithmic axis.
MAX_LINEAR_RATIO = 400


def plot_bars(measurement: Measurement, *others: Measurement, title: str = "") -> Picture:
    """Draw a bar for each figure, with a panel for each of `others` or else the recorded card."""
    panels = _choose_panels(measurement, others, series=False)
    title = title or ("Time" if measurement.unit == "s" else "Speed")

    def draw() -> "style.Figure":
        labels = list(dict.fromkeys(label for panel in panels for label in panel))
        values = [value for panel in panels for value in panel.values()]
        log = min(values) > 0 and max(values) > MAX_LINEAR_RATIO * min(values)
        figure, all_axes = _new_figure(
            title, panels, _axis_label(measurement, log), 135 + 34 * len(labels)
        )
        for axes, panel in zip(all_axes, panels, strict=True):
            rows = [labels.index(label) for label in panel]
            bars = axes.barh(rows, list(panel.values()), height=0.66, color=style.BLUE)
            texts = [format_value(value, panel.unit) for value in panel.values()]
            axes.bar_label(bars, texts, padding=5, fontsize=13, color=style.INK)
            axes.set_yticks(range(len(labels)), [_escape(label) for label in labels])
            axes.set_ylim(len(labels) - 0.5, -0.5)
            axes.tick_params("y", length=0, labelsize=13, labelcolor=style.INK)
            axes.tick_params("y", labelleft=axes is all_axes[0])
            axes.grid(False, axis="y")
            padding = 0.2 * len(panels)  # for the label at the end of the longest bar
            if log:
                axes.set_xscale("log")
                span = 3 * max(values) / min(values)
                axes.set_xlim(min(values) / 3, max(values) * span**padding)
            else:
                axes.set_xlim(0, max(values) * (1 + padding) or 1)
            _label_ticks(axes.xaxis, panel.unit, log, max_ticks=8 // len(panels))
        return figure

    return _withheld_notice(title, panels) or Picture(
        f"{title}: a bar for each of {_label_list(measurement)}.", draw
    )


def plot_curves(
    measurement: Measurement, *others: Measurement, title: str = "", xlabel: str = "elements (n)"
) -> Picture:
    """Draw a curve for each series, with a panel for each of `others` or else the recorded card."""
    panels = _choose_panels(measurement, others, series=True)
    title = title or ("Time" if measurement.unit == "s" else "Speed")

    def draw() -> "style.Figure":
        labels = list(dict.fromkeys(label for panel in panels for label in panel))
        every_series = [series for panel in panels for series in panel.values()]
        xs = sorted({x for series in every_series for x in series})
        ys = [y for series in every_series for y in series.values()]
        log = measurement.unit == "s" and min(ys) > 0
        figure, all_axes = _new_figure(title, panels, _escape(xlabel), 380)
        all_axes[0].set_ylabel(_axis_label(measurement, log))
        lines = {}
        for axes, panel in zip(all_axes, panels, strict=True):
            for label, series in panel.items():
                color, marker, dash = style.SERIES[labels.index(label) % len(style.SERIES)]
                (lines[_escape(label)],) = axes.plot(
                    list(series), list(series.values()), color=color, marker=marker, ls=dash, lw=2
                )
            _size_axis(axes, xs, crowded=len(panels) > 1)
            if log:
                axes.set_yscale("log")
                axes.set_ylim(min(ys) / 2, max(ys) * 2)
                axes.tick_params("y", labelleft=axes is all_axes[0])
            else:
                # Each panel has its own scale, or a fast card would flatten a slow card's curves.
                axes.set_ylim(0, max(max(series.values()) for series in panel.values()) * 1.1 or 1)
            _label_ticks(axes.yaxis, panel.unit, log, max_ticks=7)
        figure.legend(
            lines.values(), lines, loc="outside lower center", ncols=4, frameon=False, fontsize=12
        )
        return figure

    return _withheld_notice(title, panels) or Picture(
        f"{title}: a curve for each of {_label_list(measurement)}, against {xlabel}.", draw
    )


def _choose_panels(
    first: Measurement, others: tuple[Measurement, ...], series: bool
) -> list[Measurement]:
    """Validate the measurements, and add the recorded card's beside a lone live one."""
    panels = [first, *others]
    for panel in panels:
        if not isinstance(panel, Measurement):
            raise TypeError(
                f"can't plot a {type(panel).__name__}.\n"
                "Fix: pass what measure() returned, or one entry of a file: load(path)[name]."
            )
        if has_series(panel) != series:
            holds, fix = ("single figures", "plot_bars") if series else ("series", "plot_curves")
            raise ValueError(f"{panel.name} holds {holds}.\nFix: draw it with {fix}.")
        if panel.unit != first.unit:
            raise ValueError(
                f"{first.name} is in {first.unit} and {panel.name} in {panel.unit}.\n"
                "Fix: draw them in two pictures."
            )
    panels = [panel._as_of_now() for panel in panels]
    if len(panels) > MAX_PANELS:
        raise ValueError(f"a picture has room for {MAX_PANELS} cards.\nFix: draw several.")
    if first.live and not others:
        recorded = first._recorded
        comparable = recorded and (recorded.unit, has_series(recorded)) == (first.unit, series)
        if recorded and comparable and recorded.card != first.card:
            panels.append(recorded)
    return panels


def _withheld_notice(title: str, panels: list[Measurement]) -> Picture | None:
    """Return a notice to show instead of the plot, if any panel's values were withheld."""
    withheld = next((panel for panel in panels if isinstance(panel, Withheld)), None)
    if withheld is None:
        return None
    text = f"Nothing to plot: {withheld.name}() needs a GPU, and its recording is of other code."
    canvas = Canvas()
    canvas.title(title)
    canvas.box(MARGIN, 46, CONTENT_WIDTH, 50, edge=style.FAINT, dashed=True)
    canvas.text(style.WIDTH / 2, 71, text, 14, room=style.WIDTH - 4 * MARGIN)
    return canvas.as_picture(f"{title}. {text}", 110)


def _new_figure(
    title: str, panels: list[Measurement], xlabel: str, height: int
) -> tuple["style.Figure", list["style.Axes"]]:
    figure, all_axes = style.plot(_escape(title), xlabel, height=height, columns=len(panels))
    for axes, panel in zip(all_axes, panels, strict=True):
        heading = origin(panel) if len(panels) == 1 else origin(panel).replace(" on ", " on\n", 1)
        axes.set_title(_escape(heading), loc="left", fontsize=13, color=style.MUTED)
    return figure, all_axes


def _size_axis(axes: "style.Axes", xs: list[int], crowded: bool) -> None:
    """Set up a logarithmic x axis for the problem sizes `xs`."""
    axes.set_xscale("log")
    axes.set_xlim(xs[0] / 1.3, xs[-1] * 1.3)
    powers = [10**power for power in range(13) if xs[0] <= 10**power <= xs[-1]]
    ticks = xs if len(powers) < 3 else powers[:: 2 if crowded else 1]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()


def _label_ticks(axis: "Axis", unit: str, log: bool, max_ticks: int) -> None:
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    def text(value: float, _: object) -> str:
        if unit != "s" or value <= 0:
            return f"{value:,g}"
        number, prefix = format_seconds(value).split()
        return f"{float(number.replace(',', '')):,g} {prefix}"

    axis.set_major_locator(
        LogLocator(numticks=max_ticks + 1) if log else MaxNLocator(max_ticks, steps=[1, 2, 5, 10])
    )
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(text)


def _axis_label(measurement: Measurement, log: bool) -> str:
    name = "time" if measurement.unit == "s" else measurement.unit
    return f"{name} (logarithmic scale)" if log else name


def _label_list(measurement: Measurement) -> str:
    return ", ".join(map(repr, measurement))


def _escape(text: str) -> str:
    """Escape dollar signs, between which Matplotlib would read a formula."""
    return text.replace("$", r"\$")
