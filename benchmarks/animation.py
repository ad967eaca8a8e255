"""Make the README's animation: the `default` method on the demo's clip, drawn as `--render` does.

usage: python benchmarks/animation.py docs/demo.webp
"""

import argparse
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from PIL import Image

from keepsight import Estimate, Row, Tracker
from keepsight.datasets.synthetic import drifting_fish
from keepsight.rendering.overlay import Overlay

RATE = 30  # the clip's frames a second
SHOWN_EVERY = 2  # frames; all are tracked, and this keeps the file small


def drawn_frames() -> Iterator[Image.Image]:
    clip = drifting_fish()
    first, box = next(clip)
    tracker, overlay = Tracker(first, box), Overlay()
    tracked = ((pixels, tracker.update(pixels)) for pixels, _ in clip)
    for number, (pixels, estimate) in enumerate(chain([(first, Estimate.given(box))], tracked)):
        canvas = pixels.copy()
        overlay.draw(canvas, [Row(number, number / RATE, "fish", estimate, number == 0)])
        yield Image.fromarray(canvas[..., ::-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a .webp file")
    output = parser.parse_args().output
    first, *rest = islice(drawn_frames(), 0, None, SHOWN_EVERY)
    milliseconds = round(1000 * SHOWN_EVERY / RATE)
    first.save(output, save_all=True, append_images=rest, duration=milliseconds, loop=0, quality=48)
    print(f"{output}: {1 + len(rest)} frames, {output.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
