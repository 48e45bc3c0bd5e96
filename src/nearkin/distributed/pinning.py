"""Keeps each search on the worker that holds its shard.

Left alone, Dask evens out the load by copying shards to idle workers, until each holds them all. ``workers=`` on the
tasks does not prevent that: a loose restriction is ignored by work stealing, a strict one hangs when its worker dies,
and both are dropped when a lazy array is optimised. So this plugin states the same restriction at the moment when a
search becomes ready, loose while Dask picks the worker and strict afterwards. Other tasks are left as they are.

Pinned searches would never reach a worker that joins later, as those of an adaptive cluster do. So the plugin also
moves shards from the worker that holds the most to the one that holds the fewest, until they differ by at most one.
"""

from time import time
from typing import Any

from distributed import SchedulerPlugin
from tornado.ioloop import PeriodicCallback

#: The prefix of every shard's key.
SHARD = "nearkin_shard"
_BALANCE_EVERY_MS = 250


class Pinning(SchedulerPlugin):
    name = "nearkin-pinning"
    idempotent = True

    async def start(self, scheduler: Any) -> None:
        self.scheduler = scheduler
        self._shards: set[Any] = set()
        #: The worker that each shard on the move is going to.
        self._destinations: dict[Any, str] = {}
        self._balancing = scheduler.periodic_callbacks[self.name] = PeriodicCallback(self._balance, _BALANCE_EVERY_MS)
        self._balancing.start()

    async def close(self) -> None:
        self._balancing.stop()

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        task = self.scheduler.tasks.get(key)
        if _is_shard(task):
            (self._shards.add if finish == "memory" else self._shards.discard)(key)
            self._destinations.pop(key, None)
        if finish == "processing" and (_is_shard(task) or _shards_of(task)):
            task.loose_restrictions = False
        elif finish == "waiting":
            self._prefer_holder(task)
        elif finish == "memory":
            for waiter in task.waiters or ():
                self._prefer_holder(waiter)

    def _prefer_holder(self, task: Any) -> None:
        if _is_shard(task):
            task.loose_restrictions = True
        elif not task.waiting_on and (shards := _shards_of(task)):
            task.worker_restrictions, task.loose_restrictions = self._homes(shards[0]), True

    def _homes(self, shard: Any) -> set[str]:
        if (destination := self._destinations.get(shard.key)) in self.scheduler.workers:
            return {str(destination)}
        return {worker.address for worker in shard.who_has}

    def _balance(self) -> None:
        """Take the next step of each move, and begin those that even out the shards."""
        held: dict[str, list[Any]] = {worker.address: [] for worker in self.scheduler.running}
        for shard in map(self.scheduler.tasks.get, sorted(self._shards)):
            if self._destinations.get(shard.key) in held:
                self._move(shard, self._destinations[shard.key])
            else:
                self._destinations.pop(shard.key, None)
            held.get(min(self._homes(shard)), []).append(shard)
        while held:
            emptiest, fullest = (pick(held, key=lambda address: len(held[address])) for pick in (min, max))
            if len(held[fullest]) <= len(held[emptiest]) + 1:
                return
            held[emptiest].append(shard := held[fullest].pop())
            self._destinations[shard.key] = emptiest
            self._move(shard, emptiest)

    def _move(self, shard: Any, address: str) -> None:
        """Copy the shard, send its waiting searches after it, and drop the old copy once none is left there."""
        scheduler, stimulus = self.scheduler, f"{self.name}-{time()}"
        destination = scheduler.workers[address]
        if destination not in shard.who_has:
            scheduler.request_acquire_replicas(address, [shard.key], stimulus_id=stimulus)
            return
        behind = [task for task in shard.waiters or () if task.processing_on not in (None, destination)]
        for task in behind if (stealing := scheduler.extensions.get("stealing")) else ():
            task.worker_restrictions = {address}
            stealing.move_task_request(task, task.processing_on, destination)
        if not behind:
            for worker in shard.who_has - {destination}:
                scheduler.request_remove_replicas(worker.address, [shard.key], stimulus_id=stimulus)
            del self._destinations[shard.key]


def _is_shard(task: Any) -> bool:
    return task.prefix.name == SHARD


def _shards_of(task: Any) -> list[Any]:
    return [dependency for dependency in task.dependencies if _is_shard(dependency)]
