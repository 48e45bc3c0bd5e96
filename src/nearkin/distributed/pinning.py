"""Keeps each search on the worker that holds its shard.

Left alone, Dask evens out the load by copying shards to idle workers, until each holds them all. ``workers=`` on the
tasks does not prevent that: a loose restriction is ignored by work stealing, a strict one hangs when its worker dies,
and both are dropped when a lazy array is optimised. So this plugin states the same restriction at the moment when a
search becomes ready, loose while Dask picks the worker and strict afterwards. Other tasks are left as they are.
"""

from typing import Any

from distributed import SchedulerPlugin

#: The prefix of every shard's key.
SHARD = "nearkin_shard"


class Pinning(SchedulerPlugin):
    name = "nearkin-pinning"
    idempotent = True

    async def start(self, scheduler: Any) -> None:
        self.scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        task = self.scheduler.tasks.get(key)
        if finish == "processing" and (_is_shard(task) or _shards_of(task)):
            task.loose_restrictions = False
        elif finish == "waiting":
            _prefer_holder(task)
        elif finish == "memory":
            for waiter in task.waiters or ():
                _prefer_holder(waiter)


def _prefer_holder(task: Any) -> None:
    if _is_shard(task):
        task.loose_restrictions = True
    elif not task.waiting_on and (shards := _shards_of(task)):
        task.worker_restrictions = {worker.address for worker in shards[0].who_has}
        task.loose_restrictions = True


def _is_shard(task: Any) -> bool:
    return task.prefix.name == SHARD


def _shards_of(task: Any) -> list[Any]:
    return [dependency for dependency in task.dependencies if _is_shard(dependency)]
