"""Health, readiness and Prometheus metrics."""

from fastapi import APIRouter

from geodet.service.state import Service

router = APIRouter(tags=["Operations"])


@router.get("/health")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "UP"}


@router.get("/ready")
def ready(service: Service) -> dict[str, str]:
    """The database answers."""
    service.engine.connect().close()
    return {"status": "UP"}
