"""geodet against SAHI, whole process against whole process, and against its own networks alone."""

from benchmarks.networks import detector_alone, grader_alone
from benchmarks.peer import Peer
from benchmarks.scenes import QUICK_SIZE, SIZE, big_scene, run


def measure(work, data, quick):
    size = QUICK_SIZE if quick else SIZE
    peer = Peer(work, data)
    scene = big_scene(work, data, size)
    ours = run(scene)
    stock = min(peer.stock(scene), peer.stock(scene))  # It is sometimes half as slow again.
    figures = {"geodet (s)": ours.seconds, "geodet (GB)": ours.gigabytes}
    figures |= against("stock SAHI", stock, ours)
    figures |= against("tuned SAHI", peer.tuned(scene), ours)

    networks = {"the detector alone (s)": detector_alone(scene), "the grader alone (s)": grader_alone(scene)}
    rest = ours.seconds - sum(networks.values())
    figures |= networks | {"all that is not a network (% of stock SAHI)": 100 * rest / stock.seconds}

    ungraded = run(scene, "--grader", "none")
    figures["geodet with no grader (s)"] = ungraded.seconds
    figures |= against("SAHI on geodet's detector", peer.on_geodet(scene), ungraded)

    noaa = big_scene(work, data, size, "noaa")
    ours = run(noaa)
    figures["geodet, NOAA-like (s)"] = ours.seconds
    return figures | against("stock SAHI, NOAA-like", peer.stock(noaa), ours)


def against(name, theirs, ours):
    ratio = theirs.seconds / ours.seconds
    return {f"{name} (s)": theirs.seconds, f"{name} (GB)": theirs.gigabytes, f"{name} / geodet": ratio}
