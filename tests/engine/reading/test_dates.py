import random
from datetime import datetime, timedelta

import pytest

from coverlens.engine.core.errors import InputError

SPELLINGS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"),
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y-%m", "%b %Y"),
    *("%a, %d %b %Y %H:%M:%S", "%Y%m%d", "%Y年%m月%d日"),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_dates_in_usual_spellings(column, spelling):
    generator = random.Random(0)
    moments = [datetime(1995, 1, 1) + timedelta(seconds=generator.randrange(10**9)) for _ in range(40)]
    cells = [moment.strftime(spelling) for moment in moments]
    assert column(cells, name="date")[:2] == ("date", [datetime.strptime(cell, spelling) for cell in cells])


def test_time_zones_become_utc(column):
    _, values, notes = column(["2024-01-01T12:00:00Z", "2024-01-01T12:00:00+05:30", "2024-01-01 12:00 -0100"])
    assert values == [datetime(2024, 1, 1, 12), datetime(2024, 1, 1, 6, 30), datetime(2024, 1, 1, 13)]
    assert "UTC" in notes


def test_spreadsheet_day_counts_are_dates_only_under_such_a_name(column):
    assert column(["45292", "45293.5"], name="Sale date")[1] == [datetime(2024, 1, 1), datetime(2024, 1, 2, 12)]
    assert column(["45292", "45293"], name="price")[0] == "number"
    assert column(["45292", "45293"], name="sold", types={"sold": "date"})[1][0] == datetime(2024, 1, 1)


def test_an_impossible_date_is_missing_and_counted(column):
    kind, values, notes = column(["2024-01-05", "2024-02-06", "2024-03-07", "2024-02-30"])
    assert (kind, values[-1]) == ("date", None)
    assert "1 cell, such as “2024-02-30”" in notes


def test_an_ambiguous_order_says_how_to_settle_it(column):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"“value”.*“01/02/2024”.*--date-order"):
        column(cells)
    assert column(cells, date_order="day-first")[1][0] == datetime(2024, 2, 1)
    assert column(cells, date_order="month-first")[1][0] == datetime(2024, 1, 2)


def test_both_orders_in_one_column_are_refused(column):
    with pytest.raises(InputError, match="--date-order"):
        column(["13/02/2024", "02/13/2024", "01/02/2024"])


def test_another_column_or_file_settles_the_order(read, values):
    assert values(read("a,b\n01/02/2024,01/31/2024\n03/04/2024,01/30/2024\n"))["a"][0] == datetime(2024, 1, 2)
    assert values(read("a,b\n31/01/2024,1\n30/01/2024,2\n", "a,b\n01/02/2024,3\n"))["a"][2] == datetime(2024, 2, 1)


def test_a_preview_does_not_refuse_what_later_rows_may_settle(column):
    kind, values, notes = column(["01/02/2024", "01/03/2024", "01/13/2024"], sample_rows=2)
    assert (kind, len(values)) == ("date", 2)
    assert "two ways" in notes
