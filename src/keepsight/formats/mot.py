"""MOTChallenge, in which frames, ids and pixels count from 1."""

from keepsight.core.estimate import Status
from keepsight.formats.labels import Labels, Layout, decimal


def lay_out(labels: Labels) -> Layout:
    """The same boxes twice: as a tracker's result, and as ground truth, which has classes."""
    result, truth, footage = [], [], labels.footage
    classes = {name: number for number, name in enumerate(labels.categories, 1)}
    for frame, rows in labels.frames.items():
        for row in rows:
            if frame in (target := labels.targets[row.target]).seen:
                x, y, width, height = row.estimate.box
                start = ",".join(
                    map(decimal, (frame + 1, target.number, x + 1, y + 1, width, height))
                )
                visible = int(row.estimate.status == Status.TRACKING)
                result.append(f"{start},{decimal(row.estimate.confidence)},-1,-1,-1\n")
                truth.append(f"{start},1,{classes[target.category]},{visible}\n")
    facts = (
        f"[Sequence]\nname={footage.stem}\nimDir=img1\nframeRate={round(footage.rate)}\n"
        f"seqLength={footage.length}\nimWidth={footage.width}\nimHeight={footage.height}\n"
        "imExt=.jpg\n"
    )
    files = [
        ("track.txt", result),
        ("gt/gt.txt", truth),
        ("gt/labels.txt", [f"{name}\n" for name in classes]),
        ("seqinfo.ini", [facts]),
        labels.roster(),
    ]
    return Layout(files, {frame: f"img1/{frame + 1:06}.jpg" for frame in labels.frames})
