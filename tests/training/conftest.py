import cv2
import numpy as np
import pytest

from tests.support.textures import texture


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Folders `known` and `unseen`, with a folder for each class and one for each drive in that."""
    folder, rng = tmp_path_factory.mktemp("labelled"), np.random.default_rng(0)
    for part, count in (("known", 24), ("unseen", 8)):
        for label in ("highway", "road", "tunnel"):
            for k in range(count):
                (path := folder / part / label / f"drive{k % 8}" / f"{k}.png").parent.mkdir(
                    parents=True, exist_ok=True
                )
                cv2.imwrite(str(path), texture(label, rng))
    return folder
