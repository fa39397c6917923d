// Keeps quick answers from piling up requests.

/** Calls that come while `work` is under way share one further round of it. */
export function coalesced(work) {
  let last = Promise.resolve();
  let next = null;
  function start() {
    next = null;
    return work();
  }
  return () => {
    if (!next) last = next = last.then(start, start);
    return next;
  };
}
