"""geodet against stock SAHI, with the libraries that run their networks held to AVX2.

The tuned peer is left out, since ONNX Runtime cannot be held back.
"""

from benchmarks.peer import Peer
from benchmarks.sahi import against
from benchmarks.scenes import QUICK_SIZE, SIZE, big_scene, run

AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def measure(work, data, quick):
    scene = big_scene(work, data, QUICK_SIZE if quick else SIZE)
    ours = run(scene, variables=AVX2)
    figures = {"geodet (s)": ours.seconds, "geodet (GB)": ours.gigabytes}
    return figures | against("stock SAHI", Peer(work, data).stock(scene, AVX2), ours)
