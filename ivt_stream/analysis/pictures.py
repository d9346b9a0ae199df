"""Draw an overview: gaze and velocity over time, the scanpath and the main sequence."""

import warnings
from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import LogLocator, NullFormatter

from ivt_stream.analysis.overview import Overview
from ivt_stream.formats.read.annotations import BLINK, TRUE_NAMES, UNLABELLED
from ivt_stream.messages.events import FixationEnd, SaccadeEnd

#: One for each true label. Colour-blind readers can tell them apart (Okabe and Ito, 2008).
_COLOURS = ("#56B4E9", "#D55E00", "#444444", "#F0E442", "#CC79A7")
_BLINK_SHADE = "#F0D7E5"

#: With more events than this, marks get small, and an SVG holds them as a bitmap.
_CROWD = 1000

_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
}


def draw(view: Overview, kind: str, file: BinaryIO, file_format: str) -> None:
    parts = {"timeline": _timeline, "scanpath": _scanpath, "main-sequence": _main_sequence}
    sizes = {"all": (12, 9.5), "timeline": (12, 5.5)}
    with rc_context(_STYLE), warnings.catch_warnings():
        # A title in a script that the font lacks shows boxes, which says enough.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=sizes.get(kind, (8, 5.5)), dpi=130, layout="constrained")
        figure.suptitle("".join(c if c.isprintable() else " " for c in view.title), fontsize=12)
        if kind == "all":
            grid = figure.add_gridspec(2, 2, height_ratios=(5, 4), width_ratios=(3, 2))
            for part, place in zip(
                parts.values(), (grid[0, :], grid[1, 0], grid[1, 1]), strict=True
            ):
                part(view, figure.add_subfigure(place))
        else:
            parts[kind](view, figure)
        figure.savefig(file, format=file_format)


def _timeline(view: Overview, figure: Figure | SubFigure) -> None:
    position, velocity, strips = figure.subplots(
        3, sharex=True, height_ratios=(4, 4, 1.1 if view.has_truth else 0.55)
    )
    bins, holes = view.bins, view.after_holes()
    # A line through each bin's lowest and highest value looks as the line through all would.
    points = np.stack([bins.low, bins.high], axis=2).reshape(4, -1)
    time_s, x_mm, y_mm, speed = np.insert(points, 2 * holes, np.nan, axis=1)
    position.plot(time_s, x_mm, color="#0072B2", linewidth=0.8, label="x")
    position.plot(time_s, y_mm, color="#009E73", linewidth=0.8, label="y")
    position.set_ylabel("Gaze position (mm)")
    if view.blinks_s:
        spans = [(start_s, end_s - start_s) for start_s, end_s in view.blinks_s]
        for axes, label in ((position, "blink"), (velocity, None)):
            whole_height = axes.get_xaxis_transform()
            axes.broken_barh(
                spans, (0, 1), transform=whole_height, facecolor=_BLINK_SHADE, label=label, zorder=0
            )
    position.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3)

    velocity.plot(time_s, speed, color="#222222", linewidth=0.6)
    label = f"threshold, {view.threshold:g} °/s"
    velocity.axhline(view.threshold, color=_COLOURS[1], linestyle="--", linewidth=1, label=label)
    velocity.set_yscale("symlog", linthresh=10, linscale=0.5)
    velocity.yaxis.set_major_formatter("{x:g}")
    velocity.set(ylabel="Velocity (°/s)", ylim=(0, 1.5 * np.nanmax(np.r_[speed, view.threshold])))
    velocity.legend(loc="lower right", bbox_to_anchor=(1, 0.97))
    _strips(view, strips)


def _strips(view: Overview, axes: Axes) -> None:
    bins, holes, half_s = view.bins, view.after_holes(), view.step_s / 2
    edges = np.r_[bins.low[0], bins.high[0, -1] + view.step_s] - half_s
    edges = np.insert(edges, holes, bins.high[0, holes - 1] + half_s)
    names = ["found", "true"][: 1 + view.has_truth]
    codes = np.array([bins.commonest(name == "true") for name in names])
    codes = np.insert(codes, holes, UNLABELLED, axis=1)
    colours = ListedColormap([*_COLOURS, "white"])
    for row, strip in enumerate(codes):
        sides = [row - 0.44, row + 0.44]
        axes.pcolormesh(
            edges, sides, [strip], cmap=colours, vmin=0, vmax=UNLABELLED, rasterized=True
        )
    axes.set_yticks(range(len(names)), names)
    label = "Time from the first sample (s)"
    if bins.width_s > 2 * view.step_s:
        label += f". The strips show the commonest label of each {bins.width_s * 1000:,.0f} ms"
    axes.set(xlabel=label, xlim=(edges[0], edges[-1]))
    axes.spines["left"].set_visible(False)
    shown = BLINK + bool((codes == BLINK).any())
    keys = [Patch(color=_COLOURS[code], label=TRUE_NAMES[code]) for code in range(shown)]
    axes.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 0.9), ncols=shown)


def _scanpath(view: Overview, figure: Figure | SubFigure) -> None:
    axes, screen = figure.subplots(), view.screen
    fixations = [end for end in view.ends if isinstance(end, FixationEnd) and end.x_mm is not None]
    x, y, us = np.array([(f.x_mm, f.y_mm, f.duration_us) for f in fixations]).reshape(-1, 3).T
    crowded = len(x) > _CROWD
    if screen.width_mm and screen.height_mm:
        axes.add_patch(Rectangle((0, 0), screen.width_mm, screen.height_mm, color="#F0F0F0"))
    if not crowded:
        axes.plot(x, y, color="#999999", linewidth=0.5, zorder=1)
    sizes = np.minimum(us / (40_000 if crowded else 4000), 900)
    order = np.arange(1, len(x) + 1)
    dots = axes.scatter(x, y, sizes, order, alpha=0.7, linewidths=0, zorder=2, rasterized=crowded)
    if len(x) > 1:
        figure.colorbar(dots, label="Fixation number", shrink=0.8, format="{x:g}")
    axes.set_title(f"Scanpath: {len(x):,} fixations, with area for duration")
    axes.set(xlabel="x (mm)", ylabel="y (mm)", aspect="equal", adjustable="datalim")
    axes.autoscale_view()
    axes.invert_yaxis()


def _main_sequence(view: Overview, figure: Figure | SubFigure) -> None:
    axes = figure.subplots()
    saccades = [
        (end.amplitude_deg, end.peak_velocity_deg_per_sec, end.touches_gap)
        for end in view.ends
        if isinstance(end, SaccadeEnd) and end.amplitude_deg and end.peak_velocity_deg_per_sec
    ]
    amplitude, peak, doubtful = np.array(saccades).reshape(-1, 3).T
    crowded = len(saccades) > _CROWD
    keys = []
    for touches, colour, label in ((1, "#999999", "beside a gap"), (0, _COLOURS[1], "others")):
        mine = doubtful == touches
        size = 4 if crowded else 14
        axes.scatter(
            amplitude[mine], peak[mine], size, colour, alpha=0.6, linewidths=0, rasterized=crowded
        )
        keys.append(Line2D([], [], color=colour, marker="o", linestyle="", label=label))
    if saccades:
        axes.set(xscale="log", yscale="log")
        for axis, values in ((axes.xaxis, amplitude), (axes.yaxis, peak)):
            narrow = values.max() < 100 * values.min()
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    if doubtful.any():
        axes.legend(handles=keys, loc="upper left")
    axes.set_title(f"Main sequence: {len(saccades):,} saccades")
    axes.set(xlabel="Amplitude (°)", ylabel="Peak velocity (°/s)")
