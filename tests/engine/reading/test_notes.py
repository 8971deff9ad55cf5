import re

import pytest

SECRETS = {
    "Confidential": [*(str(n * 3) for n in range(40)), "Confidential"],
    "Hepatitis": ["Hepatitis", "hepatitis", "Flu"] * 14,
    "pill": [f"{n * 3} pills" for n in range(41)],
    "km": [f"{n} km" for n in range(40)] + ["500 m"],
    "-999": [*(str(n * 3) for n in range(38)), "-999", "-999", "-999"],
}


def table(cells):
    return "secret,x,y\n" + "".join(f"{cell},{n % 5},{n}.5\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize("secret", SECRETS)
def test_a_value_is_noted_only_in_quotation_marks_and_never_from_a_dropped_column(read, secret):
    content = table(SECRETS[secret])
    notes = " ".join(read(content).table.notes)
    assert secret in notes and secret not in re.sub("“.*?”", "", notes)
    assert read(content, drop=["Secret"]).table.notes == []
    assert read(content, drop=["secret"], keep=["secret"]).table.notes == []


@pytest.mark.parametrize("row", ["Ann Lee,1,2,3", "Ann Lee", "Total (Ann Lee),9,9"])
def test_a_note_about_a_skipped_row_quotes_none_of_it(read, row):
    (note,) = read(table(["a", "b"] * 20) + row).table.notes
    assert "skipped" in note and "Ann" not in note
