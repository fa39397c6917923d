import contextlib
import json
import re

from playwright.sync_api import expect

from geodet.publish.folder import ITEM
from tests.event.made import quick_run
from tests.publish.made import houses
from tests.review_screen.made import logged, paint, show
from tests.service.servers import wait_for
from tests.webmap.browser import opened

KEYS = {"undamaged": "1", "damaged": "2", "destroyed": "3"}
NAME = "<i>Zoë 1</i>"


@contextlib.contextmanager
def reviewing(browser, server, collection, queue="doubtful", faults=None, **options):
    """While `faults` has a handler for a part of an address, it answers in the server's place."""

    def intercept(route):
        handlers = [handler for part, handler in faults.items() if part in route.request.url]
        return handlers[0](route) if handlers else route.continue_()

    with opened(browser, server.url, **{"viewport": {"width": 1100, "height": 600}} | options) as page:
        if faults is not None:
            page.route(re.compile(r":\d+/(review|ground)/"), intercept)
        page.goto(f"{server.url}/review?collection={collection}&queue={queue}")
        page.get_by_label("Your name").wait_for()
        page.keyboard.type(NAME)
        page.keyboard.press("Enter")
        yield page
        page.unroute_all(behavior="ignoreErrors")


def shown(page):
    """The building that can be answered, once there is one."""
    page.locator("#answers [value=cannot_tell][aria-disabled=false]").wait_for()
    return page.locator("#stage").get_attribute("data-building")


def saved(server, collection, records):
    wait_for(lambda: len(logged(server.folder, collection)) >= records, "the answers")
    return logged(server.folder, collection)


def width(page, name):
    low, high = page.locator(f"[data-class={name}] .range").inner_text().split(" to ")
    return int(high) - int(low)


def test_a_review_by_keyboard_changes_the_counts_the_interval_and_the_gis_layer(browser, server, town):
    layer = f"/features/collections/{town.name}"
    counts = server.http.get(layer).json()["geodet:counts"]
    with reviewing(browser, server, town.name, "sample") as page:
        expect(page.locator("#validity")).to_have_text("unvalidated")
        expect(page.locator("[data-class=destroyed] b")).to_have_text(str(counts["destroyed"]))
        expect(page.get_by_role("button", name="Draw the sample")).to_be_focused()
        page.keyboard.press("Shift+Tab")
        page.keyboard.type("30\n")
        answered = [shown(page)]
        town.truth[answered[0]] = "not_a_building"
        page.keyboard.press("n")
        widths = []
        for done in 5, 30:
            while len(answered) < done:
                answered.append(shown(page))
                expect(page.locator("#facts")).to_contain_text("hidden")
                page.keyboard.press(KEYS[town.truth[answered[-1]]])
            expect(page.locator("#progress-text")).to_have_text(f"{done} of 30")
            widths.append(width(page, "undamaged"))
        expect(page.locator("#state")).to_contain_text("The sample is done")
        expect(page.locator("#last")).to_contain_text("the model")
        expect(page.locator("#validity")).to_contain_text("95%")
        expect(page.locator("#accuracy")).to_contain_text(re.compile(r"Precision.*destroyed\d+%"))
        assert widths[1] < widths[0]

        # On a busy machine the layer answers from its last state rather than wait for the index.
        signed = {"reviewer": NAME}
        wait_for(lambda: server.http.get(f"{layer}/items", params=signed).json()["numberReturned"] == 30, "the index")
        now = server.http.get(layer).json()["geodet:counts"]
        assert now != counts
        for name in KEYS:
            expect(page.locator(f"[data-class={name}] .mapped")).to_have_text(f"{now[name]} on the map")
        features = server.http.get(f"{layer}/items", params=signed).json()["features"]
        assert {each["id"]: each["properties"]["class"] for each in features} == {
            name: town.truth[name] for name in answered
        }

        page.keyboard.press("z")
        assert shown(page) == answered[-1]
        expect(page.locator("#progress-text")).to_have_text("29 of 30")
        page.keyboard.press("Shift+L")
        expect(page.locator("#learnt")).to_contain_text("mean F1 goes from")
        page.reload()
        assert shown(page) == answered[-1]
        expect(page.locator("#reviewer")).to_have_text(NAME)


def test_the_first_key_after_drawing_a_sample_is_not_typed_into_the_form(browser, server, town):
    note_the_focus = """() => new MutationObserver((_, observer) => {
        if (!document.getElementById("stage").dataset.building) return;
        observer.disconnect();
        window.typedInto = document.activeElement.tagName;
    }).observe(document.getElementById("stage"), { attributeFilter: ["data-building"] })"""
    with reviewing(browser, server, town.name, "sample") as page:
        size = page.locator("#state input")
        size.wait_for()
        page.evaluate(note_the_focus)
        page.evaluate("() => void (window.setTimeout = () => 0)")  # Or a slow picture's message replaces the form.
        size.press("Enter")
        shown(page)
        assert page.evaluate("window.typedInto") == "BODY"


def test_a_held_key_answers_once_and_no_key_answers_before_the_picture(browser, server, town):
    faults = {}
    with reviewing(browser, server, town.name, faults=faults) as page:
        first = shown(page)
        for _ in range(5):
            page.keyboard.down("3")
            shown(page)
        page.keyboard.up("3")
        assert [record["building_id"] for record in saved(server, town.name, 1)] == [first]

        held_back = []
        faults["/after"] = held_back.append
        page.reload()
        expect(page.locator("#state")).to_contain_text("Loading the picture")
        expect(page.locator("#answers button")).to_have_count(5)
        page.keyboard.press("3")
        faults.clear()
        for route in held_back:
            route.continue_()
        second = shown(page)
        page.keyboard.press("n")
        assert [(record["building_id"], record["answer"]) for record in saved(server, town.name, 2)[1:]] == [
            (second, "not_a_building")
        ]


def test_a_failed_save_stops_the_review_and_is_saved_once_after_a_reload(browser, server, town):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    faults = {"/reviews": lambda route: route.fulfill(status=507, json={"description": "The disk is full."})}
    with reviewing(browser, server, town.name, faults=faults) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        first = shown(page)
        page.keyboard.press("2")
        expect(page.locator("#alarm")).to_contain_text("“damaged” is not saved. The disk is full.")
        page.keyboard.press("3")

        faults["/reviews"] = lose_the_reply
        page.reload()
        expect(page.locator("#alarm")).to_contain_text("The server is not answering.")
        faults.clear()
        assert shown(page) != first
        expect(page.locator("#alarm")).to_be_hidden()
    assert [(each["building_id"], each["answer"]) for each in logged(server.folder, town.name)] == [(first, "damaged")]


def test_a_tablet_shows_before_beside_after_and_answers_by_touch(browser, server, name, tmp_path):
    run = quick_run(server.folder, "run", houses(4) + 100, ["damaged"], collection=name)
    show(run, paint(tmp_path / "after.tif", houses(4) + 100), paint(tmp_path / "before.tif", houses(4) + 100, pixel=1))
    tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "is_mobile": True}
    with reviewing(browser, server, name, **tablet) as page:
        first = shown(page)
        expect(page.locator("figcaption")).to_have_text([re.compile("Before.*unknown"), re.compile("After.*May 2011")])
        scales = page.locator(".scale").evaluate_all("bars => bars.map(bar => [bar.textContent, bar.offsetWidth])")
        assert scales[0] == scales[1]

        def drawing():
            return page.locator("#right canvas").evaluate("canvas => canvas.toDataURL()")

        drawings = {drawing()}
        for control in "#outline", "#zoom-in":
            page.tap(control)
            drawings.add(drawing())
        assert len(drawings) == 3
        page.tap("#answers [value=destroyed]")
        assert shown(page) != first
        expect(page.locator("#last")).to_contain_text("saved")
        page.tap("#undo")
        assert shown(page) == first
        assert [record["kind"] for record in saved(server, name, 2)] == ["review", "undo"]
        assert page.evaluate("document.documentElement.scrollWidth") == tablet["viewport"]["width"]


def test_missing_imagery_other_classes_an_empty_queue_and_an_outage_are_said_plainly(browser, server, name):
    run = quick_run(server.folder / ".draft", "unpictured", houses(2), ["damaged"], collection=name)
    item = json.loads((run.path / ITEM).read_text())
    item["properties"]["geodet:classes"].append({"name": "<b>flooded</b>", "severity": None, "damage": None})
    (run.path / ITEM).write_text(json.dumps(item))
    run.path.parent.rename(server.folder / name)
    faults = {}
    with reviewing(browser, server, name, faults=faults) as page:
        first = shown(page)
        expect(page.locator("#answers button").nth(3)).to_have_text("4<b>flooded</b>")
        expect(page.locator("#right .gap")).to_contain_text("no picture")
        page.keyboard.press("1")
        page.keyboard.press("s")
        assert shown(page) != first
        page.keyboard.press("Shift+Q")
        expect(page.locator("#state")).to_contain_text("There are no conflicts")

        faults["/"] = lambda route: route.abort()
        page.keyboard.press("Shift+Q")
        expect(page.locator("#outage")).to_contain_text("The server is not answering.")
        faults.clear()
        expect(page.locator("#state")).to_contain_text("Draw a random sample")
        expect(page.locator("#outage")).to_be_hidden()
    assert logged(server.folder, name) == []


def test_ground_photos_are_shown_and_enlarged_by_a_key(browser, server, town):
    photos = [{"name": name, "kind": "photo", "href": f"{server.url}/static/icon.svg"} for name in ("a.jpg", "b.jpg")]
    faults = {"/ground/": lambda route: route.fulfill(json={"photos": photos})}
    with reviewing(browser, server, town.name, faults=faults) as page:
        shown(page)
        expect(page.locator("#photos img")).to_have_count(2)
        for caption in "1 of 2: a.jpg", "2 of 2: b.jpg":
            page.keyboard.press("p")
            expect(page.locator("#enlarged")).to_contain_text(caption)
        page.keyboard.press("3")
        expect(page.locator("#enlarged")).to_be_hidden()
        assert saved(server, town.name, 1)[0]["answer"] == "destroyed"


def test_a_downgraded_building_is_shown_beside_the_picture_that_had_it_destroyed(browser, server, name, town_scene):
    for run_id, grade, day in ("first", "destroyed", 1), ("second", "undamaged", 9):
        show(quick_run(server.folder, run_id, houses(1), [grade], day=day, collection=name), town_scene)
    with reviewing(browser, server, name, "conflicts") as page:
        assert shown(page) == "second-0"
        expect(page.locator("#facts")).to_contain_text("Earlier imagery showed it destroyed")
        expect(page.locator("figcaption")).to_have_text(["Earlier1 May 2011", "After9 May 2011"])


def test_an_unknown_collection_is_named(browser, server):
    with reviewing(browser, server, "nowhere") as page:
        expect(page.locator("#state")).to_contain_text("nowhere: is not a collection")
