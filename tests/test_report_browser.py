"""The report in Chromium: on a desk, on a phone and on paper. Run by `make test-browser`."""

import re
import shutil
import subprocess

import pytest

from support.commands import rxdb
from support.databases import Ent, Var, areas, build

pytestmark = pytest.mark.browser

DESK, PHONE = (1280, 720), (390, 664)
DWELLINGS = [12_319, 99, 1131, 18, 13, 192, 16, 53, 12, 18, 26, 18, 4]
# The numbers and column names that a reader cannot see whole.
CUT_OFF = """() => [...document.querySelectorAll(".n")].filter((cell) => {
    const text = document.createRange();
    text.selectNodeContents(cell);
    const own = text.getBoundingClientRect(), box = cell.getBoundingClientRect();
    return own.left < box.left - 1 || own.right > Math.min(box.right, innerWidth) + 1;
}).map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def report(miranda, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    controls = [f"VIVIEN,TIPOVI={code},{n}" for code, n in enumerate(DWELLINGS, 1)]
    controls += [f"PERSON,EDAD={age},0" for age in range(200, 222)]
    (folder / "controls.csv").write_text("\n".join(["entity,where,expected", *controls]))
    return make_report(miranda, folder / "root", "--controls", folder / "controls.csv")


def make_report(database, root, *flags):
    rxdb("extract-many", database, "--output-root", root, *flags)
    rxdb("report", root)
    return (root / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def visit(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))

    def go(address, size=DESK):
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(address)
        return page

    yield go
    page.close()
    assert not errors


def found(page):
    return page.locator(".variable:visible").evaluate_all("all => all.map((one) => one.id)")


def is_in_view(locator):
    """Whether it is on the screen, with nothing over it."""
    return locator.evaluate("""(element) => {
        const { x, y, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")


def wait_for_count(page, count):
    page.get_by_text(re.compile(f"^{count} of 140 variables")).wait_for()


@pytest.mark.parametrize("size", [DESK, PHONE])
def test_a_card_on_the_first_screen_finds_the_doubtful_variables(visit, report, size):
    page = visit(report, size)
    card = page.get_by_role("link", name="14 doubtful variables")
    assert is_in_view(card)
    assert is_in_view(page.get_by_role("heading", name="How to cite"))
    # The second time, the address does not change.
    for _ in range(2):
        card.click()
        wait_for_count(page, 14)
        assert is_in_view(page.locator(".variable:visible").first)
    assert len(found(page)) == 14
    assert "AGENCPR.AGEVALOR" in found(page)


@pytest.mark.parametrize("size", [DESK, PHONE])
def test_the_box_and_the_address_agree(visit, report, size):
    page = visit(report, size)
    page.get_by_role("searchbox").press_sequentially("ESTADO cívil")
    typed, address = found(page), page.url
    assert "PERSON.ECIVIL" in typed
    assert is_in_view(page.locator(".variable:visible tr").first)

    page.evaluate("scrollTo(0, 0); location.hash = 'search=tipo+de+ensenanza'")
    page.locator('[id="PERSON.ECIVIL"]').wait_for(state="hidden")
    assert page.get_by_role("searchbox").input_value() == "tipo de ensenanza"
    assert is_in_view(page.locator(".variable:visible tr").first)

    page.goto("about:blank")
    page.goto(address)
    assert (page.get_by_role("searchbox").input_value(), found(page)) == ("ESTADO cívil", typed)
    assert is_in_view(page.locator(".variable:visible tr").first)


def test_an_entitys_label_finds_its_variables(visit, report):
    names = found(visit(f"{report}#search=escuelas"))
    assert [name.partition(".")[0] for name in names] == ["EDUCAC"] * 10


@pytest.mark.parametrize("size", [DESK, PHONE])
def test_the_column_names_stay_in_view_and_reach_a_screen_reader(visit, report, size):
    page = visit(f"{report}#VIVIEN.TIPOVI", size)
    table = page.get_by_role("table", name="Variables of VIVIEN", exact=True)
    names = table.get_by_role("columnheader").all()[1:]
    assert [name.inner_text() for name in names] == [
        *("valid", "not applicable", "missing", "no answer", "out of range", "unlabelled")
    ]
    assert all(map(is_in_view, names))
    assert is_in_view(page.get_by_role("cell", name="12,319", exact=True).last)
    table.get_by_role("button", name="TIPOVI", expanded=True).press("Enter")
    assert not table.get_by_text("12,319").is_visible()


def test_a_phone_shows_whole_numbers(visit, report, tmp_path):
    long = "Unbroken" * 12
    variables = [Var("KIND", [1] * 1_200_000, label=long, labels={1: long})]
    towns = areas("TOWN", [1], ["01"], Ent("ITEM", [1_200_000], variables))
    database = build(tmp_path / "db" / "db.dicx", towns)
    large = make_report(database, tmp_path / "root", "--study", f"{{title: {long}}}")
    for address, number in ((report, "52,189"), (large, "1,200,000")):
        page = visit(address, PHONE)
        page.locator("button, summary").evaluate_all("all => all.forEach((one) => one.click())")
        assert page.locator("#codebook").get_by_text(number).first.is_visible()
        assert page.evaluate(CUT_OFF) == []
        widths = "all => all.map((one) => one.scrollWidth - one.clientWidth)"
        assert set(page.locator("html, .scroll").evaluate_all(widths)) == {0}


def test_paper_has_all_that_the_screen_has(visit, report, tmp_path):
    page, pdf = visit(report), tmp_path / "report.pdf"
    page.pdf(path=pdf, format="A4")
    page.locator("button").evaluate_all("all => all.forEach((one) => one.click())")
    page.locator("details").evaluate_all("all => all.forEach((one) => one.open = true)")
    rows = page.locator("tr:not(.about), li, pre").all_inner_texts()
    text = subprocess.check_output(["pdftotext", "-raw", pdf, "-"], encoding="utf-8")
    printed = "".join(text.split())
    assert len(rows) > 1000
    assert [row for row in rows if "".join(row.split()) not in printed] == []

    number = next(n for n, own in enumerate(text.split("\f"), 1) if "26,834" in own)
    image = subprocess.check_output(["pdftoppm", "-r", "72", "-f", str(number), "-singlefile", pdf])
    bar = bytes.fromhex("3a6fb0") * 100
    assert bar in image
