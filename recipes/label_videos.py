"""Label the moving objects of unlabelled videos with masks.

usage: python recipes/label_videos.py MASKS.jsonl DATA FOLDER...

Each FOLDER lies in DATA and holds videos. DETR finds objects in one frame, and SAM 2.1 follows
them. It needs `pip install transformers`, and downloads both models from huggingface.co. A second
run goes on where the first stopped. `prepare_data.py` turns the result, compressed by xz as
`model-labelled.jsonl.xz`, into training data.
"""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch.nn import functional
from torchvision.ops import box_convert, nms
from transformers import (
    DetrForObjectDetection,
    Sam2VideoConfig,
    Sam2VideoInferenceSession,
    Sam2VideoModel,
)

import keepsight
from keepsight.core.frame import Frame
from keepsight.methods.default.shots import Shots

DETECTOR, SEGMENTER = "facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny"
SIDE = 448  # SAM's own 1024 pixels cost over five times as much, and these videos are small
RATE = 3  # frames a second
SHORTEST, LONGEST = 4, 8  # frames of a track
OBJECTS = 4  # in a video
MOVING, COMPANION = 18, 9  # the mean change of gray levels in the first box, and in further ones
WIDEST = 480  # pixels; a wider video is labelled at this width
SMALLEST, LARGEST = 0.003, 0.2  # a box's share of the picture
MEAN, SPREAD = torch.tensor([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]])[..., None, None]


def load_segmenter() -> Sam2VideoModel:
    config = Sam2VideoConfig.from_pretrained(SEGMENTER)
    config.image_size = config.prompt_encoder_config.image_size = SIDE
    config.memory_attention_rope_feat_sizes = [SIDE // 16] * 2
    config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
    model = Sam2VideoModel.from_pretrained(SEGMENTER, config=config, dtype=torch.bfloat16)
    model.num_maskmem = 3  # it remembers the first frame and the last two
    return model.eval()


def longest_shot(path: Path) -> dict[int, np.ndarray]:
    """RGB frames by number, from the video's longest stretch without a cut."""
    frames = {}
    for number, (seconds, pixels) in enumerate(keepsight.read_video(path).timed()):
        if seconds >= len(frames) / RATE - 0.01:
            picture = Image.fromarray(pixels[..., ::-1])
            picture.thumbnail((WIDEST, WIDEST))
            frames[number] = np.asarray(picture)
    shots = Shots(Frame(frames[0], (0, 1, 2)))
    cuts = np.cumsum([bool(shots.cut(Frame(pixels, (0, 1, 2)))) for pixels in frames.values()])
    runs = groupby(zip(frames, cuts, strict=True), key=lambda pair: pair[1])
    shot = max(([number for number, _ in run] for _, run in runs), key=len)
    return {n: frames[n] for n in shot[:: 1 + (len(shot) >= 2 * LONGEST)][:LONGEST]}


def as_input(frames: list[np.ndarray], size: tuple[int, int]) -> torch.Tensor:
    pixels = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2).float()
    return ((functional.interpolate(pixels, size, mode="bilinear") - MEAN) / SPREAD).bfloat16()


def detect(detector: DetrForObjectDetection, frames: list[np.ndarray]) -> torch.Tensor:
    """Corners, from 0 to 1, of the sure, whole and smallish objects that change the most."""
    height, width = frames[0].shape[:2]
    found = detector(as_input(frames[:1], (384, 384 * width // height)))
    scores = found.logits[0].float().softmax(1)[:, :-1].amax(1)
    boxes = box_convert(found.pred_boxes[0].float(), "cxcywh", "xyxy")
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    edges = ((boxes < 0.01) | (boxes > 0.99)).sum(1)
    fits = (scores > 0.85) & (areas > SMALLEST) & (areas < LARGEST) & (edges < 2)
    boxes = boxes[fits].clamp(0, 1)
    change = np.abs(frames[0].mean(2) - frames[len(frames) // 2].mean(2))
    corners = (boxes * torch.tensor([width, height] * 2)).int().tolist()
    changes = torch.tensor([change[y:bottom, x:right].mean() for x, y, right, bottom in corners])
    order = nms(boxes, changes.float(), 0.3)
    if not (changes > MOVING).any():
        return boxes[:0]
    return boxes[order[changes[order] > COMPANION][:OBJECTS]]


def segment(
    segmenter: Sam2VideoModel, frames: list[np.ndarray], boxes: torch.Tensor
) -> Iterator[np.ndarray]:
    """Each frame's masks. An object's are empty from the first that looks wrong."""
    session = Sam2VideoInferenceSession(as_input(frames, (SIDE, SIDE)), dtype=torch.bfloat16)
    for number, box in enumerate(boxes):
        # To SAM a box is two points, labelled 2 and 3.
        corners = {"point_coords": box.view(1, 1, 2, 2) * SIDE}
        corners["point_labels"] = torch.tensor([[[2, 3]]])
        session.add_point_inputs(session.obj_id_to_idx(number), 0, corners)
        session.obj_with_new_inputs.append(number)
    last = None
    for index, frame in enumerate(frames):
        found = segmenter(session, index)
        logits = functional.interpolate(found.pred_masks.float(), frame.shape[:2], mode="bilinear")
        masks = np.stack([main_parts(mask) for mask in logits[:, 0].numpy() > 0])
        areas = masks.sum((1, 2))
        sure = (found.object_score_logits.flatten() > 2).numpy()
        sure &= (logits > 1).sum((1, 2, 3)).numpy() > 0.65 * (logits > -1).sum((1, 2, 3)).numpy()
        if last is not None:
            sure &= (areas > 0.4 * last) & (areas < 2.5 * last)
        last = areas * sure
        if not sure.any():
            return
        yield masks & sure[:, None, None]


def main_parts(mask: np.ndarray) -> np.ndarray:
    """The mask without stray specks, which would stretch its box."""
    parts = ndimage.label(mask)[0]
    return mask & (np.bincount(parts.ravel()) > 0.1 * mask.sum())[parts]


def run_lengths(masks: np.ndarray) -> list[list[int]]:
    """For each frame, pairs of an object's number (0 for none) and a run of pixels, row by row."""
    masks = masks[:, masks.any((2, 3)).sum(0) >= SHORTEST]
    numbers = np.arange(1, masks.shape[1] + 1)[:, None, None]
    coded = []
    for objects in masks:
        if objects.any():
            flat = (objects * numbers).max(0).ravel()
            starts = np.flatnonzero(np.diff(flat, prepend=-1))
            coded.append(np.c_[flat[starts], np.diff(starts, append=len(flat))].ravel().tolist())
    return coded


@torch.inference_mode()
def main(output: Path, data: Path, *folders: Path) -> None:
    detector = DetrForObjectDetection.from_pretrained(DETECTOR, dtype=torch.bfloat16).eval()
    segmenter = load_segmenter()
    with output.open("a+", buffering=1) as lines:
        lines.seek(0)
        done = {json.loads(line)["video"] for line in lines}
        for path in (path for folder in folders for path in sorted((data / folder).iterdir())):
            if (video := path.relative_to(data).as_posix()) in done:
                continue
            shot = longest_shot(path)
            frames = list(shot.values())
            boxes = detect(detector, frames) if len(frames) >= SHORTEST else []
            masks = list(segment(segmenter, frames, boxes)) if len(boxes) else []
            coded = dict(zip(shot, run_lengths(np.stack(masks)) if masks else [], strict=False))
            record = {"video": video, "size": frames[0].shape[1::-1], "masks": coded}
            print(json.dumps(record, separators=(",", ":")), file=lines)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
