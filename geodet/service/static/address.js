// The page's address holds its collection, building and filters. MapLibre keeps the camera after the `#`.

const ON_BY_DEFAULT = ["unmatched", "imagery", "shading"];

export function readAddress(search = location.search) {
  const given = new URLSearchParams(search);
  // Links of the released version name a run as `run=COLLECTION/ID`.
  const [run, collectionOfRun] = (given.get("run") ?? "").split("/").reverse();
  const percent = Math.round(100 * Number(given.get("score"))) || 0;
  return {
    collection: given.get("collection") || collectionOfRun || null,
    run: run || null,
    building: given.get("building") || null,
    hidden: given.getAll("hide"),
    percent: Math.min(Math.max(percent, 0), 100),
    compare: given.get("compare") === "on",
    ...Object.fromEntries(ON_BY_DEFAULT.map((name) => [name, given.get(name) !== "off"])),
  };
}

export function writeAddress(view) {
  const entries = [
    ...["collection", "run", "building"].map((name) => [name, view[name]]),
    ...view.hidden.map((name) => ["hide", name]),
    ["score", view.percent / 100],
    ["compare", view.compare && "on"],
    ...ON_BY_DEFAULT.map((name) => [name, !view[name] && "off"]),
  ];
  const address = new URL(document.URL);
  address.search = new URLSearchParams(entries.filter(([, value]) => value));
  history.replaceState(history.state, "", address);
}
