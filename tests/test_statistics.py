"""Verdicts on simulated studies whose true effects are known."""

import itertools

import numpy as np
import pytest
from scipy import stats

from lspsearch.analysis import confirmation, importance, quantiles
from lspsearch.analysis.agreement import agreement, kendall_among, near_pairs
from lspsearch.analysis.blocked import Blocked, detectable, seeds_needed
from lspsearch.analysis.rows import TrialRow, VariantRow
from lspsearch.analysis.verdicts import judge
from lspsearch.storage.design import Design, Variant

GRID = [{"kernel": kernel, "start": start} for kernel, start in itertools.product((5, 7, 9), (1, 2, 3))]


def simulate(rng, effects, seeds, sd=1):
    """The seeds themselves differ by more than the noise, as real ones do."""
    return 50 + np.array(effects)[:, None] + rng.normal(0, 2, seeds) + rng.normal(0, sd, (len(effects), seeds))


def judged(scores, margin=1.0, grid=(), by_class=None):
    names = ["baseline", *(f"v{n}" for n in range(1, len(scores)))]
    cells = grid if grid and isinstance(grid[0], tuple) else zip(grid, range(len(grid)), strict=True)
    design = Design(
        [Variant(name, None, 0, "scratch") for name in names], [(c, names[n]) for c, n in cells], 3, margin, []
    )
    by_class = scores[..., None] if by_class is None else by_class
    rows = [VariantRow(n, "COMPLETE", "", variant=name) for n, name in enumerate(names)]
    return judge(design, rows, [dict(enumerate(own)) for own in by_class], list("abc"[: by_class.shape[2]]))


def claims(ablation):
    return any(one.verdict in ("better", "worse", "interact") for one in ablation.variants + ablation.effects)


@pytest.mark.parametrize(("variants", "grid", "studies"), [(2, (), 1000), (9, (), 1000), (9, GRID, 500)])
def test_no_effect_gives_few_verdicts_however_often_one_looks(variants, grid, studies):
    rng = np.random.default_rng(0)
    first = ever = 0
    for _ in range(studies):
        scores = simulate(rng, [0] * variants, 10)
        looks = [claims(judged(scores[:, :seeds], 1e-9, grid)) for seeds in range(3, 11)]
        first, ever = first + looks[0], ever + any(looks)
    assert 0 < first < ever <= 0.05 * studies


@pytest.mark.parametrize("grid", [(), GRID])
def test_an_effect_of_4_sd_among_8_comparisons_is_found_with_3_seeds(grid):
    rng = np.random.default_rng(1)
    found = [judged(simulate(rng, [0, 4] + [0] * 7, 3), grid=grid).variants[1].verdict for _ in range(1000)]
    assert found.count("better") >= 800
    assert "worse" not in found


@pytest.mark.parametrize("sd", [0.1, 0.5])
def test_an_effect_at_the_margin_is_seldom_equivalent_and_a_smaller_one_is(sd):
    rng = np.random.default_rng(2)
    at_margin = inside = 0
    for _ in range(300):
        scores = simulate(rng, [0, 1, -1, 0], 10, sd)
        looks = [[row.verdict for row in judged(scores[:, :seeds]).variants] for seeds in range(3, 11)]
        at_margin += any("equivalent" in verdicts[1:3] for verdicts in looks)
        inside += any(verdicts[3] == "equivalent" for verdicts in looks)
    assert at_margin <= 15
    assert inside >= (300 if sd == 0.1 else 100)


def test_all_intervals_at_all_looks_cover_together_and_are_not_needlessly_wide():
    rng = np.random.default_rng(3)
    covered = 0
    for _ in range(1000):
        effects = np.append(0, rng.normal(0, 2, 4))
        scores = simulate(rng, effects, 10)
        looks = (judged(scores[:, :seeds]).variants for seeds in range(3, 11))
        covered += all(r.difference_low < effects[r.number] < r.difference_high for rows in looks for r in rows[1:])
    assert 950 <= covered <= 985


@pytest.mark.parametrize(("effect", "margin"), [(3, 1), (1.5, 1), (0.3, 2)])
def test_the_seeds_needed_give_a_verdict_four_times_in_five(effect, margin):
    rng = np.random.default_rng(4)
    needed = seeds_needed(effect, 2**0.5, margin, 9, 8)

    def decided(seeds):
        studies = (judged(simulate(rng, [0, effect] + [0] * 7, seeds), margin) for _ in range(500))
        return np.mean([study.variants[1].verdict != "undecided" for study in studies])

    assert 0.74 < decided(needed) < 0.93
    assert decided(needed * 2 // 3) < 0.75


def test_the_seeds_needed_that_three_seeds_estimate_are_about_right():
    rng = np.random.default_rng(5)
    said = [judged(simulate(rng, [0, 1.5] + [0] * 7, 3)).variants[1].seeds_needed for _ in range(500)]
    assert np.median(list(filter(None, said))) == pytest.approx(seeds_needed(1.5, 2**0.5, 1, 9, 8), rel=0.25)


def test_the_detectable_effect_has_its_power_by_the_noncentral_t():
    critical = stats.t.isf(0.05 / 12 / 8 / 2, 32)
    assert stats.nct.sf(critical, 32, detectable(1, 5, 9, 8) * 5**0.5) == pytest.approx(0.8, abs=0.01)


def test_with_one_variant_it_is_the_paired_t_test():
    scores = simulate(np.random.default_rng(6), [0, 1], 4)
    row = judged(scores).variants[1]
    expected = stats.ttest_rel(scores[1], scores[0]).confidence_interval(1 - 0.05 / 6)
    assert (row.difference_low, row.difference_high) == pytest.approx(expected)


def test_the_pooled_variance_is_that_of_a_least_squares_fit():
    scores = simulate(np.random.default_rng(7), [0, 1, 5, 2], 5)
    design = np.hstack([np.repeat(np.eye(4), 5, 0), np.tile(np.eye(5), (4, 1))[:, 1:]])
    assert Blocked(scores).sd ** 2 == pytest.approx(np.linalg.lstsq(design, scores.ravel())[1][0] / (20 - 8))


@pytest.mark.parametrize("noisy", [0, 1])
def test_a_far_noisier_variant_neither_gets_false_verdicts_nor_swamps_the_rest(noisy):
    rng, sd = np.random.default_rng(8), np.ones((9, 1))
    sd[noisy] = 6
    studies = [judged(simulate(rng, [0] * 9, 5, sd)) for _ in range(500)]
    assert sum(study.variants[1].pooled for study in studies) < 30
    assert sum(map(claims, studies)) <= 25
    assert np.median([study.noise_sd for study in studies]) == pytest.approx(1, abs=0.05)


def test_main_effects_and_interactions_by_hand():
    rng = np.random.default_rng(9)
    additive = [{5: 0, 7: 2, 9: 3}[cell["kernel"]] - (cell["start"] == 3) * 1.5 for cell in GRID]
    effects = judged(simulate(rng, additive, 3, 1e-3), grid=GRID).effects
    assert [(e.contrast, round(e.difference, 1), e.verdict) for e in effects[:4]] == [
        ("kernel from 5 to 7", 2, "better"),
        ("kernel from 5 to 9", 3, "better"),
        ("start from 1 to 2", 0, "equivalent"),
        ("start from 1 to 3", -1.5, "worse"),
    ]
    assert (effects[4].factors, effects[4].verdict) == (["kernel", "start"], "independent")
    crossed = judged(simulate(rng, [(c["kernel"] - 5) * (c["start"] - 1) for c in GRID], 3, 1e-3), grid=GRID).effects[4]
    assert (crossed.contrast, crossed.verdict) == ("kernel from 5 to 9 x start from 1 to 3", "interact")
    assert crossed.difference == pytest.approx(8, abs=0.01)


def test_a_level_is_not_tried_where_it_has_no_effect():
    """With a ratio of 0 both kernels are the baseline, which must neither dilute nor fake an effect."""
    cells = [({"ratio": ratio, "kernel": kernel}, 0) for ratio, kernel in ((0, 5), (0, 9))]
    cells += [({"ratio": r, "kernel": k}, n) for n, (r, k) in enumerate(itertools.product((0.5, 1), (5, 9)), 1)]
    effects = judged(simulate(np.random.default_rng(10), [0, 1, 5, 2, 6], 3, 1e-3), grid=cells).effects
    assert [round(effect.difference, 1) for effect in effects] == [3, 4, 4, 0]
    assert effects[3].verdict == "independent"


def test_the_noisy_class_is_named_and_an_absent_one_is_not():
    by_class = np.random.default_rng(11).normal(50, (1, 3, 1), (20, 40, 3))
    by_class[..., 2] = np.nan
    noise = judged(by_class[..., 0], by_class=by_class).class_noise
    assert [(one.name, one.sd, one.share) for one in noise] == [
        ("b", pytest.approx(3, rel=0.1), pytest.approx(0.9, abs=0.04)),
        ("a", pytest.approx(1, rel=0.1), pytest.approx(0.1, abs=0.04)),
    ]


def confirmed(scores):
    rows = [
        TrialRow(n, "COMPLETE", "", {}, own.mean(), own.std(ddof=1), seeds=len(own), miou_by_seed=dict(enumerate(own)))
        for n, own in enumerate(scores)
    ]
    confirmation.add_uncertainty(rows)
    return rows


def test_a_fronts_intervals_cover_and_its_equals_are_tied():
    rng = np.random.default_rng(12)
    studies = [confirmed(50 + np.array([[0], [0], [0], [9]]) + rng.normal(0, 1, (4, 3))) for _ in range(400)]
    assert 0.92 < np.mean([rows[0].miou_low < 50 < rows[0].miou_high for rows in studies]) < 0.98
    assert np.mean([[row.tied_with for row in rows[::3]] == [["1", "2"], []] for rows in studies]) > 0.94


def test_one_lucky_run_displaces_no_confirmed_mean():
    def row(number, gflops, searched, fresh=None):
        return TrialRow(
            number, "COMPLETE", "", miou=fresh or searched, gflops=gflops, search_miou=searched, confirmed=bool(fresh)
        )

    # 1 was beaten in the search, 2 fell behind a cheaper one on fresh seeds, and 4 came after the last confirmation.
    rows = [row(0, 1, 52, 50), row(1, 1, 51), row(2, 2, 55, 49), row(3, 4, 58, 54), row(4, 3, 57)]
    confirmation.mark_front(rows, ["miou", "gflops"])
    assert [row.number for row in rows if row.pareto] == [0, 3, 4]


def test_importance_is_the_share_of_variance_and_nothing_for_a_parameter_that_does_nothing():
    rng = np.random.default_rng(13)
    draws = [{"big": rng.integers(2), "idle": rng.integers(20), "fixed": 1} for _ in range(2000)]
    rows = [TrialRow(0, "COMPLETE", "", draw, 2 * draw["big"] + rng.normal()) for draw in draws]
    assert [(one.parameter, one.share) for one in importance.observed(rows)] == [
        ("big", pytest.approx(0.5, abs=0.03)),
        ("idle", pytest.approx(0, abs=0.01)),
    ]


def test_kendalls_interval_covers():
    rng = np.random.default_rng(14)
    truth = 2 / np.pi * np.arcsin(0.85)
    found = [agreement(*rng.multivariate_normal([0, 0], [[1, 0.85], [0.85, 1]], 20).T) for _ in range(600)]
    assert 0.92 < np.mean([one.kendall_low < truth < one.kendall_high for one in found]) < 0.98


def test_kendall_among_near_equal_gflops_by_hand():
    pairs = near_pairs(np.array([1, 1.1, 1.2, 5]))
    assert kendall_among(pairs, np.array([1, 3, 2, 0]), np.array([1, 2, 3, 9])) == pytest.approx(1 / 3)
    assert kendall_among(near_pairs(np.array([1, 5])), np.array([1, 2]), np.array([1, 2])) is None


@pytest.mark.parametrize(("count", "df"), [(2, 1), (3, 2), (12, 22), (60, 118), (500, 5000)])
def test_the_quantiles_are_scipys(count, df):
    assert quantiles.student(1e-5, df) == pytest.approx(stats.t.isf(1e-5, df))
    assert quantiles.variance_ratio(0.001, count, df) == pytest.approx(stats.f.isf(0.001, count, df))
    theirs = stats.studentized_range.isf(0.05, count, df)
    assert quantiles.studentized_range(0.05, count, df) == pytest.approx(theirs, rel=1e-4)
