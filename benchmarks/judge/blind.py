"""Make a matcher's input from simulate.py's truth, with real camera frames if asked.

    blind TRUTH.csv OUTDIR [--frames LABELS.csv --source NAME [--fold B] [--seed 1] [--lying]]

Writes OUTDIR/track.csv: vehicle,time,lat,lon and, with --frames, image (a path relative to OUTDIR).
A frame is attached at most every 10 s: a highway photo on a motorway, a road or settlement photo
elsewhere. One photo serves for 60 s under changing crops, so that a classifier's mistakes come in
runs, as on a real drive. Use a source or fold that the model was not trained on.
--lying picks the photos without regard to the road: a camera that knows nothing.
"""

import argparse
import csv
import random
from pathlib import Path

from .files import read

HOLD_S, EVERY_S = 60, 10


def save_crop(photo, target, rng):
    from PIL import Image

    with Image.open(photo) as image:
        share = rng.uniform(0.88, 1.0)
        w, h = image.width * share, image.height * share
        x, y = rng.uniform(0, image.width - w), rng.uniform(0, image.height - h)
        image.resize(image.size, Image.BILINEAR, box=(x, y, x + w, y + h)).save(target, quality=88)


def main():
    ap = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    ap.add_argument("truth")
    ap.add_argument("out", type=Path)
    ap.add_argument("--frames", type=Path)
    ap.add_argument("--source")
    ap.add_argument("--fold")
    ap.add_argument("--seed", type=int, default=1)
    ap.add_argument("--lying", action="store_true")
    args = ap.parse_args()
    rng = random.Random(args.seed)
    (args.out / "frames").mkdir(parents=True, exist_ok=True)
    labels = (
        [r for r in read(args.frames) if r["source"] == args.source and args.fold in (None, r.get("fold"))]
        if args.frames
        else []
    )
    pools = {
        kind: [args.frames.parent / r["path"] for r in labels if r["label"] in names]
        for kind, names in (("motorway", ("highway",)), ("other", ("road", "settlement")))
    }
    photos, last_shot = {}, {}
    with (args.out / "track.csv").open("w", newline="") as f:
        out = csv.writer(f)
        out.writerow(["vehicle", "time", "lat", "lon"] + ["image"] * bool(labels))
        for n, r in enumerate(read(args.truth)):
            vehicle, time, image = r["vehicle"], int(r["time"]), ""
            if labels and time - last_shot.get(vehicle, 0) >= EVERY_S:
                last_shot[vehicle], image = time, f"frames/{n:06}.jpg"
                key = vehicle, time // HOLD_S, None if args.lying else r["class"]
                if key not in photos:
                    photos[key] = rng.choice(pools[key[2] or rng.choice(list(pools))])
                save_crop(photos[key], args.out / image, rng)
            out.writerow([vehicle, time, r["lat"], r["lon"]] + [image] * bool(labels))


if __name__ == "__main__":
    main()
