import json
import pickle
from typing import get_args

import pytest
from pydantic import ValidationError

from farzoo.inference.decision import Decision
from farzoo.parts import Context, Task
from farzoo.registry.specs import TaskName
from tiny import run_python


@pytest.mark.parametrize("name", get_args(TaskName))
def test_a_name_gives_a_task_that_still_serves_as_the_name(name):
    decision = Decision(task=name, thresholds=(0.5,), margin=0)
    for task in (Context(name, ("a",), (1,)).task, decision.task, pickle.loads(pickle.dumps(Task(name)))):
        assert task == task.name == {name: name}[task] == f"{task}"
        assert task.headline in task.summary
        assert set(task.summary) <= set(task.metrics)
    assert json.loads(decision.model_dump_json())["task"] == name


def test_a_record_of_an_unknown_task_is_refused():
    with pytest.raises(ValidationError, match="'multi-label' or 'single-label'"):
        Decision(task="ranking", thresholds=(0.5,), margin=0)


def test_importing_the_tasks_loads_neither_torch_nor_scikit_learn():
    result = run_python("import sys, farzoo.tasks; print({'torch', 'sklearn'} & set(sys.modules))")
    assert result.stdout.strip() == "set()"
