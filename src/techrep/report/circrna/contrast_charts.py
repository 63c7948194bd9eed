"""The figures of one contrast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from techrep.report.charts import Axis, Chart, Panel, categories, conclude
from techrep.report.circrna import conclusions
from techrep.report.circrna.columns import RELATIONS
from techrep.report.circrna.view import DRAWN_CONTRASTS, SHOWN_SAMPLES, TABLE_KEY, Contrast
from techrep.report.colours import BLUE, INK, PALE, RED, style
from techrep.report.layout import spanned, stratified_sample, thinned, thinning_note
from techrep.report.marks import Bars, Line, Mark, Names, Points, Rows, dot_size, segments
from techrep.report.naming import name_offsets
from techrep.report.words import counted, listed, sentences, short, shown_of
from techrep.steps.circrna.power import ALL, LISTED_FOLDS, power_column

BINS = 20
TOP_HITS = 6
# The contrasts share these, so that their number does not decide the size of the file.
RANDOM_DOTS = 10_000
# The pixels inside the axes of a scatter plot.
_PLOT_SIZES = {"wide": (460, 300), "narrow": (260, 300)}
_AXES = {
    "log2_fold_change": Axis("The circRNA's fold change (log2)"),
    "host_log2_fold_change": Axis("The host's fold change (log2)"),
    "evidence": Axis("Evidence (-log10 p)"),
    "mean_reads": Axis("Mean reads in the compared samples", log=True),
}
_UNCHANGED = {"unchanged": ("No clear change", PALE, "circle")}


def volcano(contrast: Contrast) -> Chart:
    table = contrast.tested.assign(evidence=-np.log10(contrast.tested["p_value"].clip(lower=1e-300)))
    panel, note = _scatter(contrast, table, "log2_fold_change", "evidence")
    per_unit = "" if contrast.values is None else f" for each unit of {contrast.values.name}"
    caption = (
        "Each dot is a circRNA: the further from the middle, the larger its change, and the higher, the stronger the "
        f"evidence. A log2 fold change of 1 is a doubling{per_unit}. Choose a dot to see its reads."
    )
    found = f": {listed(contrast.sides)}" if contrast.tally["discoveries"] else ", none changed clearly"
    conclusion = conclude(f"Of {counted(contrast.tally['tested'], 'circRNA')} tested{found}.")
    return Chart(f"Volcano plot: {contrast.title}", caption, [panel], conclusion, note=note)


def ma(contrast: Contrast) -> Chart:
    table = contrast.tested[contrast.tested["mean_reads"] > 0]
    level = Line([table["mean_reads"].min(), table["mean_reads"].max()], [0, 0], INK, width=1)
    panel, note = _scatter(contrast, table, "mean_reads", "log2_fold_change", level)
    caption = (
        "Change against abundance. The cloud should be centred on zero, and wider on the left, where few reads make "
        "the changes noisy. Choose a dot to see its reads."
    )
    return Chart(
        f"MA plot: {contrast.title}", caption, [panel], conclusions.centre(table["log2_fold_change"]), note=note
    )


def ratio(contrast: Contrast) -> Chart:
    table = contrast.tested.dropna(subset="host_log2_fold_change")
    table = table.assign(outcome=table["host_relation"].astype(object).fillna("unchanged"))
    reach = table["host_log2_fold_change"].abs().max()
    same = Line([-reach, reach], [-reach, reach], INK, name="The same change", dashed=True)
    panel, note = _scatter(contrast, table, "host_log2_fold_change", "log2_fold_change", same, kinds=RELATIONS)
    caption = (
        "Each dot is a circRNA whose linear reads are known. Along the dashed line, a circRNA changed as much as its "
        "host gene did. The further above or below it, the more the ratio of circular to linear reads changed. Choose "
        "a dot to see its reads."
    )
    conclusion = conclusions.hosts(table, contrast.view.fdr)
    return Chart(f"circRNAs against their host genes: {contrast.title}", caption, [panel], conclusion, note=note)


def p_values(contrast: Contrast) -> Chart:
    values, threshold = contrast.tested["p_value"], contrast.view.result.summary["settings"]["lfc_threshold"]
    counts, edges = np.histogram(values, BINS, (0, 1))
    hover = list(map("{:,} with p from {:.2f} to {:.2f}".format, counts, edges, edges[1:]))
    bars = Bars(edges[:-1] + 0.5 / BINS, counts, hover=hover, thickness=0.92 / BINS)
    level = Line([0, 1], [counts.mean()] * 2, INK, name="If nothing had changed", dashed=True)
    return Chart(
        f"P-values: {contrast.title}",
        "A healthy test gives a flat histogram, with a peak on the left if some circRNAs changed. A hump in the middle "
        "or a steep rise to the right suggests very few reads, or a factor that the design lacks.",
        [Panel(Axis("p-value", (0, 1)), Axis("circRNAs"), [bars, level], height=240)],
        conclusions.p_value_shape(values, has_threshold=bool(threshold)),
    )


def top_hits(contrast: Contrast) -> Chart:
    view, top = contrast.view, contrast.tested.head(TOP_HITS)
    group, sample = np.nonzero(list(contrast.members.values()))
    is_shown = np.isin(np.arange(len(view.result.samples)), sample[stratified_sample(group, SHOWN_SAMPLES)])
    titles = _labels(top) + "\nadjusted p " + top["p_adjusted"].map(conclusions.p_text)
    reads = view.result.counts[top["at"]] * view.size_factors
    caption = (
        "The reads of the circRNAs with the smallest p-values, scaled for library size: one mark for each sample and "
        "tool. A convincing change shows in every tool that found the circRNA, and not in one sample alone."
    )
    return Chart(
        f"The top circRNAs, tool by tool: {contrast.title}",
        sentences(caption, view.unadjusted),
        [_hit_panel(contrast, is_shown, *hit) for hit in zip(reads, titles, strict=True)],
        conclusions.top_hits(top, view.fdr),
        note=shown_of(is_shown.sum(), len(sample), "samples, chosen at random"),
    )


def power(contrast: Contrast) -> Chart:
    table = contrast.own(contrast.view.result.power)
    # A test against a threshold cannot find a change that is not well beyond it.
    least = 2 ** (1 + contrast.view.result.summary["settings"]["lfc_threshold"])
    fold = next((fold for fold in LISTED_FOLDS if fold >= least), LISTED_FOLDS[-1])
    marks: list[Mark] = []
    for number, (level, rows) in enumerate(table[table["mean_reads"] != ALL].groupby("mean_reads", sort=False)):
        sizes, shares, look = rows["samples_per_group"].to_numpy(), rows[power_column(fold)].to_numpy(), style(number)
        hover = list(map("{} a group: {:.0%}".format, sizes, shares))
        name = f"{level} reads ({rows['circrnas'].iloc[0]:,})"
        marks += [Line(sizes, shares, look["colour"]), Points(sizes, shares, name=name, hover=hover, **look)]
    own = table.loc[table["is_this_study"], "samples_per_group"].iloc[0]
    marks.append(Line([own, own], [0, 1], INK, name="This study", dashed=True))
    title = "Samples a group" if contrast.values is None else "Samples"
    across = Axis(title, log=True, ticks={size: str(size) for size in (2, 3, 5, 10, 20, 50, 100)})
    return Chart(
        f"What could have been found: {contrast.title}",
        f"The share of {fold:g}-fold changes that a study with this design, depth and variation would find, by the "
        "circRNA's mean reads in a sample. power.tsv has other fold changes, and the smallest that is found.",
        [Panel(across, Axis(f"{fold:g}-fold changes found", (-0.03, 1.03), percent=True), marks)],
        conclude(conclusions.power(table, contrast, fold)),
    )


def reads_panel(contrast: Contrast, marks: list[Mark] | list[Points], title: str) -> Panel:
    across = categories(list(contrast.members)) if contrast.values is None else Axis(str(contrast.values.name))
    return Panel(across, Axis("Reads"), marks, title=title, height=220)


def sample_points(contrast: Contrast, is_shown: np.ndarray, values: np.ndarray, names: list[str]) -> list[Points]:
    """A mark for each named column of `values`, whose rows are samples. They stand side by side in each group."""
    group, sample = np.nonzero(np.array(list(contrast.members.values())) & is_shown)
    jitter, slope = np.random.default_rng(0).uniform(-0.25, 0.25, len(sample)), contrast.values
    marks = []
    for number, name in enumerate(names):
        x = _beside(group, number + jitter, len(names)) if slope is None else slope.to_numpy()[sample]
        hover = [f"{sample_name}\n{name}" for sample_name in contrast.view.result.samples.index[sample]]
        marks.append(Points(x, values[sample, number], name=name, hover=hover, size=6, **style(number)))
    return marks


def _labels(table: pd.DataFrame) -> pd.Series:
    """Each circRNA's position, under its host's symbol if that is known."""
    return (table["gene"].astype(str) + "\n").where(table["gene"].notna(), "") + table["feature"]


def _beside(group: np.ndarray, number: np.ndarray | float, count: int) -> np.ndarray:
    return group + 0.8 * (number + 0.5) / count - 0.4


def _hit_panel(contrast: Contrast, is_shown: np.ndarray, reads: np.ndarray, title: str) -> Panel:
    members, tools = np.array(list(contrast.members.values())), contrast.view.result.tools
    points, marks = sample_points(contrast, is_shown, reads, tools), list[Mark]()
    for number in np.flatnonzero(reads.any(axis=0)).tolist():
        own = points[number]
        marks.append(replace(own, hover=list(map("{}: {:.1f}".format, own.hover, own.y))))
        if contrast.values is None:
            left, right = (_beside(np.arange(len(members)), number + side, len(tools)) for side in (-0.45, 0.45))
            means = members @ reads[:, number] / np.maximum(members.sum(axis=1), 1)
            marks.append(segments(left, right, means, means, name="Mean"))
    return reads_panel(contrast, marks, title)


def _scatter(
    contrast: Contrast, table: pd.DataFrame, x: str, y: str, *lines: Line, kinds: dict | None = None
) -> tuple[Panel, str]:
    """The rows in the name, colour and shape that `kinds` gives their outcome, and a note on any that are left out."""
    up, down = (words[0].upper() + words[1:] for words in (contrast.up, contrast.down))
    kinds = _UNCHANGED | (kinds or {"down": (down, BLUE, "triangle-down"), "up": (up, RED, "triangle-up")})
    places = np.column_stack([np.log(table[side]) if _AXES[side].log else table[side] for side in (x, y)])
    share = RANDOM_DOTS // min(len(contrast.view.contrasts), DRAWN_CONTRASTS)
    drawn, marks = table[thinned(places, share, table["outcome"].to_numpy())], list[Mark]()
    for kind, (name, colour, shape) in kinds.items():
        part, name = drawn[drawn["outcome"] == kind], f"{name} ({(table['outcome'] == kind).sum():,})"
        figures = _labels(part), part["log2_fold_change"], map(conclusions.p_text, part["p_adjusted"])
        hover = list(map("{}\nlog2 fold change {:z.2f}, adjusted p {}".format, *figures))
        rows = Rows(TABLE_KEY, contrast.view.listed.index.get_indexer(part.index))
        look = {"size": dot_size(len(table)) + (0 if shape == "circle" else 2.5), "shape": shape}
        marks.append(Points(part[x].to_numpy(), part[y].to_numpy(), colour, name=name, hover=hover, rows=rows, **look))
    # The hosts of the first hits are named. plotly.js leaves a margin around the points.
    named = np.flatnonzero((table["outcome"] != "unchanged") & table["gene"].notna())[:TOP_HITS]
    texts, weights = list(map(short, table["gene"].iloc[named])), np.full(len(table), 1 / max(len(table), 1))
    places, weights[named] = 0.06 + 0.88 * spanned(places), 1
    offsets = {width: name_offsets(places[named], texts, places, weights, size) for width, size in _PLOT_SIZES.items()}
    names = Names(places=table[[x, y]].to_numpy()[named], texts=texts, colours=[PALE] * len(named), offsets=offsets)
    return Panel(_AXES[x], _AXES[y], [*marks, *lines, names], height=360), thinning_note(len(drawn), len(table))
