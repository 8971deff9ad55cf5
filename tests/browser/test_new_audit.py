import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import charts_drawn, choose, new_view, serious_findings, upload
from tests.simulated_classes import COLUMNS, SHY_OF_FISH, pets, stated
from tests.support import shops, write

pytestmark = pytest.mark.thorough


def messy_file(folder, count=600):
    lines = ["Sales by shop;;;", ";;;", " Région ;Size;SALES;"]
    for region, _, _, size, sales in shops(count).rows():
        lines.append(f"{region.upper() if size < 2 else region};{size} m²;{sales:.2f} €;".replace(".", ","))
    lines[10] = "east;3,5 m²;ask;"
    path = folder / "shop sales.csv"
    path.write_bytes("\r\n".join(lines).encode("cp1252"))
    return path


def start(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Drop a file").click()
    chooser.value.set_files(path)
    expect(page.locator(".answer")).to_contain_text("has 3 columns")
    choose(page, "Target", "SALES")
    choose(page, "Audit by", "Région")
    choose(page, "Level", "80%")
    page.get_by_role("button", name="Start the audit").click()
    expect(page).to_have_url(re.compile("/jobs/"))


def test_from_a_messy_file_to_a_report_that_opens_offline(site, visit, tmp_path):
    page = visit(f"{site}/new")
    start(page, messy_file(tmp_path))
    page.reload()
    expect(page.locator(".question")).to_have_text("Do these intervals hold?", timeout=120_000)
    expect(page.locator("#page")).to_contain_text("Read 600 rows, and used 599 of them.")
    expect(page.locator("#page")).to_contain_text("Promised 80%")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    download.value.save_as(tmp_path / "report.html")
    report = visit((tmp_path / "report.html").as_uri(), offline=True)
    charts_drawn(report)
    assert report.locator(".chart").count() >= 10
    assert report.locator(".answer").first.inner_text() == page.locator(".answer").inner_text()


def test_from_probabilities_to_a_mended_class(site, visit, tmp_path):
    page = visit(f"{site}/new")
    upload(page, "Drop a file", write(stated(pets(3000), SHY_OF_FISH), tmp_path, "pets.csv"))
    with new_view(page):
        page.get_by_role("link", name="Probabilities", exact=True).click()
    choose(page, "Actual value", "pet")
    choose(page, "Probabilities", *COLUMNS.values())
    page.get_by_role("button", name="Start the audit").click()
    expect(page.locator(".question")).to_have_text("Do these sets hold?", timeout=120_000)
    expect(page.locator(".answer")).to_contain_text("where pet is fish")
    for name, answer in (
        ("Classes", "fall short for fish"),
        ("Set sizes", "on average"),
        ("Probabilities", "No: “fish”"),
    ):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".answer")).to_contain_text(answer)
        assert serious_findings(page) == []
    choose(page, "Class", "fish")
    expect(page.locator("#page")).to_contain_text("the chance given to “fish”")
    page.get_by_role("link", name="Overview").click()
    page.get_by_role("button", name="Mend all that falls short").click()
    expect(page.locator(".answer")).to_contain_text("pet is fish (from", timeout=120_000)


def test_an_audit_can_be_cancelled_and_its_settings_are_kept(site, visit, tmp_path):
    page = visit(f"{site}/new")
    start(page, messy_file(tmp_path, 60_000))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".answer")).to_contain_text("was cancelled")
    page.get_by_role("link", name="Back to the settings").click()
    expect(page).to_have_url(re.compile("target=SALES"))


def test_a_refused_upload_says_why_on_the_page(site, visit, tmp_path):
    page = visit(f"{site}/new")
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(1_000_000_001)
    page.locator("#file").set_input_files(tmp_path / "huge.csv")
    expect(page.locator("#message")).to_contain_text("larger than the upload limit of 1 GB")
    page.locator("#file").set_input_files({"name": "empty.csv", "mimeType": "text/csv", "buffer": b""})
    expect(page.locator("#page .notice")).to_contain_text("empty")
