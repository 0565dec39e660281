"""Made-up names and dates are planted wherever a file can hold them. None may leave."""

import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core.exports.order import Format
from polypdesk.core.masking.finding import engine
from polypdesk.db.tables import Case
from polypdesk.db.tables import Image as StoredImage
from polypdesk.db.terms import Answer
from tests.exports.making import FIELD, captured, exported, files_of, table
from tests.intake.sheets import import_reads
from tests.pixels.samples import encoded, write_dicom, write_video

pytestmark = pytest.mark.sqlite_only

PLANTED = ["quokka", "zebedee", "wombat", "numbat", "echidna", "bilby", "annabel", "bodil"]
PLANTED += ["zx-4471", "14/03", "1953-", "2019-03", "20190314", "2019:03", "pot-9", "dunnart"]
# As a reader draws it, on the field of view.
BOX = {"frame": 0, "x": 172, "y": 168, "width": 60, "height": 50}


@pytest.fixture
def study(clinic, tmp_path):
    study = clinic.study("Dunnart trial")
    exif = Image.Exif()
    exif[0x010E], exif[0x0132] = "Wombat, Wilma", "2019:03:14 08:15:00"
    tags = {"patient": "ZX-4471", "date": "20190314", "PatientName": "Numbat^Nora"}
    write_dicom(tmp_path / "tagged", [captured(2)], **tags)
    write_video(tmp_path / "clip.mp4", [captured(3)] * 12, title="Wombat 2019-03-14")
    files = {
        "wombat 2019-03-14.jpg": encoded(captured(0), quality=95, exif=exif, comment="Wombat"),
        "numbat/glare.png": encoded(captured(1, glare=True), "PNG"),
        "numbat/tagged.dcm": (tmp_path / "tagged").read_bytes(),
        "wombat.mp4": (tmp_path / "clip.mp4").read_bytes(),
    }
    manifest = tmp_path / "manifest.csv"
    rows = [f"{name},ZX-4471,2019-03-14,pot-9,bilby flexure" for name in files]
    manifest.write_text("\n".join(["file,patient,date,specimen,site", *rows]))
    assert clinic.files(study, files, manifest=manifest).added == 4
    for case in clinic.all(select(Case)):
        clinic.histology(case, "tubular adenoma")
    clinic.read(clinic.user("Annabel", study), study, Answer.ADENOMA, note="echidna", boxes=[BOX])
    sheet = "case,reader,level,label,made_at\nwombat,Bodil,novice,HP,2019-03-14T08:15"
    import_reads(clinic, study, sheet)
    return study


def unpacked(name, data):
    """All the text in a file, out of any compression."""
    if name.endswith(".xlsx"):
        with zipfile.ZipFile(io.BytesIO(data)) as book:
            return b"".join(map(book.read, book.namelist()))
    if name.endswith(".parquet"):
        from pyarrow import parquet

        return data + str(parquet.read_table(io.BytesIO(data)).to_pylist()).encode()
    return data


def found_in(files):
    text = b"\n".join(name.encode() + unpacked(name, data) for name, data in files.items()).lower()
    return [word for word in PLANTED if word.encode() in text]


def read_by_ocr(data):
    """Enlarged, and with the faintest difference from white made plain."""
    image = Image.open(io.BytesIO(data)).convert("RGB")
    stretched = image.point(lambda level: 255 * (level == 255))
    seen = [each.resize((768, 704)) for each in (image, stretched)]
    return " ".join(
        t for each in seen for t in engine()(each, use_det=True, use_rec=True).txts or ()
    )


def test_nothing_planted_leaves_in_any_default_export(study, clinic):
    hashes, pictures = clinic.all(select(StoredImage.sha256)), set()
    for format in Format:
        files = files_of(exported(clinic, study, format)[0])
        assert found_in(files) == [], format
        assert not [each for each in hashes if each.encode() in b"".join(files.values())]
        pictures |= {data for name, data in files.items() if name.endswith(".png")}
    assert len(pictures) == len(hashes) >= 4
    for data in pictures:
        assert Image.open(io.BytesIO(data)).info == {}
        assert sum(map(str.isalnum, read_by_ocr(data))) < 3

    # The same searches do find it where it is meant to be.
    named = files_of(exported(clinic, study, identified=True)[0])
    assert {"wombat", "numbat", "echidna", "bilby", "annabel", "2019-03"} <= set(found_in(named))
    glare = encoded(captured(1, glare=True).crop(FIELD.corners), "PNG")
    assert "ZEBEDEE" in read_by_ocr(glare)


def test_boxes_still_hold_the_same_pixels_after_the_cut(study, clinic):
    out, _ = exported(clinic, study, Format.IMAGEFOLDER)
    [code] = clinic.all(select(Case.code).where(Case.name.endswith("glare")))
    [(split, row)] = [
        (path.parent, row)
        for path in out.glob("*/metadata.csv")
        for row in table(path)
        if row["case"] == code
    ]
    [box], image = json.loads(row["boxes"]), Image.open(split / row["file_name"])
    assert np.allclose(image.size, FIELD[2:], atol=4)
    inside = image.crop((box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]))
    assert inside.tobytes() == captured(1, glare=True).crop((300, 200, 360, 250)).tobytes()
