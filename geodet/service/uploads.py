"""/uploads: takes a file for a job."""

from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from geodet.errors import InputError
from geodet.jobs.uploads import href_of, receiving
from geodet.publish.folder import collection_name
from geodet.service.state import Service

router = APIRouter(tags=["Jobs"])

_RAW_BODY = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}}


@router.post("/uploads", status_code=HTTPStatus.CREATED, openapi_extra=_RAW_BODY)
async def upload(name: str, request: Request, service: Service) -> dict[str, str]:
    """Store the request's body as a file. A job names it by the `href` of the answer."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError(name, "was sent as a form", "Send the file alone as the body, as `curl -X POST -T FILE` does")
    with receiving(name, service.settings) as incoming:
        incoming.expect(int(request.headers.get("content-length", 0)))
        try:
            async for chunk in request.stream():
                await run_in_threadpool(incoming.write, chunk)
        except ClientDisconnect:
            raise HTTPException(HTTPStatus.BAD_REQUEST, "The upload was cut off.") from None
        path = incoming.keep()
    return {"href": href_of(path)}


@router.get("/uploads/check", status_code=HTTPStatus.NO_CONTENT)
def check_upload(service: Service, collection: str = "uploads", name: str = "file", size: int = 0) -> None:
    """Refuse now what would be refused after the upload: the collection's name, or a file's name or size in bytes."""
    try:
        collection_name(collection)
    except ValueError as error:
        rule = str(error).replace("`", "").capitalize()
        raise InputError(f"“{collection}”", "cannot name a collection", rule) from None
    with receiving(name, service.settings) as incoming:
        incoming.expect(size)
