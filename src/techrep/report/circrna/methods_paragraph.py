"""The methods paragraph of a circRNA run. It says only what the run's records show."""

from typing import Any

from techrep import __version__
from techrep.report.words import counted, listed, sentences
from techrep.steps.circrna.result import GlmmResult

_OFFSETS = {
    "tmm": "Library sizes were normalised by the trimmed mean of M-values (Robinson and Oshlack 2010).",
    "tmm-refined": "Library sizes started from the trimmed mean of M-values (Robinson and Oshlack 2010) and were "
    "refined on the circRNAs that did not change.",
    "none": "Library sizes were not normalised.",
}
_WEIGHTS = ", with weights from each test's precision and direction, and an estimate of the share of unchanged circRNAs"


def methods(result: GlmmResult) -> str:
    summary = result.summary
    used, sizes = summary["settings"], summary["circrnas"]
    least_tools = used["min_tools"] or min(2, len(result.tools))
    merged = summary["tools"]["near_identical"] if used["variant"] == "default" else []
    return sentences(
        f"Differential expression of circRNAs in {counted(len(result.samples), 'sample')} was tested with techrep "
        f"{__version__}, taking the back-splice counts of {listed(list(summary['tools']['formats']))} as repeated "
        "measurements of each sample (after Buratin et al. 2022).",
        *(
            f"The positions of {tool} were shifted by {start} (starts) and {end} (ends)."
            for tool, (start, end) in used["shift"].items()
        ),
        *(f"The counts of {listed(group)} were near-identical and were treated as one tool." for group in merged),
        f"Of {sizes['total']:,} circRNAs, {sizes['tested']:,} were found by at least {counted(least_tools, 'tool')} "
        f"and had at least {counted(used['min_reads'], 'read')} in one tool across the compared samples; these were "
        "tested.",
        _OFFSETS.get(used["normalization"]) or f"Library sizes were taken from the column {used['library_size']}.",
        f"Fold changes are relative to {summary['relative_to']}.",
        *(
            f"{tool} was modelled as reporting no count under {n}."
            for tool, n in summary["tools"]["floors"].items()
            if n > 1
        ),
        _model(result, used),
        bool(summary["linear_sources"])
        and "The ratio of circular to linear reads was tested with the pooled counts, taking each sample's linear "
        f"reads as the offset (source: {listed(list(summary['linear_sources']))}). Where these were unknown, they were "
        "predicted from the design and the other samples.",
        used["lfc_threshold"] > 0 and f"The tests were for a log2 fold change beyond {used['lfc_threshold']:g}.",
        "P-values were adjusted within each contrast (Benjamini and Hochberg 1995)"
        + (_WEIGHTS if used["variant"] == "default" else "")
        + f". A circRNA was called changed at an adjusted p-value of at most {used['fdr']:g}.",
        summary["calibration"]
        and f"The false positive rate was measured on up to {counted(used['permutations'], 'permutation')} of the "
        f"sample labels (seed {used['seed']}).",
    )


def _model(result: GlmmResult, used: dict[str, Any]) -> str:
    if used["variant"] == "default":
        return (
            "For each circRNA, the counts of the tools that reported it were pooled within each sample, allowing for "
            "each tool's own level and for the reads that tools share. The pooled counts were modelled as negative "
            f"binomial with the design {used['design']}, so that the sample is the unit of replication. Variances were "
            "shared across circRNAs by empirical Bayes, noisy samples were given less weight, and the likelihood-ratio "
            "test allowed for the variances' uncertainty."
        )
    effects = [name for name in result.variances if name not in ("feature", "gene", "dispersion", "log_likelihood")]
    return sentences(
        f"Each circRNA was fitted by maximum likelihood in a negative binomial mixed model with the design "
        f"{used['design']} and a random intercept for {listed(effects)}. A tool that did not report a circRNA",
        "counted as zero." if used["missing"] == "zero" else "was left out for it.",
        "Contrasts were tested by Wald tests, or by likelihood-ratio tests where a group had no reads."
        if used["test"] == "wald"
        else "Contrasts were tested by likelihood-ratio tests.",
    )
