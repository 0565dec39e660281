import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from polypdesk.core.errors import Refused
from polypdesk.core.network import predictor as predicting
from polypdesk.core.network.card import CARD, TENSORS, digest_of
from polypdesk.core.network.derivation import install
from polypdesk.core.network.predictor import Predictor
from polypdesk.core.network.quantisation import close_call
from polypdesk.core.network.ranking import most_similar
from polypdesk.core.network.runtime import DERIVED, HASHES
from polypdesk.core.network.saving import load_model
from tests.network.conftest import TINTS, TINY, made_up, picture, source_of, unloadable


@pytest.fixture(scope="module")
def predictor(saved):
    return Predictor(saved[0], int8=False)


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved[0], tmp_path / "copy")


def edit_card(folder, **changes):
    card = json.loads((folder / CARD).read_text()) | {"sha256": digest_of(folder / TENSORS)}
    (folder / CARD).write_text(json.dumps(card | changes))


def test_a_folds_head_repeats_the_out_of_fold_probabilities(saved, predictor, store):
    cached = Predictor(saved[0], store=store)
    for example, expected in zip(made_up(), saved[1].frames, strict=True):
        fresh = predictor.predict(example.source, fold=example.fold)
        assert fresh.probabilities == pytest.approx(expected, abs=5e-3)
        reused = cached.predict(unloadable(example.source), fold=example.fold)
        assert reused.probabilities == pytest.approx(expected, abs=1e-4)


def test_the_ensemble_is_the_mean_of_the_heads(predictor):
    source = picture("serrated", 999)
    heads = [predictor.predict(source, fold=fold).probabilities["serrated"] for fold in range(5)]
    whole = predictor.predict(source)
    assert (whole.label, whole.unsure) == ("serrated", None)
    assert whole.probabilities["serrated"] == pytest.approx(np.mean(heads))


def test_a_card_without_contrast_opens_and_its_heat_map_lies_over_the_evidence(run, tmp_path):
    recipe, folder = replace(TINY, contrast=False, split="80:20"), tmp_path / "model"
    run(made_up(cases=12), recipe=recipe, out=folder)
    edit_card(folder, recipe={k: v for k, v in asdict(recipe).items() if k != "contrast"})
    assert load_model(folder).card.recipe == recipe
    predictor = Predictor(folder)
    pixels = np.array(picture("adenoma", 999).load())
    pixels[:, :19] = np.array(picture("hyperplastic", 998).load())[:, :19]
    prediction = predictor.predict(source_of(pixels))
    assert prediction.heat.shape == (3, 3)
    hot, cold = {"adenoma": (2, 0), "hyperplastic": (0, 2)}[prediction.label]
    assert prediction.heat[:, cold].max() < prediction.heat[:, hot].min()
    assert prediction.heat.max() == 1


def test_unsure_of_a_strange_picture_or_below_the_threshold(predictor, copy):
    strange = source_of(np.full((40, 40, 3), (0, 40, 255)))
    assert predictor.predict(strange).unsure == "unfamiliar"
    edit_card(copy, temperatures={"0": 1000})
    assert Predictor(copy).predict(picture("serrated", 999)).unsure == "uncertain"


def test_similar_frames_are_of_the_same_kind(predictor):
    examples = made_up(frames=1)
    known = {each.case: predictor.predict(each.source).embedding for each in examples}
    for label in TINTS:
        nearest = most_similar(predictor.predict(picture(label, 999)).embedding, known, limit=3)
        assert [examples[case].label for case, _ in nearest] == [label] * 3


def test_int8_agrees_and_is_left_alone_where_it_would_saturate(saved, monkeypatch):
    monkeypatch.setattr(predicting, "int8_is_exact", lambda: False)
    assert not Predictor(saved[0]).int8
    monkeypatch.undo()
    fast = Predictor(saved[0])
    assert fast.int8 == predicting.int8_is_exact()
    assert [fast.predict(picture(label, 999)).label for label in TINTS] == list(TINTS)


def test_onnx_files_get_hashes_when_first_opened_and_one_changed_bit_is_refused(copy):
    recorded = (copy / DERIVED / HASHES).read_text()
    (copy / DERIVED / HASHES).unlink()
    Predictor(copy)
    assert (copy / DERIVED / HASHES).read_text() == recorded
    for path in (copy / DERIVED).glob("*.onnx"):
        whole = path.read_bytes()
        middle = len(whole) // 2
        path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
        with pytest.raises(Refused, match="ONNX files are missing or damaged"):
            Predictor(copy)
        path.write_bytes(whole)


def test_a_close_call_covers_the_usual_error_and_what_was_overturned():
    exact = np.array([[0, lead] for lead in (0.1, 1, 2, 3, 4)])
    assert close_call(exact, exact + np.array([0, 0.04])) == pytest.approx(0.06)
    assert close_call(exact, np.r_[[[0.3, 0]], exact[1:]]) == 0.3
    assert close_call(exact, -exact) is None


def test_predicting_imports_no_torch_and_turns_telemetry_off(saved):
    script = """
import os, sys, pathlib, PIL.Image
from polypdesk.core.network import examples, folds, outcome, predictor, ranking, recipe
source = examples.Source("0" * 64, lambda: PIL.Image.new("RGB", (9, 9)), examples.Box(0, 0, 9, 9))
predictor.Predictor(pathlib.Path(sys.argv[1])).predict(source)
print("torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert subprocess.check_output([sys.executable, "-c", script, saved[0]]).split() == [
        b"False",
        b"1",
    ]


def test_card_and_weights_are_all_that_a_model_needs(copy, predictor, tmp_path):
    shutil.rmtree(copy / "onnx")
    assert install(copy, tmp_path / "installed") == predictor.card
    source = picture("adenoma", 999)
    again = Predictor(tmp_path / "installed").predict(source)
    assert again.probabilities == pytest.approx(predictor.predict(source).probabilities)


def _pickled(folder):
    (folder / TENSORS).write_bytes(pickle.dumps({"weights": [1.0]}))
    edit_card(folder)


def _not_a_number(folder):
    tensors = load_file(folder / TENSORS)
    save_file(tensors | {"familiar.mean": tensors["familiar.mean"] * np.nan}, folder / TENSORS)
    edit_card(folder)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / CARD).unlink(), "needs both"),
        (lambda folder: (folder / CARD).write_text("{"), "not valid"),
        (lambda folder: (folder / TENSORS).write_bytes(b"cut short"), "damaged"),
        (lambda folder: edit_card(folder, classes=["adenoma", "normal"]), "in that order"),
        (lambda folder: edit_card(folder, classes=["normal", "adenoma"]), "does not hold"),
        (lambda folder: edit_card(folder, recipe={"size": 10**6}), "size must be"),
        (lambda folder: edit_card(folder, temperatures={"0": 0}), "not valid"),
        (_pickled, "not a safetensors file"),
        (_not_a_number, "not numbers"),
    ],
)
def test_a_spoilt_model_is_refused_and_leaves_nothing(copy, tmp_path, spoil, message):
    spoil(copy)
    with pytest.raises(Refused, match=message):
        install(copy, tmp_path / "installed")
    assert list(tmp_path.iterdir()) == [copy]


def test_another_crop_is_not_served_from_the_cache(saved, store):
    source, loads = made_up()[0].source, []
    other = replace(source, crop=source.crop._replace(width=20))
    Predictor(saved[0], store=store).predict(
        replace(other, load=lambda: loads.append(1) or source.load())
    )
    assert loads == [1]
