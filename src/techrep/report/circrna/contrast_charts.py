"""The figures of one contrast."""

import numpy as np
import pandas as pd

from techrep.glmm.chunks import spread_over
from techrep.report.charts import Axis, Bars, Chart, Line, Mark, Panel, Points, Texts, categories, dot_size, segments
from techrep.report.circrna.groups import Groups, normalised_counts
from techrep.report.colours import BLUE, INK, PALE, RED, style
from techrep.report.layout import stratified_sample
from techrep.report.words import sentences
from techrep.steps.circrna.ratio import ON_ITS_OWN, WITH_HOST
from techrep.steps.circrna.result import GlmmResult

BINS = 20
TOP_HITS = 6
SHOWN_SAMPLES = 120
SHOWN_OF_EACH_KIND = 2_000
RELATIONS = {WITH_HOST: (BLUE, "With its host", "square"), ON_ITS_OWN: (RED, "On its own", "diamond")}
_CHANGE = Axis("Fold change (log2)")


def tested(result: GlmmResult, groups: Groups) -> pd.DataFrame:
    """The rows with a p-value, the smallest first."""
    table = result.results
    return table[(table["contrast"] == groups.name) & table["p_value"].notna()].sort_values("p_value", kind="stable")


def labels(table: pd.DataFrame) -> pd.Series:
    """Each circRNA's position, under its host's symbol if that is known."""
    return (table["gene"].astype(str) + "\n").where(table["gene"].notna(), "") + table["feature"]


def volcano(result: GlmmResult, groups: Groups) -> Chart:
    table = tested(result, groups)
    table = table.assign(evidence=-np.log10(table["p_value"].clip(lower=1e-300)))
    marks, note = _by_outcome(result, groups, table, "log2_fold_change", "evidence")
    return Chart(
        f"Volcano plot: {groups.title}",
        sentences(
            "Each dot is a circRNA: the further from the middle, the larger its change, and the higher, the stronger "
            "the evidence. A log2 fold change of 1 is a doubling"
            + ("." if groups.values is None else f" for each unit of {groups.values.name}."),
            note,
        ),
        [Panel(_CHANGE, Axis("Evidence (-log10 p)"), marks, height=360)],
    )


def ma(result: GlmmResult, groups: Groups) -> Chart:
    table = tested(result, groups)
    marks, note = _by_outcome(result, groups, table, "base_mean", "log2_fold_change")
    level = Line([table["base_mean"].min(), table["base_mean"].max()], [0, 0], INK, width=1)
    return Chart(
        f"MA plot: {groups.title}",
        sentences(
            "Change against abundance. The cloud should be centred on zero, and wider on the left, where few reads "
            "make the changes noisy.",
            note,
        ),
        [Panel(Axis("Mean reads per sample", log=True), _CHANGE, [*marks, level], height=360)],
    )


def ratio(result: GlmmResult, groups: Groups) -> Chart:
    table = tested(result, groups).dropna(subset="host_log2_fold_change")
    kinds = {"": (PALE, "No clear change", "circle")} | RELATIONS
    marks, note = _points(table, table["host_relation"].fillna(""), kinds, "host_log2_fold_change", "log2_fold_change")
    reach = table["host_log2_fold_change"].abs().max()
    return Chart(
        f"circRNAs against their host genes: {groups.title}",
        sentences(
            "Each dot is a circRNA whose linear reads are known. Along the dashed line, a circRNA changed as much as "
            "its host gene did. The further above or below it, the more the ratio of circular to linear reads changed.",
            note,
        ),
        [
            Panel(
                Axis("The host's fold change (log2)"),
                Axis("The circRNA's fold change (log2)"),
                [*marks, Line([-reach, reach], [-reach, reach], INK, "The same change", dashed=True)],
                height=360,
            )
        ],
    )


def p_values(result: GlmmResult, groups: Groups) -> Chart:
    counts, edges = np.histogram(tested(result, groups)["p_value"], BINS, (0, 1))
    hover = [
        f"{count:,} with p from {low:.2f} to {low + 1 / BINS:.2f}"
        for count, low in zip(counts, edges[:-1], strict=True)
    ]
    marks: list[Mark] = [
        Bars(edges[:-1] + 0.5 / BINS, counts, hover=hover, thickness=0.92 / BINS, horizontal=False),
        Line([0, 1], [counts.mean()] * 2, INK, "If nothing had changed", dashed=True),
    ]
    return Chart(
        f"P-values: {groups.title}",
        "A healthy test gives a flat histogram, with a peak on the left if some circRNAs changed. A hump in the middle "
        "or a steep rise to the right suggests very few reads, or a factor that the design lacks.",
        [Panel(Axis("p-value", (0, 1)), Axis("circRNAs"), marks, height=240)],
    )


def top_hits(result: GlmmResult, groups: Groups) -> Chart:
    top = tested(result, groups).head(TOP_HITS)
    counts = normalised_counts(result, result.features.get_indexer(top["feature"]))
    design = result.summary["design"]
    changed = int((top["p_adjusted"] <= result.summary["settings"]["fdr"]).sum())
    return Chart(
        f"The top circRNAs, tool by tool: {groups.title}",
        sentences(
            "The reads of the circRNAs with the smallest p-values, scaled for library size: one mark for each sample "
            "and tool. A convincing change shows in every tool that found the circRNA, and not in one sample alone.",
            len(design["factors"] + design["numeric"] + design["random"]) > 1
            and "Unlike the test, these reads are not adjusted for the design's other terms.",
            not changed and "None of these is significant.",
            sum(mask.sum() for mask in groups.members.values()) > SHOWN_SAMPLES
            and f"The marks are a random {SHOWN_SAMPLES} of the samples.",
        ),
        [
            _hit_panel(result, groups, reads, f"{feature}\nadjusted p = {p:.2g}")
            for reads, feature, p in zip(counts, labels(top), top["p_adjusted"], strict=True)
        ],
    )


def _hit_panel(result: GlmmResult, groups: Groups, reads: np.ndarray, title: str) -> Panel:
    members = np.array(list(groups.members.values()))
    group, sample = np.nonzero(members)
    shown = stratified_sample(group, SHOWN_SAMPLES, np.random.default_rng(0))
    group, sample = group[shown], sample[shown]
    marks: list[Mark] = []
    width = 0.8 / len(result.tools)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(sample)) * width
    for number in np.flatnonzero(reads.any(axis=0)).tolist():
        tool, y, shift = result.tools[number], reads[sample, number], (number + 0.5) * width - 0.4
        x = group + shift + jitter if groups.values is None else groups.values.to_numpy()[sample]
        hover = [f"{name}\n{tool}: {value:.1f}" for name, value in zip(result.samples.index[sample], y, strict=True)]
        marks.append(Points(x, y, name=tool, hover=hover, size=6, **style(number)))
        if groups.values is None:
            at, means = np.arange(len(members)) + shift, members @ reads[:, number] / np.maximum(members.sum(axis=1), 1)
            marks.append(segments(at - 0.45 * width, at + 0.45 * width, means, means, "Mean"))
    axis = categories(list(groups.members)) if groups.values is None else Axis(str(groups.values.name))
    return Panel(axis, Axis("Reads"), marks, title, height=210)


def _by_outcome(result: GlmmResult, groups: Groups, table: pd.DataFrame, x: str, y: str) -> tuple[list[Mark], str]:
    changed = table["p_adjusted"] <= result.summary["settings"]["fdr"]
    kinds = {
        "": (PALE, "No clear change", "circle"),
        "down": (BLUE, groups.lower, "triangle-down"),
        "up": (RED, groups.higher, "triangle-up"),
    }
    return _points(table, np.select([~changed, table["log2_fold_change"] > 0], ["", "up"], "down"), kinds, x, y)


def _points(
    table: pd.DataFrame, kind: np.ndarray | pd.Series, kinds: dict[str, tuple[str, str, str]], x: str, y: str
) -> tuple[list[Mark], str]:
    """The points in each kind's colour, name and shape, and a sentence if some were left out."""
    marks: list[Mark] = []
    shown, size = 0, dot_size(len(table))
    for key, (colour, name, shape) in kinds.items():
        part = table[kind == key]
        label, best = f"{name} ({len(part):,})", SHOWN_OF_EACH_KIND // 2
        rest = part.iloc[best:]
        part = pd.concat([part.iloc[:best], rest.iloc[spread_over(rest["base_mean"].to_numpy(), best)]])
        hover = [
            f"{feature}\nlog2 fold change {change:.2f}, adjusted p {p:.2g}"
            for feature, change, p in zip(labels(part), part["log2_fold_change"], part["p_adjusted"], strict=True)
        ]
        larger = size if shape == "circle" else size + 2.5
        marks.append(Points(part[x].to_numpy(), part[y].to_numpy(), colour, label, hover, larger, shape))
        shown += len(part)
    note = f"The dense parts are thinned: {shown:,} of {len(table):,} are drawn." if shown < len(table) else ""
    return [*marks, *_symbols(table, table[(kind != "") & table["gene"].notna()], x, y)], note


def _symbols(table: pd.DataFrame, hits: pd.DataFrame, x: str, y: str) -> list[Mark]:
    """The hosts of the first hits, each just above its point. One that would cover another is left out."""
    across = np.log if x == "base_mean" else np.asarray
    width, height = (np.ptp(values) if len(table) else 0 for values in (across(table[x]), table[y]))
    named = hits.iloc[:0]
    for at in range(min(len(hits), 5 * TOP_HITS)):
        hit = hits.iloc[[at]]
        apart = np.abs(across(named[x]) - across(hit[x].item())) > 0.14 * width
        if len(named) < TOP_HITS and (apart | ((named[y] - hit[y].item()).abs() > 0.06 * height)).all():
            named = hits.loc[[*named.index, *hit.index]]
    texts = Texts(named[x].to_numpy(), named[y].to_numpy() + 0.04 * height, named["gene"].tolist())
    return [texts] if len(named) else []
