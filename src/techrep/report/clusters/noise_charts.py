"""The figures that check the noise model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from techrep.kernels.sparse import gene_sums, some_rows
from techrep.noise.bearscc import BearsccNoise
from techrep.noise.model import NoiseModel
from techrep.report.charts import Axis, Chart, Charts, Conclusion, Line, Mark, Numbers, Panel, Points, dot_size
from techrep.report.colours import BLUE, GREY, PALETTE, style
from techrep.report.words import percent, sentences
from techrep.steps.clusters.result import Robustness
from techrep.steps.clusters.simulate import Simulator

SHOWN_BATCHES = 10
COMPARED_CELLS = 10_000
SHOWN_GENES = 1_000
SHOWN_MARKERS = 3
# A check passes if the typical dot is off by no more than this: a factor, or for zeros a share of the cells.
CLOSE_SPIKE_VARIANCE = 1.5
CLOSE_GENE_MEAN, CLOSE_GENE_VARIANCE = 1.1, 1.25
CLOSE_ZEROS = 0.05
_CURVE_POINTS = 60
_MEAN_COUNT = Axis("Mean count", log=True)
Curve = Callable[[pd.DataFrame, int], tuple[Numbers, Numbers]]


def noise_charts(result: Robustness) -> Charts:
    model, charts = result.model, {}
    if model is not None and model.spikes:
        charts["spike_variance"] = partial(spike_variance, model)
        charts["dropouts"] = partial(dropouts, model)
        if model.bearscc:
            charts["alpha"] = partial(alpha, model)
    if model is not None and model.noise != "genes" and result.observed is not None:
        charts["simulated"] = partial(simulated, model, result.observed, result.summary["seed"] or 0)
    if (check := result.summary.get("fit_check")) and check["clusters"]:
        charts["fit_check"] = partial(fit_check, check)
    return dict(charts)


def spike_variance(model: NoiseModel) -> Chart:
    spikes = pd.DataFrame(model.spikes)
    curve: Curve = _held_out_curve
    if model.bearscc:
        spikes["variance"] = spikes["sd"] ** 2
        curve = partial(_paper_curve, model, "mean", BearsccNoise.variance)
    spikes = spikes[spikes["variance"] > 0]
    span = [spikes["mean"].min(), spikes["mean"].max()]
    marks = [
        Line(span, span, GREY, "Sampling alone", dashed=True),
        *_by_batch(model, spikes, "mean", "variance", curve),
    ]
    return Chart(
        "Noise of the spike-ins",
        sentences(
            "Every cell got the same spike-ins, so their variance is technical. The dots should follow the solid line,",
            "which is fitted to them." if model.bearscc else "which predicts each one from all the others.",
            _only_first_batches(model),
        ),
        [Panel(_MEAN_COUNT, Axis("Variance" if model.bearscc else "Variance, given depth", log=True), marks)],
        _variance_fits(model, spikes),
    )


def _variance_fits(model: NoiseModel, spikes: pd.DataFrame) -> Conclusion:
    predicted = _on_line(model, spikes, "mean", BearsccNoise.variance) if model.bearscc else spikes["held_out_variance"]
    errors = np.log(predicted / spikes["variance"]).abs().groupby(spikes["batch"]).median().dropna()
    if not len(errors):
        return Conclusion("Too few spike-ins vary to check the model.", True)
    factor = float(np.exp(errors.max()))
    where = f" in the worst batch, {errors.idxmax()}" if len(model.batch_names) > 1 else ""
    figure = f"a typical spike-in's variance is {factor:.2f} times above or below the line{where}"
    if factor <= CLOSE_SPIKE_VARIANCE:
        return Conclusion(f"The noise model fits the spike-ins: {figure}.")
    return Conclusion(f"The noise model fits the spike-ins poorly: {figure}. Treat the scores as rough.", True)


def dropouts(model: NoiseModel) -> Chart:
    spikes = pd.DataFrame(model.spikes)
    if model.bearscc:
        curve = partial(_paper_curve, model, "molecules", _dropout)
        marks = _by_batch(model, spikes[spikes["molecules"] > 0], "molecules", "zero_share", curve)
        x, reading = Axis("Molecules per cell", log=True), "The line sets how often the replicates lose a count."
        known = spikes[spikes["molecules"] > 0]
        expected = _on_line(model, known, "molecules", _dropout)
        gap = float((known["zero_share"] - expected).abs().mean())
        said = f"The line {'fits' if gap <= CLOSE_ZEROS else 'does not fit'} the drop-outs: a spike-in is off it by"
        conclusion = Conclusion(f"{said} {percent(gap)} of the cells, on average.", gap > CLOSE_ZEROS)
    else:
        means = np.geomspace(spikes["mean"].min(), spikes["mean"].max(), _CURVE_POINTS)
        marks = [Line(means, np.exp(-means), GREY, "Sampling alone", dashed=True)]
        marks += _by_batch(model, spikes, "mean", "zero_share", None)
        x, reading = _MEAN_COUNT, "Dots above the dashed line are missed more often than sampling alone explains."
        gap = float((spikes["zero_share"] - np.exp(-spikes["mean"])).mean())
        conclusion = Conclusion(
            f"Sampling explains the drop-outs: the average spike-in is off by {percent(abs(gap))} of the cells."
            if gap <= CLOSE_ZEROS
            else f"Spike-ins are missed in {percent(gap)} more of the cells than sampling alone explains, on average. "
            "That is usual for amplified reads and for cells of uneven depth, and the model allows for both."
        )
    return Chart(
        "Drop-outs",
        sentences("The rarer a spike-in, the more cells miss it altogether.", reading, _only_first_batches(model)),
        [Panel(x, Axis("Cells with no count", (-0.03, 1.03), percent=True), marks)],
        conclusion,
    )


def alpha(model: NoiseModel) -> Chart:
    curve = partial(_paper_curve, model, "mean", BearsccNoise.mixing)
    spikes = pd.DataFrame(model.spikes)
    typical = _on_line(model, spikes, "mean", BearsccNoise.mixing).median()
    return Chart(
        "Shape of the noise (alpha)",
        sentences(
            "Counts are redrawn from a mix of two distributions: alpha is 0 for pure Poisson and 1 for pure negative "
            "binomial. The replicates use the line; a wide scatter about it is usual.",
            _only_first_batches(model),
        ),
        [
            Panel(
                _MEAN_COUNT,
                Axis("Alpha", (-0.03, 1.03)),
                _by_batch(model, spikes, "mean", "alpha", curve),
            )
        ],
        Conclusion(
            f"The replicates' noise is mostly {'negative binomial' if typical > 0.5 else 'Poisson'}: for a typical "
            f"spike-in, alpha is {typical:.2f} on the line and {spikes['alpha'].median():.2f} as measured."
        ),
    )


def simulated(model: NoiseModel, observed: AnnData, seed: int) -> Chart:
    cells = np.sort(np.random.default_rng(0).permutation(observed.n_obs)[:COMPARED_CELLS])
    simulator = Simulator(model, observed)
    both = [gene_sums(some_rows(simulator.rows(replicate, seed), cells)) / len(cells) for replicate in (0, 1)]
    means = np.array([sums[1] for sums in both])
    variances = np.array([sums[2] - sums[1] ** 2 for sums in both])
    zeros = np.array([1 - sums[0] for sums in both])
    varying = np.flatnonzero((variances > 0).all(axis=0))
    ranked = varying[np.argsort(means[0, varying], kind="stable")]
    genes = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), SHOWN_GENES)).round().astype(int)]
    panels = []
    for title, values in (("Mean count", means), ("Variance", variances), ("Cells with no count", zeros)):
        (x, y), is_share = values[:, genes], values is zeros
        span = [0, 1] if is_share or not len(genes) else [min(x.min(), y.min()), max(x.max(), y.max())]
        hover = [
            f"{gene}\nObserved {a:.3g}, simulated {b:.3g}"
            for gene, a, b in zip(observed.var_names[genes], x, y, strict=True)
        ]
        marks: list[Mark] = [Points(x, y, hover=hover, size=0.7 * dot_size(len(x))), Line(span, span, dashed=True)]
        axes = [Axis(name, log=not is_share, percent=is_share) for name in ("Observed", "Simulated")]
        panels.append(Panel(axes[0], axes[1], marks, title))
    return Chart(
        "Observed against simulated",
        sentences(
            "Each dot is a gene, in the real counts and in the first simulated replicate. A replicate that looks like "
            "the real experiment puts the dots on the diagonal.",
            model.bearscc and "This model adds noise on top of the observed counts, so variances lie above it.",
            len(genes) < len(varying) and f"Shown are {len(genes):,} genes, from the rarest to the most abundant.",
        ),
        panels,
        _replicate_fits(means[:, varying], variances[:, varying], zeros[:, varying]),
    )


def _replicate_fits(means: np.ndarray, variances: np.ndarray, zeros: np.ndarray) -> Conclusion:
    """Each array has the observed genes in its first row, and the simulated ones in its second."""
    if not means.size:
        return Conclusion("No gene varies, so there is nothing to compare.", True)
    mean, variance = (float(np.median(values[1] / values[0])) for values in (means, variances))
    gap = float(np.mean(zeros[1] - zeros[0]))
    fits = (
        max(mean, 1 / mean) <= CLOSE_GENE_MEAN
        and max(variance, 1 / variance) <= CLOSE_GENE_VARIANCE
        and abs(gap) <= CLOSE_ZEROS
    )
    return Conclusion(
        sentences(
            "The replicate looks like the real counts." if fits else "The replicate differs from the real counts.",
            f"A typical gene has {mean:.2f} times its real mean and {variance:.2f} times its real variance, and is "
            f"missing from {percent(abs(gap))} {'more' if gap > 0 else 'fewer'} of the cells.",
            variance > CLOSE_GENE_VARIANCE and "Clusters may therefore look less stable than they are.",
            1 / variance > CLOSE_GENE_VARIANCE and "Clusters may therefore look more stable than they are.",
        ),
        not fits,
    )


def fit_check(check: dict[str, Any]) -> Chart:
    table, panels = pd.DataFrame(check["clusters"]), []
    for title, figure, is_share in (
        ("Markers' log2 change", "log2_change", False),
        ("Other cells with a count of them", "detection_elsewhere", True),
    ):
        x, y = table[f"observed_{figure}"], table[f"simulated_{figure}"]
        span = [0, 1.05 * max(x.max(), y.max())]
        marks: list[Mark] = [Line(span, span, dashed=True)]
        for number, (name, rows) in enumerate((("Kept apart", table["passed"]), ("Not matched", ~table["passed"]))):
            hover = [
                f"Cluster {cluster}: {', '.join(markers[:SHOWN_MARKERS])}\nObserved {a:.3g}, simulated {b:.3g}"
                for cluster, markers, a, b in zip(
                    table["cluster"][rows], table["markers"][rows], x[rows], y[rows], strict=True
                )
            ]
            if hover:
                marks.append(Points(x[rows].to_numpy(), y[rows].to_numpy(), name=name, hover=hover, **style(number)))
        panels.append(Panel(Axis("Observed", percent=is_share), Axis("Simulated", percent=is_share), marks, title))
    return Chart(
        "Do the replicates keep the clusters apart?",
        "Each dot is a cluster, with its clearest marker genes compared between its cells and all others. The dots "
        "should lie on the diagonal. Replicates that blur a cluster put its log2 change below the line.",
        panels,
        Conclusion(check["verdict"], not check["passed"]),
    )


def _by_batch(model: NoiseModel, spikes: pd.DataFrame, x: str, y: str, curve: Curve | None) -> list[Mark]:
    marks: list[Mark] = []
    several = len(model.batch_names) > 1
    for number, batch in enumerate(model.batch_names[:SHOWN_BATCHES]):
        part = spikes[spikes["batch"] == batch].sort_values(x, kind="stable")
        hover = [f"{name}\nMean count {mean:.3g}" for name, mean in zip(part["spike"], part["mean"], strict=True)]
        name = f"Batch {batch}" if several else "Spike-in"
        marks.append(Points(part[x].to_numpy(), part[y].to_numpy(), name=name, hover=hover, **style(number)))
        if curve and len(part):
            along, fitted = curve(part, number)
            marks.append(Line(along, fitted, PALETTE[number] if several else BLUE, "" if several else "Model"))
    return marks


def _held_out_curve(part: pd.DataFrame, batch: int) -> tuple[Numbers, Numbers]:
    return part["mean"].to_numpy(), part["held_out_variance"].to_numpy()


def _paper_curve(
    model: NoiseModel, x: str, line: Callable[[BearsccNoise, np.ndarray], np.ndarray], part: pd.DataFrame, batch: int
) -> tuple[Numbers, Numbers]:
    along = np.geomspace(part[x].min(), part[x].max(), _CURVE_POINTS)
    return along, line(model.bearscc[batch], along)


def _dropout(noise: BearsccNoise, molecules: np.ndarray) -> np.ndarray:
    return np.clip(noise.dropout(molecules), 0, 1)


def _on_line(
    model: NoiseModel, spikes: pd.DataFrame, x: str, line: Callable[[BearsccNoise, np.ndarray], np.ndarray]
) -> pd.Series:
    """What the paper's line for its batch gives each spike-in."""
    noise = dict(zip(model.batch_names, model.bearscc, strict=True))
    return spikes.groupby("batch")[x].transform(lambda values: line(noise[values.name], values.to_numpy()))


def _only_first_batches(model: NoiseModel) -> str:
    return f"Only the first {SHOWN_BATCHES} batches are shown." if len(model.batch_names) > SHOWN_BATCHES else ""
