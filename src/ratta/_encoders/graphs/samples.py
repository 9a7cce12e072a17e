"""The inputs on which a tower is calibrated and checked. They have nothing to do with any user's archive."""

from importlib.resources import files

from PIL import Image

from ratta._core.arrays import Array
from ratta._encoders.encoder import pixels_of
from ratta._encoders.identity import Preprocessing
from ratta._encoders.views.kinds import plain_view

_PHOTOS = "_workflows/demo/photos"
TEXTS = (
    "a photo of a heron.",
    "basalt",
    "a cracked weld, seen from close by.",
    "an aerial view of a harbour with rows of small boats and a stone pier",
    "a leaf with yellow spots along its veins and a dry, curled edge",
    "this picture shows a lymphocyte.",
    "a bowl of noodles on a wooden table",
    "a typical stag beetle.",
)


def sample_pixels(preprocessing: Preprocessing) -> Array:
    """Return the photos that come with ratta, as a tower takes them."""
    views = []
    for photo in sorted(files("ratta").joinpath(_PHOTOS).iterdir(), key=str):
        if photo.name.endswith(".jpg"):
            with photo.open("rb") as file:
                views.append(plain_view(Image.open(file).convert("RGB"), preprocessing))
    return pixels_of(views, preprocessing)
