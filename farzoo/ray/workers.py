"""Batch inference with Ray Data: a pool of actors, each of which holds the model."""

import json
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from farzoo.data.formats import MISSING
from farzoo.data.names import counted
from farzoo.data.walk import require_images
from farzoo.errors import FarzooError, require_extra
from farzoo.inference.exported import is_exported
from farzoo.inference.predictions import Predictions, Stream
from farzoo.inference.predictor import Prediction, Predictor
from farzoo.progress import log
from farzoo.ray.cluster import ray_cluster
from farzoo.runs.models import find_model, open_model

# A multiple of every batch size, so that each image is in the batch that a plain run would put it in.
FILES_PER_TASK = 256
# Each worker holds a copy of the model, so one for each core could exhaust the memory.
CORES_PER_WORKER = 4
# What cli/heap.py does for the command's own process.
_MALLOC = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_MAX_": "0"}
_SHARE = "Every machine must see the model and the images at the same paths as this one."


def predict_on_cluster(model: str | Path, paths: Sequence[Path], address: str, device: str) -> Predictions:
    require_extra("ray", "ray", "pyarrow", "pandas")
    if device not in ("auto", "cpu", "cuda"):
        raise FarzooError(f"Ray gives each worker its device, so choose auto, cpu or cuda, not '{device}'.")
    # Packed, since a million Path objects would take several times the memory.
    names = map(os.fsencode, require_images(paths))
    tasks = list(iter(lambda: b"\0".join(islice(names, FILES_PER_TASK)), b""))
    found = find_model(model)
    record = found.record()
    worker = Worker(found.file.absolute(), record.id, Path.cwd(), device)
    count = sum(task.count(b"\0") + 1 for task in tasks)
    return Predictions(record, count, _predict(worker, tasks, address))


@dataclass(frozen=True)
class Worker:
    """What Ray sends to each worker. The model is loaded there, on first use."""

    model: Path
    model_id: str
    folder: Path
    device: str

    @cached_property
    def predictor(self) -> Predictor:
        if not self.model.is_file():
            raise FarzooError(f"A worker cannot see {self.model}.\n{_SHARE}")
        predictor = open_model(self.model, self.device)
        if predictor.record.id != self.model_id:
            raise FarzooError(f"A worker has another model at {self.model}.\n{_SHARE}")
        return predictor

    def predict(self, task: bytes) -> list[Prediction] | FarzooError:
        """An error is returned, since Ray would bury a raised one in tracebacks."""
        names = os.fsdecode(task).split("\0")
        try:
            made = self.predictor.stream(self.folder / name for name in names)
            return [replace(prediction, image=name) for name, prediction in zip(names, made, strict=True)]
        except FarzooError as error:
            return error


class _Actor:
    """Ray Data wants a class, and batches as columns."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def __call__(self, batch: Any) -> Any:
        import pyarrow

        results = [_as_json(self._worker.predict(task)) for task in batch["item"].to_pylist()]
        return pyarrow.table({"result": results})


def _as_json(result: list[Prediction] | FarzooError) -> str:
    """Plain text, since Ray may spill its blocks to disk."""
    return json.dumps(str(result) if isinstance(result, FarzooError) else [asdict(one) for one in result])


def _from_json(text: str) -> list[Prediction] | FarzooError:
    if isinstance(result := json.loads(text), str):
        return FarzooError(result)
    return [Prediction(**row | {"path": row["path"] and list(map(tuple, row["path"]))}) for row in result]


def plan_workers(machines: Sequence[Mapping[str, float]], worker: Worker) -> tuple[int, dict[str, Any]]:
    """How many workers fit on machines with these resources, and what each asks Ray for."""
    exported = is_exported(worker.model)  # ONNX Runtime uses no GPU, and all of a machine's cores
    gpus = sum(int(machine.get("GPU", 0)) for machine in machines)
    if gpus and (worker.device == "cuda" or (worker.device == "auto" and not exported)):
        return gpus, {"num_gpus": 1}
    if worker.device == "cuda":
        raise FarzooError("The Ray cluster has no GPU. Leave out --device, or add a machine that has one.")
    cores = [int(machine["CPU"]) for machine in machines if machine.get("CPU", 0) >= 1]
    if not cores:
        raise FarzooError("The Ray cluster has no CPU to work on. Add a machine to it.")
    each = min(cores) if exported else min(CORES_PER_WORKER, *cores)
    return sum(count // each for count in cores), {"num_cpus": each}


def _predict(worker: Worker, tasks: list[bytes], address: str) -> Stream:
    with ray_cluster(address), closing(_results(worker, tasks)) as results:
        for result in results:
            if isinstance(result, FarzooError):
                raise result
            for prediction in result:
                if prediction.error == MISSING and (worker.folder / prediction.image).exists():
                    raise FarzooError(f"A worker cannot see {worker.folder / prediction.image}.\n{_SHARE}")
                yield prediction


def _results(worker: Worker, tasks: list[bytes]) -> Generator[list[Prediction] | FarzooError, None, None]:
    """One for each task, in order. Ray restarts a worker that dies, and gives its tasks out again."""
    import ray
    from ray.data.exceptions import ExecutionTimeoutError

    most, resources = plan_workers([node["Resources"] for node in ray.nodes() if node["Alive"]], worker)
    workers = min(most, len(tasks))
    log.info(f"Predicting on Ray with {counted(workers, 'GPU' if 'num_gpus' in resources else 'worker')}.")
    dataset: Any = ray.data.from_items(tasks, override_num_blocks=len(tasks))
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    dataset = dataset.map_batches(
        _Actor,
        fn_constructor_args=[worker],
        batch_size=1,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(size=workers),
        runtime_env={"env_vars": _MALLOC},
        **resources,
    )
    try:
        for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
            yield from map(_from_json, batch["result"].to_pylist())
    except ExecutionTimeoutError as error:
        raise FarzooError(
            "The Ray cluster has stopped making progress: it is busy, or its workers keep dying.\n"
            "See `ray status`, and the logs in Ray's temporary folder."
        ) from error
