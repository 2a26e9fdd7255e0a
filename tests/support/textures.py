"""Made-up scenes that any descriptor can tell apart."""

import cv2
import numpy as np


def texture(label, rng):
    image = np.full((120, 160), rng.integers(90, 160), np.uint8)
    for x, y, size, shade in rng.integers((0, 0, 4, 0), (160, 120, 14, 256), (60, 4)).tolist():
        if label == "tunnel":
            cv2.circle(image, (x, y), size // 2, shade, cv2.FILLED)
        elif label == "highway":
            cv2.line(image, (x - 3 * size, y), (x + 3 * size, y), shade, 2)
        else:
            cv2.rectangle(image, (x, y), (x + size, y + 3 * size), shade, cv2.FILLED)
    return image
