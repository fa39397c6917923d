import numpy as np

from tests.event.made import quick_run
from tests.publish.made import JOPLIN, houses
from tests.review_screen.conftest import BUILDINGS
from tests.review_screen.made import logged


def post(server, path, **body):
    answer = server.http.post(path, json=body)
    assert answer.status_code == 200, answer.text
    return answer.json()


def hand(server, town, queue="sample", **request):
    return post(server, f"{town.routes}/queues/{queue}/next", **request)["buildings"]


def ids(buildings):
    return [building["building_id"] for building in buildings]


def answer(server, town, building, **changes):
    name = building["building_id"]
    body = {"building_id": name, "class": town.truth[name], "reviewer": "Ann", "queue": building["queue"]}
    return post(server, f"{town.routes}/reviews", **body | changes)


def feature(server, town, building_id):
    return server.http.get(f"/features/collections/{town.name}/items/{building_id}")


def test_counts_are_unvalidated_until_a_sample_is_reviewed_and_its_intervals_then_narrow(server, town):
    status = post(server, f"{town.routes}/sample", size=50, seed=1)
    assert (status["estimates"], status["accuracy"], status["unvalidated"]) == (None, None, BUILDINGS)
    assert status["queues"]["sample"] == {"done": 0, "left": 50}

    widths = []
    for size in 10, 40:
        for building in hand(server, town, count=size):
            answer(server, town, building)
        status = server.http.get(town.routes).json()
        widths.append(status["estimates"]["destroyed"]["high"] - status["estimates"]["destroyed"]["low"])
    assert widths[1] < widths[0]
    assert (status["queues"]["sample"], status["unvalidated"], status["reviewed"]) == ({"done": 50, "left": 0}, 0, 50)
    assert 0 < status["accuracy"]["destroyed"]["precision"] < 1
    assert set(server.http.get(f"{town.routes}/zones").json()["zones"]) == {"Ward 1", "Ward 2"}
    assert hand(server, town) == []


def test_the_models_answer_to_a_sampled_building_is_sent_only_after_the_persons(server, town):
    post(server, f"{town.routes}/sample", size=BUILDINGS)
    (first,) = hand(server, town, count=1)
    address = f"{town.routes}/buildings/{first['building_id']}"
    for building in first, server.http.get(address).json(), *hand(server, town, "doubtful"):
        assert (building["grade"], building["queue"]) == (None, "sample")

    receipt = answer(server, town, first)
    described = server.http.get(address).json()
    assert receipt["model_class"] == described["grade"]["model_class"] is not None
    assert described["review"]["id"] == receipt["id"]


def test_a_retry_is_not_a_second_review_and_does_not_bring_back_an_undone_one(server, town):
    (building,) = hand(server, town, "doubtful", count=1)
    receipt = answer(server, town, building, id="lost-reply", **{"class": "not_a_building"})
    assert answer(server, town, building, id="lost-reply", **{"class": "not_a_building"}) == receipt
    assert feature(server, town, building["building_id"]).json()["properties"]["class"] == "not_a_building"
    assert building["building_id"] not in ids(hand(server, town, "doubtful"))

    for _ in range(2):
        post(server, f"{town.routes}/reviews/lost-reply/undo", reviewer="Ann")
    answer(server, town, building, id="lost-reply", **{"class": "not_a_building"})
    assert [record["kind"] for record in logged(server.folder, town.name)] == ["review", "undo"]
    assert hand(server, town, "doubtful", count=1) == [building]

    other = {"id": "lost-reply", "building_id": building["building_id"], "class": "damaged", "reviewer": "Ann"}
    assert "id of another review" in server.http.post(f"{town.routes}/reviews", json=other).json()["description"]


def test_two_sessions_hold_different_buildings_until_one_lets_go(server, town):
    post(server, f"{town.routes}/sample", size=7)
    order = ids(hand(server, town))
    assert ids(hand(server, town, session="ann-session", count=4)) == order[:4]
    assert ids(hand(server, town, session="bob-session", count=4)) == order[4:]
    assert ids(hand(server, town, session="ann-session", count=4, skip=order[:1])) == order[1:4]
    assert ids(hand(server, town, session="cat-session", count=2, share=True)) == order[:2]
    for session in "ann-session", "cat-session":
        hand(server, town, session=session, count=0)
    assert ids(hand(server, town, session="bob-session", count=4)) == order[:4]


def test_a_review_records_the_picture_that_was_shown_though_a_later_one_has_come(server, town):
    (building,) = hand(server, town, "doubtful", count=1)
    later = {"ids": list(town.truth), "day": 9, "collection": town.name}
    quick_run(server.folder, "later", houses(BUILDINGS), ["destroyed"], **later)
    answer(server, town, building, **{"class": "undamaged"})
    assert logged(server.folder, town.name)[0]["scene"] == "run-000.tif"
    (conflict,) = hand(server, town, "conflicts")
    assert (conflict["building_id"], conflict["scene"]) == (building["building_id"], "later.tif")
    assert "reviewed as undamaged" in conflict["why"]


def test_a_missed_building_is_added_once_and_can_be_taken_back(server, town):
    before = server.http.get(town.routes).json()["counts"]["destroyed"]
    point = {"type": "Point", "coordinates": JOPLIN.degrees(np.array([22.5, 22.5])).tolist()}
    missed = {"id": "one-missed", "geometry": point, "class": "Destroyed", "reviewer": "<b>Ann</b>"}
    receipt = post(server, f"{town.routes}/buildings", **missed)
    assert post(server, f"{town.routes}/buildings", **missed) == receipt
    assert server.http.get(town.routes).json()["counts"]["destroyed"] == before + 1
    assert feature(server, town, receipt["building_id"]).json()["properties"]["reviewer"] == "<b>Ann</b>"
    assert server.http.get(f"{town.routes}/buildings/{receipt['building_id']}/after").status_code == 200

    post(server, f"{town.routes}/reviews/one-missed/undo", reviewer="Ann")
    assert feature(server, town, receipt["building_id"]).status_code == 404


def test_a_building_is_added_neither_twice_nor_far_away(server, town):
    known = next(iter(town.truth))
    place = server.http.get(f"{town.routes}/buildings/{known}").json()
    missed = {"class": "destroyed", "reviewer": "Ann"}
    far = {"type": "Point", "coordinates": [-place["lon"], place["lat"]]}
    refusal = server.http.post(f"{town.routes}/buildings", json=missed | {"geometry": far})
    assert refusal.status_code == 400 and "far from all the collection's imagery" in refusal.text

    on_it = {"type": "Point", "coordinates": [place["lon"], place["lat"]]}
    assert post(server, f"{town.routes}/buildings", **missed, geometry=on_it)["building_id"] == known
    assert feature(server, town, known).json()["properties"]["class"] == "destroyed"
    assert sum(server.http.get(town.routes).json()["counts"].values()) == BUILDINGS


def test_what_is_no_building_is_not_among_those_that_the_intervals_cover(server, town):
    post(server, f"{town.routes}/sample", size=1, seed=1)
    answer(server, town, hand(server, town)[0], **{"class": "not_a_building"})
    assert f"cover the {BUILDINGS - 1} known buildings" in server.http.get(town.routes).json()["sentence"]


def test_learning_says_what_it_gained_and_can_be_undone(server, town):
    assert post(server, f"{town.routes}/learning")["applied"] is False
    post(server, f"{town.routes}/sample", size=50, seed=1)
    for building in hand(server, town, count=50):
        answer(server, town, building)
    untaught = server.http.get(town.routes).json()

    learnt = post(server, f"{town.routes}/learning")
    taught = server.http.get(town.routes).json()
    assert learnt["applied"]
    assert taught["lessons"][0]["after"] == learnt["after"] > learnt["before"]
    assert taught["counts"] != untaught["counts"]
    assert server.http.delete(f"{town.routes}/learning").json()["applied"]
    assert server.http.get(town.routes).json() == untaught


def test_mistakes_are_named_and_nothing_is_logged(server, town):
    good = {"building_id": next(iter(town.truth)), "class": "damaged", "reviewer": "Ann"}

    def drawn(*ring):
        return {"geometry": {"type": "Polygon", "coordinates": [ring]}, "class": "damaged", "reviewer": "Ann"}

    cases = [
        ("reviews", good | {"class": "wet"}, 400, "undamaged, damaged, destroyed, not_a_building, cannot_tell"),
        ("reviews", good | {"reviewer": " "}, 400, "is not a name"),
        ("reviews", good | {"building_id": "nobody"}, 404, "is not a building"),
        ("reviews/no-such-id/undo", {"reviewer": "Ann"}, 404, "is not in the log"),
        ("buildings", drawn([366e3, 41e5], [367e3, 41e5], [367e3, 42e5]), 400, "longitude and latitude"),
        ("buildings", drawn([0, 0], [1e-4, 1e-4], [1e-4, 0], [0, 1e-4]), 400, "crosses itself"),
        ("buildings", drawn([-179, 0], [179, 1], [0, 50]), 400, "Outline one building"),
        ("sample", {"size": 0}, 400, "size"),
        ("../nowhere/sample", {"size": 5}, 404, "is not a collection"),
    ]
    for path, body, status, words in cases:
        refusal = server.http.post(f"{town.routes}/{path}", json=body)
        assert (refusal.status_code, words in refusal.text) == (status, True), refusal.text
    foreign = server.http.post(f"{town.routes}/reviews", json=good, headers={"Origin": "http://127.0.0.1:1"})
    assert foreign.status_code == 403
    assert logged(server.folder, town.name) == []
