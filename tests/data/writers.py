"""One random data set, and a writer of it for each format of labels."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import ExifTags, Image

from data.making import as_csv

LABELS = ["dent", "deep scratch", "裂果", "01"]
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Photo:
    name: str
    split: str
    size: tuple[int, int]
    """Upright, as the boxes are."""
    orientation: int
    boxes: list[tuple[str, int, int, int, int]]

    @property
    def stem(self):
        return Path(self.name).stem

    @property
    def labels(self):
        return sorted({box[0] for box in self.boxes})

    def mask(self, box):
        pixels = np.zeros(self.size[::-1], bool)
        pixels[box[2] : box[4], box[1] : box[3]] = True
        return pixels

    def save(self, folder):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = self.orientation
        folder.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", self.size[::-1] if self.orientation > 4 else self.size).save(
            folder / self.name, exif=exif
        )


def random_photos(seed, count=12):
    """The first three have a box, so that each split has one."""
    rng = np.random.default_rng(seed)
    photos = []
    for number in range(count):
        width, height = rng.choice(np.arange(24, 90), 2, replace=False).tolist()
        boxes = []
        for _ in range(rng.integers(number < 3, 4)):
            x0, x1 = sorted(rng.choice(width + 1, 2, replace=False).tolist())
            y0, y1 = sorted(rng.choice(height + 1, 2, replace=False).tolist())
            boxes.append((str(rng.choice(LABELS)), x0, y0, x1, y1))
        name = f"{rng.choice(['part', 'pièce ', 'v1.'])}{number}.jpg"
        photos.append(Photo(name, SPLITS[number % 3], (width, height), int(rng.integers(1, 9)), boxes))
    return photos


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def corners(box):
    _, x0, y0, x1, y1 = box
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]


def runs_of(pixels):
    flat = np.concatenate([[False], pixels.ravel()])
    return np.diff([0, *np.flatnonzero(np.diff(flat)), pixels.size]).tolist()


def coco_writer(geometry):
    def writer(folder, photos):
        for split in SPLITS:
            images, annotations = [], []
            for number, photo in enumerate(one for one in photos if one.split == split):
                photo.save(folder / f"{split}2024")
                images.append(
                    {"id": number, "file_name": photo.name, "width": photo.size[0], "height": photo.size[1]}
                )
                annotations += [
                    {"image_id": number, "category_id": LABELS.index(box[0]), **geometry(photo, box)}
                    for box in photo.boxes
                ]
            categories = [{"id": number, "name": name} for number, name in enumerate(LABELS)]
            content = {"images": images, "annotations": annotations, "categories": categories}
            write(folder / f"annotations/instances_{split}2024.json", content)

    return writer


def voc(folder, photos):
    for photo in photos:
        photo.save(folder / "JPEGImages")
        xml = "<size><width>{}</width><height>{}</height></size>".format(*photo.size)
        for box in photo.boxes:
            xml += (
                "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
                "</bndbox></object>"
            ).format(*box)
        write(folder / f"Annotations/{photo.stem}.xml", f"<annotation>{xml}</annotation>")
    for split in SPLITS:
        write(folder / f"ImageSets/Main/{split}.txt", "\n".join(p.stem for p in photos if p.split == split))


def yolo_rows(photo, as_polygons=False):
    rows = []
    for box in photo.boxes:
        points = np.divide(corners(box), photo.size)
        numbers = points.ravel() if as_polygons else [*points.mean(axis=0), *np.ptp(points, axis=0)]
        rows.append(" ".join([str(LABELS.index(box[0])), *(f"{number:.6f}" for number in numbers)]))
    return "\n".join(rows)


def ultralytics(folder, photos):
    for photo in photos:
        photo.save(folder / "images" / photo.split)
        write(folder / "labels" / photo.split / f"{photo.stem}.txt", yolo_rows(photo, as_polygons=True))
    places = "".join(f"{split}: images/{split}\n" for split in SPLITS)
    write(folder / "data.yaml", f"{places}names: [{', '.join(LABELS)}]")


def darknet(folder, photos):
    for photo in photos:
        photo.save(folder / "obj")
        write(folder / "obj" / f"{photo.stem}.txt", yolo_rows(photo))
    for split in SPLITS:
        write(
            folder / f"{split}_list.txt", "\n".join(f"data/obj/{p.name}" for p in photos if p.split == split)
        )
    write(folder / "obj.names", "\n".join(LABELS))
    places = "".join(f"{split} = data/{split}_list.txt\n" for split in SPLITS)
    write(folder / "obj.data", f"classes = 4\n{places}names = data/obj.names\nbackup = backup/")


def yolo_with_a_class_list(folder, photos):
    for photo in photos:
        photo.save(folder / photo.split / "images")
        if photo.boxes:
            write(folder / photo.split / "labels" / f"{quote(photo.stem)}.txt", yolo_rows(photo))
    write(folder / "classes.txt", "\n".join(LABELS))


def label_studio_writer(is_min):
    def writer(folder, photos):
        for split in SPLITS:
            tasks = []
            for photo in (one for one in photos if one.split == split):
                photo.save(folder / "images")
                size = {"original_width": photo.size[0], "original_height": photo.size[1]}
                values = []
                for box in photo.boxes:
                    points = 100 * np.divide(corners(box), photo.size)
                    numbers = zip(
                        ("x", "y", "width", "height"), [*points[0], *points[2] - points[0]], strict=True
                    )
                    values.append(dict(numbers, rectanglelabels=[box[0]], rotation=0))
                data = {"image": f"/data/upload/1/0a1b2c3d-{quote(photo.name)}"}
                result = [{"from_name": "bbox", "value": value, **size} for value in values]
                short = data | {"bbox": [value | size for value in values], "annotation_id": 1}
                tasks.append(short if is_min else {"data": data, "annotations": [{"result": result}]})
            write(folder / f"{split}.json", tasks)

    return writer


def labelme(folder, photos):
    for photo in photos:
        photo.save(folder / photo.split)
        shapes = [
            {"label": box[0], "shape_type": "rectangle", "points": [box[3:], box[1:3]]} for box in photo.boxes
        ]
        size = {"imageWidth": photo.size[0], "imageHeight": photo.size[1]}
        write(
            folder / photo.split / f"{photo.stem}.json", {"shapes": shapes, "imagePath": photo.name, **size}
        )


def cvat_writer(shape):
    def writer(folder, photos):
        xml = "<version>1.1</version>"
        for photo in photos:
            photo.save(folder / "images" / photo.split.title())
            size = 'width="{}" height="{}"'.format(*photo.size)
            shapes = "".join(shape(*box) for box in photo.boxes)
            xml += f'<image name="{photo.name}" subset="{photo.split.title()}" {size}>{shapes}</image>'
        write(folder / "annotations.xml", f"<annotations>{xml}</annotations>")

    return writer


def table_writer(header, cells):
    """A row for each box, and a blank one for a photo with none."""

    def writer(folder, photos):
        rows = [("image", "split", "label", *header)]
        for photo in photos:
            photo.save(folder / "images")
            own = [(box[0], *cells(folder, photo, box)) for box in photo.boxes]
            rows += [(photo.name, photo.split, *row) for row in own or [()]]
        write(folder / "parts.csv", as_csv(rows, lineterminator="\n"))

    return writer


def in_fractions(_, photo, box):
    points = np.divide(corners(box), photo.size)
    return [*points.mean(axis=0), *np.ptp(points, axis=0)]


def saved_mask(folder, photo, box):
    name = f"masks/{photo.stem}-{photo.boxes.index(box)}.png"
    (folder / "masks").mkdir(exist_ok=True)
    Image.fromarray(photo.mask(box)).save(folder / name)
    return [name]


def table_with_a_boxes_file(folder, photos):
    table_writer((), lambda *_: ())(folder, photos)
    rows = [(photo.name, *box) for photo in photos for box in photo.boxes]
    write(
        folder / "boxes.csv", as_csv([("image", "label", "x0", "y0", "x1", "y1"), *rows], lineterminator="\n")
    )


WRITERS: dict[str, Callable[[Path, list[Photo]], None]] = {
    "COCO boxes": coco_writer(lambda _, box: {"bbox": [*box[1:3], box[3] - box[1], box[4] - box[2]]}),
    "COCO polygons": coco_writer(lambda _, box: {"segmentation": [np.ravel(corners(box)).tolist()]}),
    "COCO RLE": coco_writer(
        lambda photo, box: {"segmentation": {"size": photo.size[::-1], "counts": runs_of(photo.mask(box).T)}}
    ),
    "a table with boxes.csv": table_with_a_boxes_file,
    "a table of corners": table_writer(("xmin", "ymin", "xmax", "ymax"), lambda _, __, box: box[1:]),
    "a table of centres": table_writer(("cx", "cy", "w", "h"), in_fractions),
    "a table of masks": table_writer(("mask",), saved_mask),
    "Pascal VOC": voc,
    "Ultralytics": ultralytics,
    "Darknet": darknet,
    "YOLO with classes.txt": yolo_with_a_class_list,
    "Label Studio": label_studio_writer(is_min=False),
    "Label Studio JSON-MIN": label_studio_writer(is_min=True),
    "LabelMe": labelme,
    "CVAT boxes": cvat_writer('<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format),
    "CVAT masks": cvat_writer(
        lambda label, x0, y0, x1, y1: (
            f'<mask label="{label}" left="{x0}" top="{y0}" width="{x1 - x0}" '
            f'rle="0, {(x1 - x0) * (y1 - y0)}"/>'
        )
    ),
}
"""Each saves the photos and their labels, splits and boxes in a folder."""
