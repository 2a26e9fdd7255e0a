"""The same scene as another camera would have filmed it."""

import cv2
import numpy as np

from libdescriptor.frames import frame_pixels, shrink


def as_another_camera(frame: bytes, random: np.random.Generator) -> bytes:
    """Another lens, mounting, exposure and sharpness, at times mirrored or with a bonnet in view."""
    pixels = frame_pixels(frame, colour=True)
    height, width = pixels.shape[:2]
    zoom = random.uniform(1.0, 1.3)
    lens = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-3, 3), zoom)
    lens[:, 2] += random.uniform(-1, 1, 2) * ((zoom - 1) / 2 + np.array([0, 0.08])) * (width, height)
    view = cv2.warpAffine(pixels, lens, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if random.random() < 0.5:
        view = cv2.flip(view, 1)
    if random.random() < 0.5:
        axes = (int(width * random.uniform(0.55, 1.2)), int(height * random.uniform(0.08, 0.25)))
        cv2.ellipse(
            view, (width // 2, height), axes, 0, 0, 360, (random.uniform(5, 70),) * 3, cv2.FILLED, cv2.LINE_AA
        )
    view = cv2.GaussianBlur(view, (5, 5), random.uniform(0.1, 0.8))
    tones = np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.4, 0.4)) * random.uniform(190, 255)
    return shrink(np.asarray(cv2.LUT(view, tones.astype(np.uint8)), np.uint8))
