import pytest

from data.making import read
from data.writers import WRITERS, random_photos


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_data(tmp_path, name, seed):
    photos = {photo.name: photo for photo in random_photos(seed)}
    WRITERS[name](tmp_path, list(photos.values()))
    table = read(tmp_path)
    assert sorted(path.name for path in table.paths) == sorted(photos)
    for row, path in enumerate(table.paths):
        photo = photos[path.name]
        boxes = [
            (region.label, *box) for region in table.regions[row] for box in region.boxes(photo.size).round(2)
        ]
        assert path.exists()
        assert (sorted(table.labels_of(row)), table.splits[row]) == (photo.labels, photo.split)
        assert sorted(boxes) == sorted(photo.boxes)

    plain = read(tmp_path, regions=False)
    assert plain.regions is None
    assert (plain.targets == table.targets).all()
