import numpy as np
from PIL import Image, ImageEnhance

from polypdesk.core.pixels.likeness import near_duplicates
from polypdesk.core.pixels.stills import read_still
from tests.pixels.samples import encoded, screen, textured_frame


def pairs_among(images):
    return near_duplicates([read_still(encoded(image)).likeness for image in images]).tolist()


def test_copies_are_linked_and_other_frames_are_not():
    frame = textured_frame(0)
    copies = [frame.resize((200, 150)), ImageEnhance.Brightness(frame).enhance(1.1), screen(frame)]
    others = [screen(textured_frame(seed)) for seed in (1, 2, 3)]
    assert pairs_among([frame, *copies, *others]) == [[0, 1], [0, 2], [0, 3]]


def test_flat_pictures_link_to_nothing():
    flat = [Image.new("RGB", (64, 64), colour) for colour in ("black", "black", "red", "pink")]
    assert pairs_among([*flat, Image.linear_gradient("L"), Image.radial_gradient("L")]) == []
    assert near_duplicates([]).shape == (0, 2)


def test_thousands_alike_form_one_set_of_few_pairs():
    random = np.random.default_rng(0)
    bits = random.random((10_000, 128)) < 0.5
    bits[:4000] = bits[0] ^ (random.random((4000, 128)) < 0.03)
    pairs = near_duplicates([row.tobytes() for row in np.packbits(bits, axis=1)])
    assert pairs.tolist() == [[0, index] for index in range(1, 4000)]
