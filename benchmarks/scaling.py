"""How a run's time and memory follow the scene's size and layout, the workers, and the interface."""

import sys
import tempfile

from benchmarks.imagery import decode
from benchmarks.scenes import QUICK_SIZE, SIZE, big_scene, network_alone, run
from benchmarks.timing import GEODET, process, seconds


def measure(work, data, quick):
    size = QUICK_SIZE if quick else SIZE
    small, scene = big_scene(work, data, 1024), big_scene(work, data, size)
    huge, drone = big_scene(work, data, size * 59000 // SIZE), big_scene(work, data, size, "drone")
    two, one, ten, strips = run(scene), run(scene, "--workers", 1), run(huge, times=1), run(drone)
    floor = seconds(lambda: decode(drone)) + network_alone(drone)
    figures = {
        "--help (s)": min(process([*GEODET, "--help"])[0] for _ in range(3)),
        "1024 px, CLI (s)": run(small)[0],
        f"{size} px, CLI (s)": two[0],
        f"{size} px, GDAL decoding alone on one core (s)": seconds(lambda: decode(scene)),
        "one worker / all, time": one[0] / two[0],
        "ten times the pixels, time ratio": ten[0] / two[0],
        "ten times the pixels, memory ratio": ten[1] / two[1],
        "drone strips (s)": strips[0],
        "drone strips (GB)": strips[1],
        "drone strips / (decoding once + network)": strips[0] / floor,
    }
    for name, path in (("1024 px", small), (f"{size} px", scene)):
        with tempfile.TemporaryDirectory() as out:
            script = f"import geodet; geodet.run({str(path)!r}, out={out!r}, device='cpu')"
            figures[f"{name}, Python (s)"] = process([sys.executable, "-c", script])[0]
    return figures
