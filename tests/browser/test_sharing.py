import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import charts_drawn, choose, control, copied_link, new_view
from tests.support import AWKWARD, server


def numbers(page):
    return page.locator(".row-count, .answer, tbody").all_inner_texts()


def test_a_copied_link_shows_the_same_numbers_and_back_undoes_each_step(site, visit, stocked):
    page = visit(f"{site}/runs/shops/subgroups")
    trips, history = [], []
    page.on("request", lambda request: request.method == "POST" and trips.append(request))

    def type_year():
        with new_view(page):
            control(page, "From").locator("input").fill("2013")
            page.keyboard.press("Enter")

    steps = [
        lambda: choose(page, "Level", "80%"),
        lambda: choose(page, "Method", "Pooled"),
        lambda: choose(page, "Filter", "kind"),
        lambda: choose(page, "kind is", "mall"),
        lambda: choose(page, "kind is", "online"),
        lambda: choose(page, "Filter", "year"),
        type_year,
    ]
    for step in steps:
        history.append((page.url, numbers(page)))
        step()
    assert len(trips) == len(steps)
    link = copied_link(page)
    query = "level=0.8&method=pooled&in.kind=mall&in.kind=online&min.year=2013"
    assert link == f"{site}/runs/{stocked.runs.find('shops').id}/subgroups?{query}"
    assert numbers(visit(link)) == numbers(page) != history[0][1]
    for url, expected in reversed(history):
        with new_view(page):
            page.go_back()
        assert (page.url, numbers(page)) == (url, expected)
    expect(control(page, "Level")).to_contain_text("90%")
    with new_view(page):
        page.go_forward()
    expect(control(page, "Level")).to_contain_text("80%")
    assert len(trips) == 2 * len(steps) + 1


@pytest.mark.parametrize("milliseconds", [0, 40, 90])
def test_a_typed_filter_survives_the_click_that_ends_it(site, visit, milliseconds):
    page = visit(f"{site}/runs/shops?edit=year")
    for label, year in (("From", "2012"), ("To", "2015")):
        control(page, label).locator("input").click()
        page.keyboard.type(year)
    page.get_by_role("link", name="Done").click(delay=milliseconds)
    expect(page.locator(".chip")).to_contain_text("year is 2012 to 2015")
    expect(page.locator(".filter-editor")).to_have_count(0)


def test_a_click_on_a_dot_filters_and_filters_carry_across_pages(site, visit):
    page = visit(f"{site}/runs/shops/subgroups?level=0.95")
    charts_drawn(page)
    with new_view(page):
        page.locator(".scatterlayer .point").last.click(force=True)
    expect(page.locator(".chip")).to_contain_text("region is north")
    with new_view(page):
        page.get_by_role("link", name="Rows", exact=True).first.click()
    assert page.url.endswith("/rows?level=0.95&in.region=north")
    with new_view(page):
        page.get_by_role("link", name="Remove the filter on region").click()
    assert page.url.endswith("/rows?level=0.95")


def test_a_link_to_seven_folds_with_two_settings_compared(site, visit):
    page = visit(f"{site}/folds/wine")
    page.get_by_role("slider").focus()
    for _ in range(2):
        with new_view(page):
            page.keyboard.press("ArrowRight")
    choose(page, "First setting", "Decision tree")
    choose(page, "Second setting", "Linear model")
    link = copied_link(page)
    assert link == f"{site}/folds/wine?k=7&a=Decision+tree&b=Linear+model"
    shared = visit(link)
    expect(shared.locator(".answer")).to_contain_text("With 7 folds")
    expect(shared.locator(".statement")).to_have_text(page.locator(".statement").inner_text())
    expect(shared.locator(".statement")).to_contain_text("“Linear model” is ahead of “Decision tree”")


def test_awkward_text_is_never_markup(site, visit, stocked):
    page = visit(f"{site}/runs/{stocked.runs.find(AWKWARD[0]).id}/subgroups")
    charts_drawn(page)
    assert page.locator("svg a, a[href='//x']").count() == 0
    assert set(page.locator(".ytick").all_text_contents()) == set(AWKWARD)
    for name in (AWKWARD[4], AWKWARD[7]):
        choose(page, "Filter", name)
        choose(page, f"{name} is", name)
        expect(page.locator(".chip").last).to_contain_text(f"{name} is {name}")
        with new_view(page):
            page.locator(".chip .remove").click()


def test_a_shared_link_survives_sign_in_under_a_url_prefix(copied, visit):
    with server(copied.home, COVERLENS_VIEWER_PASSWORD="look", COVERLENS_URL_PREFIX="audits") as hosted:
        link = f"{hosted.url}/audits/runs/secret/subgroups?by=kind&in.region=north"
        page = visit(link)
        page.get_by_label("Password").fill("look")
        page.keyboard.press("Enter")
        expect(page.locator(".chip")).to_contain_text("region is north")
        assert page.url == link
        charts_drawn(page)
        choose(page, "Level", "80%")
        assert all(
            href.startswith("/audits/")
            for href in page.locator("#screen a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
        )
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(re.compile("/audits/$"))
        expect(page.get_by_role("link", name="Sign in")).to_be_visible()


def test_the_run_picker_carries_the_view_only_to_a_like_run(site, visit):
    page = visit(f"{site}/runs/shops/subgroups?in.region=north&edit=year")
    for run, ending in (("secret", r"/subgroups\?in.region=north$"), ("vendor", "/subgroups$")):
        with new_view(page):
            page.locator("label.control", has_text=re.compile("^Run")).get_by_role("button").first.click()
            page.get_by_role("option", name=run).click()
        expect(page).to_have_url(re.compile(ending))
