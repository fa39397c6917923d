"""How a run's time and memory follow the scene's size and layout, the workers, before imagery, and the interface."""

import shutil
import sys
import tempfile

from benchmarks.imagery import decode
from benchmarks.networks import detector_alone
from benchmarks.scenes import QUICK_SIZE, SIZE, big_scene, run
from benchmarks.timing import GEODET, process, seconds


def measure(work, data, quick):
    size = QUICK_SIZE if quick else SIZE
    return _small(big_scene(work, data, 1024)) | _large(work, data, size) | _drone(big_scene(work, data, size, "drone"))


def _small(scene):
    with tempfile.TemporaryDirectory() as empty:
        first = run(scene, times=1, variables={"XDG_CACHE_HOME": empty})
    return {
        "--help (s)": min(process([*GEODET, "--help"]).seconds for _ in range(3)),
        "1024 px, CLI, the very first run (s)": first.seconds,
        "1024 px, CLI (s)": run(scene).seconds,
        "1024 px, Python (s)": _from_python(scene),
    }


def _large(work, data, size):
    scene = big_scene(work, data, size)
    huge = big_scene(work, data, size * 59000 // SIZE)
    before = shutil.copyfile(scene, work / "before.tif")
    plain = run(scene)
    paired = run(scene, "--before", before, times=1)
    tenfold = run(huge, times=1)
    return {
        f"{size} px, CLI (s)": plain.seconds,
        f"{size} px, Python (s)": _from_python(scene),
        "with --before, CLI, time ratio": paired.seconds / plain.seconds,
        "with --before, CLI (GB)": paired.gigabytes,
        "with before=, Python, time ratio": _from_python(scene, before=str(before)) / plain.seconds,
        "one worker / all, time ratio": run(scene, "--workers", 1, times=1).seconds / plain.seconds,
        "ten times the pixels, time ratio": tenfold.seconds / plain.seconds,
        "ten times the pixels, memory ratio": tenfold.gigabytes / plain.gigabytes,
    }


def _drone(scene):
    strips = run(scene)
    floor = seconds(lambda: decode(scene)) + detector_alone(scene)
    return {
        "drone strips (s)": strips.seconds,
        "drone strips (GB)": strips.gigabytes,
        "drone strips / (decoding once + detector)": strips.seconds / floor,
    }


def _from_python(scene, **options):
    with tempfile.TemporaryDirectory() as out:
        script = f"import geodet; geodet.run({str(scene)!r}, out={out!r}, device='cpu', **{options!r})"
        return process([sys.executable, "-c", script]).seconds
