"""What the routes of one server share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from geodet.index.live import Index
from geodet.jobs.queue import JobQueue
from geodet.service.settings import ServiceSettings


@dataclass(frozen=True)
class State:
    settings: ServiceSettings
    jobs: JobQueue
    index: Index


async def state_of(request: Request) -> State:
    return request.app.state.geodet


Service = Annotated[State, Depends(state_of)]
