"""The small copy of a picture on which its field and likeness are judged."""

from typing import NamedTuple, Self

from PIL import Image

# The least a preview measures. 1920x1080 reaches it at 1/8, the cheapest way to decode a JPEG.
PREVIEW_SIDE = 128


class Preview(NamedTuple):
    """`image` is RGB, and each of its pixels averages `step` x `step` of the picture's."""

    image: Image.Image
    step: int
    width: int
    height: int

    @classmethod
    def of(cls, image: Image.Image) -> Self:
        step = _step(image)
        return cls(image.reduce(step).convert("RGB"), step, *image.size)

    @classmethod
    def of_jpeg(cls, image: Image.Image) -> Self:
        """Decode a JPEG that is open but not yet loaded, straight to the small size."""
        width, height = image.size
        step = _step(image)
        drafted = image.draft(None, (width // step, height // step))
        decoded_step = round(width / drafted[1][2]) if drafted else 1
        image.load()
        if step > decoded_step:
            image = image.reduce(step // decoded_step)
        return cls(image if image.mode == "RGB" else image.convert("RGB"), step, width, height)


def _step(image: Image.Image) -> int:
    """A power of two, so that a JPEG and its decoded pixels have the same preview."""
    return 1 << max(0, (min(image.size) // PREVIEW_SIDE).bit_length() - 1)
