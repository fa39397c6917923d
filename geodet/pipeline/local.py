"""This machine's workers with their scheduler, which can be kept from one run to the next."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from geodet.inference.card import ModelCard
from geodet.inference.graphs import prepare
from geodet.inference.models import Model
from geodet.pipeline.processes import Processes

if TYPE_CHECKING:
    from distributed import Client

    from geodet.pipeline.cluster import Cluster


class LocalWorkers:
    """They serve one run at a time. Close them after one that did not end well, since its tasks may still run."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._started_for: object = None
        self._processes: Processes | None = None
        self._client: Client | None = None

    def start(self, models: Sequence[Model[ModelCard]], device: str, count: int | None) -> None:
        """Start the processes, unless they are running with just these models. It does not wait for them."""
        wanted = ([(model.folder, model.fingerprint) for model in models], device, count)
        if wanted == self._started_for:
            return
        self.close()
        if device == "cpu":
            for model in models:
                prepare(model)
        processes = Processes([model.folder for model in models], device, count)
        self._processes = self._stack.enter_context(closing(processes))
        self._started_for = wanted

    def cluster(self, check: Callable[[], None]) -> "Cluster":
        """The started workers, for one run."""
        from geodet.pipeline.cluster import Cluster

        assert self._processes
        if self._client is None:
            self._client = Cluster.local(self._stack, self._processes, check).client
        return Cluster(self._client, check, self._processes.device, self._processes)

    def close(self) -> None:
        self._started_for = None
        self._processes = None
        self._client = None
        self._stack.close()
