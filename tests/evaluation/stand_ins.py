"""A tracker and a track CSV for evaluation's tests."""


class Still:
    started = 0

    def __init__(self, frame, box):
        Still.started += 1
        self.box = box

    def update(self, frame):
        return self.box


def write_track(path, targets):
    """Each target has a row for each frame: a box, and perhaps a confidence and a status."""
    lines = ["frame,target,x,y,width,height,confidence,status"]
    for name, rows in targets.items():
        for frame, row in enumerate(rows):
            cells = (*row, 1, "tracking") if len(row) == 4 else row
            lines.append(",".join(map(str, (frame, name, *cells))))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
