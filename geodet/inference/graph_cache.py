"""Keeps each model's ONNX graph on disk, so that a CPU run needs torch only the first time."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from geodet.errors import GeodetError, ModelError, OutputError
from geodet.inference.models import Model, find_model

_INFERENCE = Path(__file__).parent


def _path(model: Model) -> Path:
    """The name changes with the model, and with the code that turns it into a graph."""
    sources = sorted([*_INFERENCE.glob("*.py"), *_INFERENCE.parent.glob("nets/*.py")])
    code = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:8]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "geodet" / f"{model.fingerprint}-{code}.onnx"


def prepare(model: Model) -> Path:
    """The model's graph. A missing one is made by a child process, whose exit frees torch's memory."""
    path = _path(model)
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch) / path.name
                command = [sys.executable, "-P", "-m", __name__, str(model.folder)]
                done = subprocess.run(command, capture_output=True, check=False)
                if done.returncode:
                    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                    raise ModelError(model.card.name, f"cannot be compiled ({cause})", "Reinstall it and geodet")
                draft.write_bytes(done.stdout)
                draft.replace(path)
        except OSError as error:
            fix = "Set XDG_CACHE_HOME to a folder with free space that you can write"
            raise OutputError(path.parent, f"cannot hold the compiled model ({error.strerror})", fix) from None
    return path


if __name__ == "__main__":
    from geodet.inference.export import to_onnx

    try:
        sys.stdout.buffer.write(to_onnx(find_model(sys.argv[1]), int8=True))
    except GeodetError as error:
        sys.exit(error.cause)
