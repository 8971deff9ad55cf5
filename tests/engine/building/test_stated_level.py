import pytest

from coverlens.engine.building.stated_level import check_stated_level, question_alpha
from coverlens.engine.core.errors import InputError


@pytest.mark.parametrize(
    ("lower", "upper", "stated"),
    [
        ("lo-80", "hi-80", 0.8),
        ("AutoARIMA-lo-95", "AutoARIMA-hi-95", 0.95),
        ("LSTM2-lo-99.5", "LSTM2-hi-99.5", 0.995),
        ("Lo 80", "Hi 80", 0.8),
        ("q05", "q95", 0.9),
        ("q5", "q95", 0.9),
        ("q025", "q975", 0.95),
        ("q2_5", "q97_5", 0.95),
        ("q0_025", "q0_975", 0.95),
        ("p10", "p90", 0.8),
        ("p40", "p60", 0.2),
        ("h12_p10", "h12_p90", 0.8),
        ("value.0.025", "value.0.975", 0.95),
        ("0.05", "0.95", 0.9),
        ("0,05", "0,95", 0.9),
        ("2.5%", "97.5%", 0.95),
        ("0.5%", "99.5%", 0.99),
        ("hdi_3%", "hdi_97%", 0.94),
        ("lower_95", "upper_95", 0.95),
        ("lower_95_2021", "upper_95_2021", 0.95),
        ("lower_5", "upper_95", 0.9),
        ("lower_0.9", "upper_0.9", 0.9),
        ("lower_alpha_0.05", "upper_alpha_0.05", 0.95),
        ("95% CI lower", "95% CI upper", 0.95),
        ("CI90LBINC_2021", "CI90UBINC_2021", 0.9),
        ("CI90LB017_2021", "CI90UB017_2021", 0.9),
        ("quantile_0.1", "quantile_0.9", 0.8),
        ("quantile_0.1", "quantile_0.95", 0.85),
        ("lo-80", "hi-90", 0.85),
    ],
)
def test_a_level_in_the_names_must_agree(lower, upper, stated):
    check_stated_level(stated, lower, upper, 0.9)
    with pytest.raises(InputError, match=f"state a level of {stated * 100:g}%.*--level {stated:g},"):
        check_stated_level(0.75, lower, upper, 0.75)


@pytest.mark.parametrize(
    "pattern",
    [
        *("{}", "{}_2021", "{}_1", "model2_{}", "h12_{}", "h60_{}", "{}_h90", "{}_90d", "horizon_90_{}", "{}_30"),
        *("model_80_{}", "{}_v0.9", "{}_72", "pm2.5_{}", "pm2_5_{}", "p50_{}", "q4_{}", "{}_0.1", "resnet50_{}"),
    ],
)
def test_other_numbers_state_no_level(pattern):
    assert check_stated_level(0.75, pattern.format("lower"), pattern.format("upper"), 0.75) is None


@pytest.mark.parametrize(("lower", "upper"), [("q1", "q3"), ("Column 4", "Column 6"), ("zero", "q95")])
def test_other_pairs_state_no_level(lower, upper):
    assert check_stated_level(0.75, lower, upper, 0.75) is None


@pytest.mark.parametrize("level", [0.01, 0.05, 0.1, 0.2])
def test_alpha_is_questioned_unless_the_bounds_bear_it_out(level):
    with pytest.raises(InputError, match=f"--level {1 - level:g}"):
        check_stated_level(level, "lo", "hi", 0.8)
    with pytest.raises(InputError, match=f"--level {1 - level:g}.*at that level"):
        question_alpha(level)
    check_stated_level(level, "lo", "hi", 0.3)
    check_stated_level(0.1, "lo-10", "hi-10", 0.8)
    question_alpha(0.5)
