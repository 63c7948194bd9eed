import numpy as np
import pytest
from scipy import stats

from techrep.glmm.discoveries import adjusted_p_values, benjamini_hochberg


def test_benjamini_hochberg_matches_scipy():
    p_values = np.random.default_rng(0).beta(0.4, 1, 300).round(2)
    adjusted = benjamini_hochberg(np.r_[np.nan, p_values])
    np.testing.assert_allclose(adjusted, np.r_[np.nan, stats.false_discovery_control(p_values)])


@pytest.mark.parametrize(("share", "rising", "gain"), [(0, 0.5, 0), (0.1, 0.5, 1.05), (0.1, 0, 1.3), (0.4, 0.2, 1.15)])
def test_the_weights_find_more_and_hold_the_rate(share, rising, gain):
    rng = np.random.default_rng(0)
    false_shares, found, found_plainly = [], 0, 0
    for _ in range(500):
        se, is_changed = rng.lognormal(-0.5, 0.5, 1000), rng.random(1000) < share
        estimate = rng.normal(is_changed * np.where(rng.random(1000) < rising, 1, -1), se)
        p_values = 2 * stats.norm.sf(np.abs(estimate / se))
        called = adjusted_p_values(p_values, se, estimate) <= 0.1
        false_shares.append((called & ~is_changed).sum() / max(called.sum(), 1))
        found += (called & is_changed).sum()
        found_plainly += ((benjamini_hochberg(p_values) <= 0.1) & is_changed).sum()
    assert np.mean(false_shares) <= 0.1 + stats.sem(false_shares)
    assert found >= gain * found_plainly
