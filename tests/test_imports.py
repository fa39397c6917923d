"""A notebook, a QGIS plugin or a server that imports geodet must find its process as it was."""

import subprocess
import sys

CODE = """
import gc, importlib, logging, os, pkgutil, signal, sys, threading, warnings

# What libraries do to the process on their own import is not geodet's doing.
import cv2, dask.config, distributed, fastapi, geopandas, matplotlib.figure, onnx, PIL.Image, pyogrio, rasterio.env
import rio_tiler.io, torch.onnx


def state():
    return {
        "environment": dict(os.environ),
        "GDAL's cache": rasterio.env.get_gdal_config("GDAL_CACHEMAX"),
        "pyogrio's cache": pyogrio.get_gdal_config_option("GDAL_CACHEMAX"),
        "hidden modules": [name for name, module in sys.modules.items() if module is None],
        "module path": list(sys.path),
        "logging": (logging.root.level, list(logging.root.handlers), logging.getLogger("rasterio").level),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "threads": (threading.active_count(), cv2.getNumThreads(), torch.get_num_threads()),
        "garbage collector": (gc.isenabled(), gc.get_freeze_count()),
        "Pillow": (PIL.Image.MAX_IMAGE_PIXELS, "HEIF" in PIL.Image.OPEN),
        "Dask": repr(dask.config.config),
        "folder": os.getcwd(),
    }


def from_geodet(original):
    def watched(*arguments, **options):
        frame = sys._getframe(1)
        if frame.f_globals["__name__"].startswith("geodet") and frame.f_code.co_name == "<module>":
            print(frame.f_globals["__name__"], "changes the warning filters")
        return original(*arguments, **options)

    return watched


warnings.filterwarnings = from_geodet(warnings.filterwarnings)
warnings.simplefilter = from_geodet(warnings.simplefilter)
before = state()
import geodet

for module in pkgutil.walk_packages(geodet.__path__, "geodet."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
        after = state()
        for key in before:
            if before[key] != after[key]:
                print(module.name, "changes", key)
        before = after
assert "geodet.inference.cpu" in sys.modules and "openvino" not in sys.modules
"""


def test_importing_any_module_changes_nothing_in_the_process():
    done = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == ""
