"""The synthetic samples, drawn once into the cache folder."""

import hashlib
import shutil
from pathlib import Path

from filelock import FileLock

from farzoo.data.read import SYNTHETIC_MARKER
from farzoo.errors import FarzooError
from farzoo.files import cache_folder, numbered
from farzoo.progress import log
from farzoo.registry.catalog import catalog
from farzoo.registry.recipe import Recipe
from farzoo.registry.validation import options_of, validate


def sample_folder(recipe: Recipe) -> Path:
    if not recipe.sample:
        raise FarzooError(f"The recipe '{recipe.name}' has no sample. Give your images with --data PATH.")
    entry = catalog().find("sample", recipe.sample["part"])
    spec = entry.value
    options = validate(spec.options, options_of(recipe.sample), "sample")
    key = hashlib.sha256(f"{spec.version}{options.model_dump_json()}".encode()).hexdigest()[:8]
    folder = cache_folder() / "samples" / f"{spec.name}-{key}"
    folder.parent.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / SYNTHETIC_MARKER).exists():  # written last, so it also marks a whole drawing
            unfinished = Path(f"{folder}.unfinished")
            if unfinished.exists():
                shutil.rmtree(folder, ignore_errors=True)
            elif folder.exists():  # someone took the marker away, and may have changed more
                names = numbered(Path(f"{folder}-kept"))
                kept = folder.rename(next(name for name in names if not name.exists()))
                log.warning(f"The sample is drawn again, and the earlier one is kept as {kept}.")
            unfinished.touch()
            folder.mkdir()
            entry.load()(options, folder)
            (folder / SYNTHETIC_MARKER).write_text("These images were drawn by code.\n", encoding="utf-8")
            unfinished.unlink()
    return folder
