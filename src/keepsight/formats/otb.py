"""OTB: a box file for each target, with a row for each frame."""

from keepsight.formats.labels import Contents, Labels, decimal


def encode(labels: Labels) -> Contents:
    # Rows have no numbers: they go with the saved pictures, or else with the video's frames.
    frames = list(labels.frames) if labels.images else range(labels.video.length)
    files = [labels.target_list()]
    for target in labels.targets.values():
        boxes = (
            target.visible[n].estimate.box if n in target.visible else (0,) * 4 for n in frames
        )
        number = f".{target.number}" if len(labels.targets) > 1 else ""
        rows = [",".join(map(decimal, box)) + "\n" for box in boxes]
        files.append((f"groundtruth_rect{number}.txt", rows))
    digits = max(4, len(str(len(labels.frames))))
    return Contents(
        files, {n: f"img/{row:0{digits}}.jpg" for row, n in enumerate(labels.frames, 1)}
    )
