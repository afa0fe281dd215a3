"""Which of some images a trained model has met: the same files, their copies, or other shots."""

from contextlib import suppress

import numpy as np

from farzoo.data.fingerprints import Fingerprints
from farzoo.data.read import read_table
from farzoo.data.scan import Scan, scan
from farzoo.errors import FarzooError
from farzoo.inference.record import read_digests, read_record
from farzoo.runs.folder import FINGERPRINTS, Run
from farzoo.runs.models import Found, runs_near
from farzoo.runs.request import data_of


def with_run_images(found: Found, scanned: Scan) -> tuple[Fingerprints, bool]:
    """The scan's fingerprints and then the run's, and whether those could be had."""
    known = _run_fingerprints(found)
    return (scanned.fingerprints.followed_by(known), True) if known else (scanned.fingerprints, False)


def _run_fingerprints(found: Found) -> Fingerprints | None:
    """Those of the run that knows most of the model's images. The model holds only their digests."""
    learnt = found.learnt_digests()

    def known(run: Run) -> int:
        with suppress(FarzooError):  # another run's damaged model is no concern here
            return int(np.isin(read_digests(run.model, "trained"), learnt).sum())
        return 0

    run = found.run or max(runs_near(found.file), key=known, default=None)
    if run is None or not known(run):
        return None
    if (file := run.folder / FINGERPRINTS).exists():
        return Fingerprints.load(file)
    try:
        table = read_table(data_of(run.request), run.request.options, with_taxonomy=False)
    except FarzooError:  # the data has gone too
        return None
    return scan(table, read_record(run.model).decoding).fingerprints
