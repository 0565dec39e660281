import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Case
from polypdesk.db.terms import Answer, Light, Role
from tests.harness.browser import look, press, settled, visit
from tests.harness.clinic import jpeg
from tests.media.footage import cases_by_name, files_in, frames_of, video, zipped

pytestmark = pytest.mark.sqlite_only


def upload(page, contents):
    files = [{"name": name, "mimeType": "", "buffer": data} for name, data in contents.items()]
    page.locator("input[type=file]").first.set_input_files(files)


def test_files_a_folder_and_a_zip_are_uploaded_and_imported(clinic, server, browser, tmp_path):
    clinic.study(), clinic.user("ada", role=Role.ADMIN)
    page = visit(browser, server, "ada", "/import")
    upload(page, {"wrong.jpg": jpeg(9)})
    press(page, "Start over")
    expect(page.get_by_text("1 file to import")).to_be_hidden()
    expect(page.locator(".uploader:not(.small)")).to_be_visible()
    assert not files_in(clinic.home, "uploads")

    manifest = "file;case;patient\n용종.jpg;one;007\na#b%20.jpg;one;007\n".encode("utf-8-sig")
    loose = {"용종.jpg": jpeg(0), "a#b%20.jpg": jpeg(1), "cut.jpg": jpeg(2)[:3000]}

    def add_more_meanwhile(route):
        upload(page, {"list.csv": manifest, "more.zip": zipped({"001.jpg": jpeg(3)})})
        route.continue_()

    page.route("**/api/uploads", add_more_meanwhile, times=1)
    upload(page, loose)
    expect(page.get_by_text("4 files to import")).to_be_visible()
    (tmp_path / "day" / "adenoma").mkdir(parents=True)
    (tmp_path / "day" / "adenoma" / "001.jpg").write_bytes(jpeg(4))
    page.locator("input[webkitdirectory]").set_input_files(tmp_path / "day")
    expect(page.get_by_text("5 files to import")).to_be_visible()
    expect(page.get_by_text("2 files found in the table")).to_be_visible()
    settled(page)
    page.get_by_role("radiogroup").get_by_text("Histology", exact=True).click()
    press(page, "Import")
    expect(page.get_by_role("button", name="Import more frames")).to_be_visible()
    page.close()

    page = visit(browser, server, "ada", "/jobs")
    expect(page.get_by_text("4 files added, 3 new cases, 1 not taken.")).to_be_visible()
    cases = cases_by_name(clinic)
    assert {name: (case.patient, case.label) for name, case in cases.items()} == {
        "one": ("007", None),
        "001": (None, None),
        "adenoma/001": (None, Answer.ADENOMA),
    }
    assert [frame.file for frame in frames_of(clinic, cases["one"])] == ["용종.jpg", "a#b%20.jpg"]


def test_a_procedure_is_cut_on_the_contact_sheet_and_played_by_a_reader(clinic, server, browser):
    study = clinic.study()
    clinic.user("ada", role=Role.ADMIN), clinic.user("eve", study)
    clinic.files(study, {"morning.mp4": video(96)})
    page = visit(browser, server, "ada", "/videos")
    expect(page.locator(".moment").first).to_be_visible()
    settled(page)
    page.get_by_label("Patient id").fill("007")
    with page.expect_response("**/api/clips/*"):
        page.keyboard.press("Enter")
    expect(page.locator(".contact:not([inert])")).to_be_visible()
    side = page.locator(".side")

    def select_stretch(first, last):
        press(page, f"0:{first:02}")
        press(page, f"0:{last:02}")
        expect(side.get_by_label("Jar")).to_be_visible()

    select_stretch(4, 9)
    side.get_by_label("Site").fill("caecum")
    press(page, "0:20")
    expect(side.get_by_role("status")).to_contain_text("Save or cancel this stretch first")
    while (picked := page.locator(".moment.picked")).count():
        picked.first.click()
    press(page, "0:05")
    for key in "ArrowRight", "ArrowRight", "ArrowRight", "Enter":
        page.keyboard.press(key)
    side.get_by_label("Light of ticked frames").select_option("narrow-band")
    side.get_by_role("checkbox").first.uncheck()
    side.get_by_label("Magnified", exact=True).select_option("yes")
    side.get_by_label("Size (mm)").fill("4.5")
    side.get_by_label("Jar").fill("2")
    press(page, "Save lesion")
    expect(side.get_by_role("status")).to_contain_text("Saved")
    select_stretch(20, 25)
    press(page, "Save as normal")
    expect(side.locator(".entry")).to_have_count(2)

    lesion, normal = clinic.all(select(Case).order_by(Case.id))
    assert (lesion.patient, lesion.site, lesion.size_mm) == ("007", "caecum", 4.5)
    assert (lesion.specimen, normal.name) == ("2", "morning 00m20s normal mucosa")
    assert [(int(f.time), f.light, f.magnified) for f in frames_of(clinic, lesion)] == [
        (5, Light.NARROW_BAND, None),
        (8, Light.NARROW_BAND, True),
    ]

    reader = visit(browser, server, "eve", "/label")
    look(reader)
    reader.keyboard.press("Space")
    reader.wait_for_function("video => video.currentTime > 0.2", arg=reader.query_selector("video"))
    assert reader.locator("video").evaluate("video => video.duration") == pytest.approx(6, abs=1)
