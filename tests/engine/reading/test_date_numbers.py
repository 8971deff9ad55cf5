from datetime import datetime, timedelta

import pytest

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.reading import read_table

DAYS = [datetime(2023, 1, 1) + timedelta(days=7 * n) for n in range(40)]
SERIALS = [(day - datetime(1899, 12, 30)).days for day in DAYS]
SECONDS = [(day - datetime(1970, 1, 1)).days * 86_400 for day in DAYS]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sold", SERIALS),
        ("paid_on", SERIALS),
        ("value", [f"{day:%Y%m%d}" for day in DAYS]),
        ("value", SECONDS),
        ("value", [second * 1000 for second in SECONDS]),
    ],
)
def test_numbers_that_show_themselves_to_be_dates(column, name, cells):
    assert column(cells, name=name)[:2] == ("date", DAYS)


@pytest.mark.parametrize(("name", "cells"), [("units sold", SERIALS), ("sold", range(20_000, 60_000, 1000))])
def test_amounts_stay_amounts(column, name, cells):
    assert column(cells, name=name)[0] == "number"


def test_a_doubt_that_decides_the_split_is_asked_and_either_answer_settles_it(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text("Verkauf,y\n" + "".join(f"{serial},{n % 7}.5\n" for n, serial in enumerate(SERIALS)))

    def sales(time):
        return read_table([path], RunSpec(data="", target="y", time=time), numbers=["y"]).table.columns["Verkauf"]

    with pytest.raises(InputError, match=r"44927 is also how programs write 2023-01-01.*--time none"):
        sales(None)
    assert (sales("Verkauf").to_list(), sales("none").to_list()) == (DAYS, SERIALS)
