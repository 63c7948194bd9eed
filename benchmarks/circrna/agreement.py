"""The fitter against the glmmTMB fits of 300 real circRNAs that the tests keep."""

import sys

import numpy as np
import pandas as pd

from benchmarks.measuring import PROJECT, show

MODELS = {"paper": "~ condition + (1|tool)", "crossed": "~ condition + (1|tool) + (1|sample)"}

if __name__ == "__main__":
    sys.path.insert(0, str(PROJECT / "tests"))
    from glmm.cases import HERE, liver

    reference = pd.read_csv(HERE / "glmmtmb.tsv", sep="\t")
    rows = {}
    for model, design in MODELS.items():
        result, chosen = liver(PROJECT.parent / "shared", design=design)
        theirs = reference[reference["model"] == model].reset_index()
        ours = result.results.merge(result.variances).set_index("feature").loc[result.features[chosen]].reset_index()
        gain = ours["log_likelihood"] - theirs["log_likelihood"]
        same = (gain.abs() < 1e-4) & (ours["status"] != "group_all_zero")
        difference = (ours["log2_fold_change"] * np.log(2) - theirs["coefficient"])[same].abs()
        inflated = theirs["reported_log_likelihood"] > ours["log_likelihood"] + 1e-3
        least_size = np.exp(theirs["log_size"][inflated].min())
        rows[model] = {
            "Our largest shortfall": f"{max(-gain.min(), 0):.0e}",
            "Ours higher by 0.001": str((gain > 1e-3).sum()),
            "Same finite optimum": str(same.sum()),
            "Largest difference in the coefficient": f"{difference.max():.0e}",
            "Differences over 0.001": str((difference > 1e-3).sum()),
            "Largest, where glmmTMB's size is under 1e9": f"{difference[theirs['log_size'] < np.log(1e9)].max():.0e}",
            "glmmTMB prints a higher value": f"{inflated.sum()} (size over {least_size:.0e})",
        }
    show("Log-likelihoods and coefficients", rows)
