"""/review: the review screen, and the routes behind it. Their libraries load on first use."""

from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Any

import anyio
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from geodet.event.learnt import Learnt
from geodet.service.map.page import page_response
from geodet.service.review import documents
from geodet.service.state import Service

if TYPE_CHECKING:
    from geodet.service.review.desk import Desk

PICTURE_THREADS = anyio.CapacityLimiter(3)  # Slow pictures must not take every thread from the answers.
LEAST_WIDTH_M = 10
PICTURE_HEADER = "Geodet-Picture"
PICTURE_ANSWERS: dict[int | str, dict[str, Any]] = {
    HTTPStatus.OK.value: {
        "content": {"image/png": {}, "image/jpeg": {}},
        "headers": {
            PICTURE_HEADER: {
                "description": "JSON. With `transform` as [a, b, c, d, e, f], the point (column, row) of the picture "
                "is a*column + b*row + c metres east and d*column + e*row + f north, as `rings_m` are. `pixel_m` is "
                "the imagery's resolution, and `reduction` how many of its pixels lie along one of the picture's. "
                "It also has `width_m` and `captured`.",
                "schema": {"type": "string"},
            }
        },
    },
    HTTPStatus.NO_CONTENT.value: {"description": "No before or earlier imagery shows the building"},
}

router = APIRouter(prefix="/review", tags=["Review"])


def _desk(collection: str, service: Service) -> "Desk":
    from geodet.service.review.desk import desk_of

    return desk_of(service.index, service.settings.folder, collection)


AtDesk = Annotated["Desk", Depends(_desk)]


@router.get("", response_class=HTMLResponse)
def screen(request: Request, service: Service) -> Response:
    """The review screen. Its address takes `collection`, `queue`, and a `building` to show first."""
    return page_response(request, "review/index.html", service.settings)


@router.get("/{collection}")
def status(desk: AtDesk) -> documents.Status:
    """The counts, their estimates, the model's measured accuracy, and how far each queue is."""
    return desk.now().status()


@router.get("/{collection}/zones")
def zone_estimates(desk: AtDesk) -> documents.ZoneEstimates:
    return desk.now().zone_estimates()


@router.post("/{collection}/sample")
def draw_sample(desk: AtDesk, sample: documents.SampleRequest) -> documents.Status:
    """Draw the random sample, or enlarge it. Asking again changes nothing."""
    from geodet.event.samples import draw

    draw(desk.now().event, sample.size, sample.seed)
    return desk.now().status()


@router.post("/{collection}/queues/{queue}/next")
def next_buildings(desk: AtDesk, queue: documents.Queue, hand: documents.HandRequest | None = None) -> documents.Hand:
    """The first buildings of a queue that have no answer, and that no other session holds."""
    subjects = desk.deal(queue, hand or documents.HandRequest.model_validate({}))
    return documents.Hand(buildings=[subject.building for subject in subjects])


@router.post("/{collection}/reviews")
def review(desk: AtDesk, service: Service, new: documents.NewReview) -> documents.Receipt:
    """Give an answer. The reply comes once it is on the disk; a full disk gets 507."""
    from geodet.service.review.answers import give_answer

    return give_answer(desk, service.index, new)


@router.post("/{collection}/reviews/{review_id}/undo")
def undo_review(desk: AtDesk, review_id: str, signed: documents.Signed) -> documents.Undone:
    """Take back an answer or an added building. Asking again changes nothing."""
    from geodet.event.log import undo

    undo(desk.folder, review_id, signed.reviewer)
    return documents.Undone(id=review_id)


@router.post("/{collection}/buildings")
def add_missed_building(desk: AtDesk, service: Service, missed: documents.MissedBuilding) -> documents.Receipt:
    from geodet.service.review.answers import add_building

    return add_building(desk, service.index, missed)


@router.get("/{collection}/buildings/{building_id}")
def building_to_review(desk: AtDesk, building_id: str) -> documents.Building:
    return desk.find(building_id).building


@router.get("/{collection}/buildings/{building_id}/{moment}", response_class=Response, responses=PICTURE_ANSWERS)
async def building_picture(
    desk: AtDesk,
    service: Service,
    building_id: str,
    moment: documents.Moment,
    width_m: Annotated[float | None, Query(ge=LEAST_WIDTH_M, le=documents.MOST_WIDTH_M)] = None,
) -> Response:
    """A square of ground around the building, in the imagery's own pixels unless there would be over 1,280 across.

    `earlier` is the collection's last picture of the place before the one that stands.
    As on the map, only the files that runs were made from are read.
    """

    def respond() -> Response:
        from geodet.service.map.visits import visits_of
        from geodet.service.review.pictures import picture_of

        subject = desk.shown(building_id) or desk.find(building_id)
        with service.index.reading() as connection:
            visits = visits_of(connection, service.settings.folder, desk.folder.name)
        picture = picture_of(subject, moment, width_m, visits, desk.upcoming)
        if picture is None:
            return Response(status_code=HTTPStatus.NO_CONTENT)
        content, media_type = picture.encoded()
        return Response(content, headers={PICTURE_HEADER: picture.description()}, media_type=media_type)

    return await anyio.to_thread.run_sync(respond, limiter=PICTURE_THREADS)


@router.post("/{collection}/learning")
def learn_from_reviews(desk: AtDesk) -> Learnt:
    """Refit the grader on the reviews and regrade the other buildings, if cross-validation shows a gain."""
    from geodet.event.learning import learn

    return learn(desk.now().event)


@router.delete("/{collection}/learning")
def undo_learning(desk: AtDesk) -> Learnt:
    from geodet.event.learning import unlearn

    return unlearn(desk.now().event)
