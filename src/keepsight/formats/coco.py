"""COCO: one JSON file of images and boxes."""

from keepsight.formats.labels import Contents, Labels, json_text


def encode(labels: Labels) -> Contents:
    frames, video = labels.complete_frames(), labels.video
    classes = {name: number for number, name in enumerate(labels.categories, 1)}
    size = {"width": video.width, "height": video.height}
    boxes = ((frame, *labelled) for frame, each in frames.items() for labelled in each)
    content = {
        "info": {"description": video.name},
        "licenses": [],
        "categories": [{"id": n, "name": name, "supercategory": ""} for name, n in classes.items()],
        "images": (
            {"id": frame + 1, "file_name": f"{video.frame_stem(frame)}.jpg", **size}
            for frame in frames
        ),
        "annotations": (
            {
                "id": number,
                "image_id": frame + 1,
                "category_id": classes[target.category],
                "bbox": [round(float(value), 4) for value in box],
                "area": round(float(box.width * box.height), 4),
                "iscrowd": 0,
                "segmentation": [],
                "attributes": {"track_id": target.number, "name": target.name},
            }
            for number, (frame, target, box) in enumerate(boxes, 1)
        ),
    }
    return labels.detector_set([("annotations/instances_train.json", json_text(content))], frames)
