"""/runs: takes a wrong run out of the catalog."""

from http import HTTPStatus

from fastapi import APIRouter

from geodet.jobs import removal
from geodet.service.state import Service

router = APIRouter(tags=["Jobs"])


@router.delete("/runs/{collection_id}/{run_id}", status_code=HTTPStatus.NO_CONTENT)
def remove_run(collection_id: str, run_id: str, service: Service) -> None:
    """Delete a run or a survey, and the uploads that no other needs. Reviews stay, and what it overruled returns."""
    removal.remove(collection_id, run_id, service.jobs, service.settings)
