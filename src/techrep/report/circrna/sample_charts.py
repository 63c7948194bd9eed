"""The figures that set the samples side by side."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from techrep.report.charts import Axis, Chart, Panel, categories, conclude, heat_map, height_of_rows
from techrep.report.circrna import conclusions
from techrep.report.circrna.view import SHOWN_SAMPLES, Contrast, View
from techrep.report.colours import BLUE, BLUES, LIGHT_BLUES, PALE, PALETTE, RED, style
from techrep.report.layout import stratified_sample
from techrep.report.marks import Grid, Mark, Points, Scale, segments
from techrep.report.words import counted, listed, sentences, short, shown_of
from techrep.runtime.threads import single_threaded_libraries
from techrep.steps.circrna.unrecorded import as_quantity

SHOWN_HITS, SHOWN_COLUMNS, COLOURED_COLUMNS, NAMED_SAMPLES = 25, 20, 6, 24
_LOW_TO_HIGH = (BLUE, "#FFFFFF", RED)


def pca(contrast: Contrast) -> Chart:
    view, rest = contrast.view, ~contrast.inside
    if contrast.values is not None:
        marks = _points(view, contrast.values)
    else:
        marks = [_samples(view, rest, colour=PALE, name="Other samples")] if rest.any() else []
        marks += [
            _samples(view, mask, name=name, **style(at)) for at, (name, mask) in enumerate(contrast.members.items())
        ]
    return Chart(
        "How the samples relate",
        f"Principal components of the {view.log_levels.shape[1]:,} most abundant circRNAs. Similar samples lie close "
        "together; one far from its group may be swapped or of poor quality.",
        [_panel(view, marks)],
        conclusions.samples(view.result.sample_checks, view.log_levels),
    )


def pca_of_column(view: View, column: str) -> Chart:
    return Chart(f"The samples by {column}", "", [_panel(view, _points(view, _typed(view, column)))])


def telling_columns(view: View) -> list[str]:
    """The design's columns, and then those that a component follows, if colours can tell their values apart."""
    found = view.result.summary["components"].values()
    names = dict.fromkeys([*_in_design(view), *(name for each in found for name in each["follows"])])
    values = (_typed(view, name) for name in names)
    return [str(v.name) for v in values if v.dtype == np.float64 or v.nunique() <= len(PALETTE) / 2][:COLOURED_COLUMNS]


def pca_by_column(view: View, columns: list[str]) -> Chart:
    panels, taken = [], 0
    for name in columns:
        values = _typed(view, name)
        # A report is mailed, and a column that the user did not name may hold names or patients' numbers.
        if name not in _in_design(view):
            values = values.rank() if values.dtype == np.float64 else values.rank(method="dense").map("#{:.0f}".format)
            values = values.rename(f"{name} (rank)" if values.dtype == np.float64 else name)
        marks = _points(view, values, taken)
        panels.append(replace(_panel(view, marks), title=short(name), height=260))
        taken += sum(bool(mark.name) for mark in marks)
    return Chart(
        "The samples, coloured by each column",
        "The same components, by the design's columns and by those that a component follows. The values of a column "
        "outside the design are replaced by numbers, in sorted order.",
        panels,
        conclusions.followed(dict(list(view.result.summary["components"].items())[:2])),
        linked=True,
    )


def components(view: View) -> Chart:
    found = view.result.summary["components"]
    table = pd.DataFrame({name: each["explains"] for name, each in found.items()})
    table = table.loc[table.max(axis=1).nlargest(SHOWN_COLUMNS).index]
    texts = [
        f"{100 * table.at[column, name]:.0f}{'*' if column in each['follows'] else ''}"
        for column in table.index
        for name, each in found.items()
    ]
    shares = listed([f"{each['share']:.0%}" for each in found.values()])
    scale, numbers = Scale("Per cent explained", 0, 100, LIGHT_BLUES), [name.removeprefix("pc") for name in found]
    return Chart(
        "What the components follow",
        "How much of each component a column of the sample table explains. A star marks more than chance would give "
        "(p under 0.01): if the design lacks that column, consider adding it. "
        f"The components have {shares} of the variance.",
        [heat_map(Grid(100 * table.to_numpy(), scale, list(table.index), numbers), texts, "Component")],
        conclusions.followed(found),
    )


def sample_map(contrast: Contrast) -> Chart:
    result = contrast.view.result
    shown, axis, borders = _by_group(contrast, np.ones(len(result.samples), bool))
    levels = contrast.view.log_levels[shown]
    levels /= np.maximum(np.linalg.norm(levels, axis=1, keepdims=True), 1e-12)
    with single_threaded_libraries():
        alike = np.where(np.eye(len(shown)), np.nan, levels @ levels.T)
    # Departures from a mean add up to zero, so unrelated samples correlate below zero.
    alike += 1 / (len(result.samples) - 1)
    names, reach = list(result.samples.index[shown]), max(round(float(np.nanmax(np.abs(alike))), 2), 0.1)
    first, second = np.unravel_index(np.nanargmax(alike.round(9)), alike.shape)
    grid, ends = Grid(alike, Scale("Correlation beyond chance", -reach, reach, _LOW_TO_HIGH), names, names), axis.limits
    assert ends
    marks: list[Mark] = [grid, segments(borders, borders, *ends), segments(*ends, borders, borders)]
    down = categories(names, downwards=True) if len(names) <= NAMED_SAMPLES else replace(axis, limits=ends[::-1])
    return Chart(
        "Which samples are alike",
        "The correlation between two samples' departures from the mean of all. Groups that differ make red blocks "
        "along the diagonal, and a swapped sample makes a blue stripe through its block.",
        [Panel(axis, down, marks, height=380)],
        conclude(f"The two most alike are {names[first]} and {names[second]}, at {alike[first, second]:z.2f}."),
        note=shown_of(len(shown), len(result.samples), "samples, chosen at random"),
    )


def hit_map(contrast: Contrast) -> Chart:
    result, hits = contrast.view.result, contrast.tested[contrast.tested["outcome"] != "unchanged"]
    top = (hits if len(hits) else contrast.tested).head(SHOWN_HITS)
    top = top.sort_values("log2_fold_change", ascending=False, kind="stable")
    shown, axis, borders = _by_group(contrast, contrast.inside)
    levels = np.log2(1 + result.normalized_counts.loc[top["feature"]].iloc[:, shown].to_numpy())
    rows = (top["feature"] + (" " + top["gene"].astype(str)).where(top["gene"].notna(), "")).tolist()
    scale, samples = Scale("Reads against the mean (log2)", -2, 2, _LOW_TO_HIGH), list(result.samples.index[shown])
    grid = Grid(levels - levels.mean(axis=1, keepdims=True), scale, rows, samples)
    down = categories(top["gene"].where(top["gene"].notna(), top["feature"]).tolist(), downwards=True)
    marks: list[Mark] = [grid, segments(borders, borders, -0.5, len(top) - 0.5)]
    caption = "A row for each circRNA and a column for each sample. A convincing change has one colour across a group."
    return Chart(
        f"Heat map of the top circRNAs: {contrast.title}",
        sentences(caption, contrast.view.unadjusted),
        [Panel(axis, down, marks, height=height_of_rows(len(top), 15))],
        conclude(
            f"Shown are {len(top)} of the {counted(len(hits), 'circRNA')} that changed clearly."
            if len(hits)
            else f"None changed clearly. These {len(top)} have the smallest p-values, so chance alone makes a pattern."
        ),
        note=shown_of(len(shown), contrast.inside.sum(), "samples, chosen at random"),
    )


def _by_group(contrast: Contrast, is_wanted: np.ndarray) -> tuple[np.ndarray, Axis, np.ndarray]:
    """The samples to draw in order, an axis that names their groups, and the borders between those."""
    names = [*(name or "All" for name in contrast.members), "Other"]
    group = np.argmax([*contrast.members.values(), is_wanted], axis=0)
    shown = np.flatnonzero(is_wanted)[stratified_sample(group[is_wanted], SHOWN_SAMPLES)]
    within = np.zeros(len(shown)) if contrast.values is None else contrast.values.to_numpy()[shown]
    shown = shown[np.lexsort([shown, within, group[shown]])]
    present, sizes = np.unique(group[shown], return_counts=True)
    ticks = {middle: short(names[at]) for at, middle in zip(present, np.cumsum(sizes) - (sizes + 1) / 2, strict=True)}
    title = "Samples" if contrast.values is None else f"Samples, by rising {contrast.values.name}"
    return shown, Axis(title, (-0.5, len(shown) - 0.5), ticks=ticks), np.cumsum(sizes)[:-1] - 0.5


def _in_design(view: View) -> list[str]:
    return [name for name in view.design_columns if name in view.result.samples]


def _typed(view: View, name: str) -> pd.Series:
    column, is_factor = view.result.samples[name], name not in view.result.summary["design"]["numeric"]
    numbers = None if is_factor and name in view.design_columns else as_quantity(column)
    return column if numbers is None else pd.Series(numbers, column.index, name=name)


def _samples(view: View, mask: np.ndarray, **look: Any) -> Points:
    facts, places = view.result.samples.loc[mask, _in_design(view)], view.result.sample_checks[mask]
    hover = ["\n".join([str(sample), *(f"{k}: {v}" for k, v in row.items())]) for sample, row in facts.iterrows()]
    return Points(places["pc1"].to_numpy(), places["pc2"].to_numpy(), hover=hover, size=10, **look)


def _points(view: View, values: pd.Series, first_style: int = 0) -> list[Points]:
    if values.dtype == np.float64:
        scale = Scale(str(values.name), values.min(), values.max(), BLUES[1:])
        return [_samples(view, np.ones(len(values), bool), colour=values.to_numpy(), scale=scale)]
    return [
        _samples(view, (values == level).to_numpy(), name=f"{values.name}: {level}", **style(number))
        for number, level in enumerate(sorted(set(values)), first_style)
    ]


def _panel(view: View, marks: list[Points]) -> Panel:
    shares = [view.result.summary["components"][name]["share"] for name in ("pc1", "pc2")]
    x, y = (Axis(f"Component {number} ({share:.0%} of the variance)") for number, share in enumerate(shares, start=1))
    return Panel(x, y, marks, height=320)
