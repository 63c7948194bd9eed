"""The published model and its relatives: one maximum likelihood fit for each circRNA, with nothing shared."""

from collections.abc import Sequence

import numpy as np

from techrep.glmm.chunks import Columns, map_chunks
from techrep.glmm.design import Design, null_basis
from techrep.glmm.fitter import LOOSE_TOLERANCE, fit_mixed_models
from techrep.glmm.inference import Tests, chi_squared_tail, t_quantile
from techrep.glmm.measurements import Measurements

# A variance below this counts as zero, and the fit as being on the boundary.
BOUNDARY_VARIANCE = 1e-5
# Each step of the search is one call for all circRNAs of a chunk, so long chunks pay.
_CHUNK_ROWS = 2048


def paper_tests(
    data: Measurements,
    design: Design,
    threads: int,
    label: str = "",
    *,
    effects: Sequence[str] = ("tool",),
    missing_is_zero: bool,
    wald: bool = False,
) -> Tests:
    """Fit random intercepts for `effects` ("tool", "sample" or both) and for the design's own factors."""
    n_samples, n_tools = data.sizes.shape
    sample, tool = np.divmod(np.arange(n_samples * n_tools), n_tools)
    named = {name: {"tool": tool, "sample": sample}[name] for name in effects}
    named |= {name: levels[sample] for name, levels in design.factors.items()}
    factors, matrix, offset = list(named.values()), design.matrix[sample], np.log(data.sizes).ravel()
    tool_factor = list(named).index("tool") if "tool" in named else None

    def test(rows: np.ndarray) -> Columns:
        part = data.take(rows)
        counts = np.where(part.reported[:, None, :] | missing_is_zero, part.counts, np.nan).reshape(len(rows), -1)
        full = fit_mixed_models(counts, offset, matrix, factors, effects_of=tool_factor)
        estimate = full.coefficients @ design.weights.T
        variance = np.einsum("cj,gjk,ck->gc", design.weights, full.covariance, design.weights)
        statistic = estimate**2 / variance
        for at, contrast in enumerate(design.contrasts):
            # Wald's statistic goes to zero as a group's mean does.
            by_ratio = np.flatnonzero(part.has_empty_group(contrast.groups) | (not wald or not contrast.is_signed))
            basis = null_basis(contrast.weights)
            null = fit_mixed_models(counts[by_ratio], offset, matrix @ basis, factors)
            best = full.log_likelihood[by_ratio]
            if (below := np.flatnonzero(best < null.log_likelihood - LOOSE_TOLERANCE)).size:
                start = np.c_[null.coefficients @ basis.T, np.sqrt(null.variances)][below]
                again = fit_mixed_models(counts[by_ratio[below]], offset, matrix, factors, start=start)
                best[below] = again.log_likelihood
            statistic[by_ratio, at] = np.where(null.converged, 2 * (best - null.log_likelihood), np.nan)
        p_value = np.column_stack(
            [chi_squared_tail(statistic[:, at], len(c.weights)) for at, c in enumerate(design.contrasts)]
        )
        low, high = _interval(estimate, np.sqrt(variance), statistic)
        absent = np.full((len(rows), n_tools), np.nan)
        return {
            "estimate": estimate,
            "variance": variance,
            "p_value": np.where(full.converged[:, None], p_value, np.nan),
            "low": low,
            "high": high,
            "variances": full.variances,
            "effects": absent if tool_factor is None else full.effects,
            "effect_variance": absent if tool_factor is None else full.effect_variance,
            "log_likelihood": full.log_likelihood,
        }

    found = map_chunks(test, np.arange(len(data.counts)), threads, label, _CHUNK_ROWS)
    observed = data.reported | missing_is_zero
    return Tests(
        estimate=found["estimate"],
        se=np.sqrt(found["variance"]),
        df=np.full(found["estimate"].shape, np.inf),
        p_value=found["p_value"],
        low=found["low"],
        high=found["high"],
        null_se=np.full(found["estimate"].shape, np.nan),
        boundary=found["variances"].min(axis=1) < BOUNDARY_VARIANCE,
        variances=dict(zip([*named, "dispersion"], np.roll(found["variances"].T, -1, axis=0), strict=True)),
        tool_effects=np.where(observed, found["effects"], np.nan),
        tool_effect_se=np.where(observed, np.sqrt(found["effect_variance"]), np.nan),
        log_likelihood=found["log_likelihood"],
    )


def _interval(estimate: np.ndarray, se: np.ndarray, statistic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wald's interval, but on the side of zero with the standard error that gives the test's statistic."""
    size = np.abs(estimate)
    inner = np.where(statistic > 1, size / np.sqrt(np.maximum(statistic, 1)), np.maximum(se, size))
    below, above = (t_quantile(np.inf) * np.where(side, inner, se) for side in (estimate > 0, estimate <= 0))
    return estimate - below, estimate + above
