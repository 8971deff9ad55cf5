"""The weight of evidence, against closed forms and against the variance that simulation gives."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import dated
from benchmarks.simulations import import_in_memory
from coverlens.engine.audit import coverage
from coverlens.engine.audit.evidence import Groups, Units, correlation, design_effects, move_together
from tests.support import assert_rate, days, forecasts, select


def effect(values, units):
    return design_effects(Groups.of(values), np.ones(1), [units])[0]


@pytest.mark.parametrize("seed", range(5))
def test_equal_units_give_the_jackknifes_variance(seed):
    random, count, size = np.random.default_rng(seed), 400, 8
    unit = np.repeat(np.arange(count), size)
    values = random.normal(size=count)[unit] + random.normal(size=count * size)
    left_out = np.array([values[unit != each].mean() for each in range(count)])
    jackknife = (count - 1) * left_out.var()
    assert effect(values, Units(unit, count)) == pytest.approx(jackknife / stats.sem(values) ** 2, rel=0.01)


def test_the_correlation_is_unbiased_for_unequal_units():
    random, found = np.random.default_rng(0), []
    for _ in range(200):
        unit = np.repeat(np.arange(60), random.geometric(0.1, 60))
        values = np.sqrt(0.3) * random.normal(size=60)[unit] + np.sqrt(0.7) * random.normal(size=len(unit))
        found.append(correlation(Groups.of(values), Units(unit, 60)))
    assert np.mean(found) == pytest.approx(0.3, abs=4 * stats.sem(found))


@pytest.mark.parametrize("seed", range(20))
def test_a_group_is_worth_between_its_units_and_its_rows(seed):
    random = np.random.default_rng(seed)
    count, units, size = random.integers(1, 600), random.integers(1, 40), random.integers(1, 6)
    unit, codes = random.integers(units, size=count), random.integers(size, size=count)
    missed = random.random(count) < random.beta(0.3, 1, units)[unit]
    groups = Groups.of(missed, codes, size)
    effects = design_effects(groups, np.ones(size), [Units(unit, units)], level=0.9)
    for code in np.unique(codes):
        members = np.bincount(unit[codes == code])
        assert 1 <= effects[code] <= (members**2).sum() / members.sum() + 1e-9
    order = random.permutation(count)
    shuffled = Groups.of(missed[order], codes[order], size)
    assert design_effects(shuffled, np.ones(size), [Units(unit[order], units)], 0.9) == pytest.approx(effects)


def test_idle_dates_are_seldom_taken_to_matter_and_shocks_always():
    random, dates = np.random.default_rng(0), np.repeat(np.arange(100), 30)

    def moves(shared):
        errors = np.sqrt(shared) * random.normal(size=100)[dates] + np.sqrt(1 - shared) * random.normal(size=3000)
        return move_together(Groups.of(abs(errors) > 1.645), 1, Units.of_dates(dates, 100))

    assert_rate([moves(0) for _ in range(500)], at_most=0.06)
    assert_rate([moves(0.5) for _ in range(100)], at_least=0.99)


@pytest.mark.parametrize("case", list(dated.CASES)[1:5])
def test_exact_forecasts_pass_and_narrow_ones_fail_with_no_flag(case):
    assert_rate([dated.judged(seed, case, 0.9)["short"] for seed in range(25)], at_most=0.05)
    assert_rate([dated.judged(seed, case, 0.8)["short"] for seed in range(12)], at_least=0.9)


def test_an_idle_date_hides_neither_a_slice_nor_a_month():
    assert_rate([dated.slice_is_found(seed) for seed in range(12)], at_least=0.9)
    assert_rate([dated.bad_month_is_found(seed) for seed in range(12)], at_least=0.9)


def test_a_bad_quarter_does_not_hide_behind_its_own_variation():
    random = np.random.default_rng(0)
    dates = days(random.integers(0, 365, 9000))
    errors = random.normal(size=9000) * np.where(dates.dt.month().is_in([5, 6, 7]), 2, 1)
    months = coverage.by_columns(select(import_in_memory(forecasts(random, errors, date=dates))), ["date"])
    assert {"2022-05", "2022-06", "2022-07"} <= set(months.filter(verdict="short")["group"])


def test_entities_that_do_not_move_together_keep_their_weight():
    random = np.random.default_rng(0)
    frame = forecasts(random, random.normal(0, 1.355, 4000), depot=[f"d{i % 20}" for i in range(4000)])
    overall = import_in_memory(frame, group="depot").record.document("summary")["overall"]
    assert overall["verdict"] == "short" and overall["n_effective"] > 500


def test_the_patient_is_the_unit_for_all_but_a_claim_about_a_patient():
    random, who = np.random.default_rng(0), np.repeat(np.arange(80), 40)
    errors = np.sqrt(0.7) * random.normal(size=80)[who] + np.sqrt(0.3) * random.normal(size=3200)
    frame = forecasts(random, errors, subject_id=[f"s{i}" for i in who], height=who + 120)
    selection = select(import_in_memory(frame))
    by_height, by_subject = (coverage.by_columns(selection, [name]) for name in ("height", "subject_id"))
    assert coverage.overall(selection)["n_effective"].item() < 3200 / 4
    assert by_height["n_effective"].max() < 40 / 3 and "short" not in by_height["verdict"]
    assert set(by_subject["n_effective"]) == {40}
