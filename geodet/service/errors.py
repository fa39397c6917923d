"""The one table from exception to HTTP status. Every error has the body of `Problem`."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from sqlalchemy.exc import DataError, OperationalError
from starlette.exceptions import HTTPException

from geodet.errors import DeviceError, GeodetError, NotFoundError, OutputError
from geodet.index.live import NotReadyError
from geodet.jobs.queue import NoSuchJobError, QueueFullError
from geodet.jobs.uploads import TooLargeError
from geodet.service.jobs import NoSuchProcessError, ResultNotReadyError

STATUSES: dict[type[Exception], HTTPStatus] = {
    NotFoundError: HTTPStatus.NOT_FOUND,
    TooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    QueueFullError: HTTPStatus.TOO_MANY_REQUESTS,
    NotReadyError: HTTPStatus.SERVICE_UNAVAILABLE,
    DeviceError: HTTPStatus.SERVICE_UNAVAILABLE,
    OutputError: HTTPStatus.INSUFFICIENT_STORAGE,
    GeodetError: HTTPStatus.BAD_REQUEST,
    RequestValidationError: HTTPStatus.BAD_REQUEST,
    ValidationError: HTTPStatus.BAD_REQUEST,
    UnicodeError: HTTPStatus.BAD_REQUEST,  # JSON can spell half a character, which no database takes
    DataError: HTTPStatus.BAD_REQUEST,
    OperationalError: HTTPStatus.SERVICE_UNAVAILABLE,
}
OGC_EXCEPTIONS = "http://www.opengis.net/def/exceptions/ogcapi-processes-1/1.0"
TYPES: dict[type[Exception], str] = {
    NoSuchProcessError: f"{OGC_EXCEPTIONS}/no-such-process",
    NoSuchJobError: f"{OGC_EXCEPTIONS}/no-such-job",
    ResultNotReadyError: f"{OGC_EXCEPTIONS}/result-not-ready",
}
UNTYPED = "about:blank"


class Problem(BaseModel):
    """STAC and OGC API Features read `code` and `description`; OGC API Processes reads the rest (RFC 7807)."""

    code: str
    description: str
    type: str
    title: str
    status: int
    detail: str


def error_response(
    status: int, description: str, headers: Mapping[str, str] | None = None, kind: str = UNTYPED
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    text = description.encode(errors="replace").decode()
    problem = Problem(code=title.replace(" ", ""), description=text, type=kind, title=title, status=status, detail=text)
    return JSONResponse(problem.model_dump(), status, headers)


def handle_errors(app: FastAPI) -> None:
    app.add_exception_handler(HTTPException, _respond)
    for kind in STATUSES:
        app.add_exception_handler(kind, _respond)


def _respond(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, str(error.detail), error.headers)
    description = str(error)
    if isinstance(error, RequestValidationError | ValidationError):
        description = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        if description.startswith("body: ") and "json" not in request.headers.get("content-type", ""):
            description = "Send the body as JSON, with the header `Content-Type: application/json`."
    elif isinstance(error, DataError):
        description = "The request holds a value that the database cannot take, such as a NUL character."
    elif isinstance(error, OperationalError):
        description = "The database is not answering. Try again shortly."
    status = next(STATUSES[kind] for kind in STATUSES if isinstance(error, kind))
    return error_response(status, description, kind=TYPES.get(type(error), UNTYPED))
