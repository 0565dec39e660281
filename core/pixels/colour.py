"""Bring any mode, depth and colour profile to 8-bit sRGB."""

import contextlib
import io

import numpy as np
from PIL import Image, ImageCms


def foreign_profile(image: Image.Image) -> ImageCms.ImageCmsProfile | None:
    """The embedded profile, unless it is sRGB or unreadable, which browsers take for sRGB."""
    if not (embedded := image.info.get("icc_profile")):
        return None
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
        return None if "srgb" in ImageCms.getProfileDescription(profile).lower() else profile
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None


def to_srgb(image: Image.Image) -> Image.Image:
    """An RGB image that carries none of the source's metadata. Transparency shows black."""
    profile = foreign_profile(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGBA").convert("RGB") if alpha else image.convert("RGB")
    if profile:
        # A profile made for another mode describes nothing here.
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, profile, srgb, outputMode="RGB") or image
    result = Image.new("RGB", image.size)
    # Screen grabbers leave an unused alpha channel at zero.
    result.paste(image.convert("RGB"), mask=alpha if alpha and alpha.getbbox() else None)
    return result


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale by the depth in use, since cameras put 10 or 12 bits in a 16-bit file."""
    levels = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0).clip(0)
    peak = float(levels.max())
    whites = (1, 255, 1023, 4095, 65535) if values.dtype.kind == "f" else (255, 1023, 4095, 65535)
    white = next((white for white in whites if peak <= white), peak)
    scaled: np.ndarray = np.rint(levels * (255 / white)).astype(np.uint8)
    return scaled
