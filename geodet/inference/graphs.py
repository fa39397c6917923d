"""Finds the ONNX graphs that a CPU runs, and makes those that a model folder lacks.

A graph ends in a seal: a hash of the graph and of what it was made from. So one that is damaged, or that is older
than the weights or an edit of the card, is never run. `python -m geodet.inference.graphs MODEL...` makes them anew.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from geodet.disk import write_whole
from geodet.errors import GeodetError, ModelError, OutputError, writing
from geodet.extras import has_extra, install_command
from geodet.inference.card import ModelCard
from geodet.inference.models import CARD, Model, open_model, write_card

_SEAL_KEY = "geodet_seal"
_DIGITS = 64
_SEAL_BYTES = len(_SEAL_KEY) + _DIGITS + 6
"""Protobuf spends two bytes each on the entry, its key and its value."""


def prepare(model: Model[ModelCard]) -> dict[str, Path]:
    """A sound graph for each of the model's networks, beside the weights that it reads.

    Missing ones are made in the model's folder, or, if that is read-only or shipped, in a copy in the user's cache.
    Weights that are a symbolic link need that copy too, since OpenVINO follows none out of a graph's folder.
    """
    is_linked = model.weights.is_symlink() and not model.card.imported
    cached = Model(cache_folder(model.card), model.card)
    if has_graphs(model) and not is_linked:
        return _graph_paths(model)
    if has_graphs(cached) and _holds_weights(cached):
        return _graph_paths(cached)
    if has_graphs(model):
        _copy(model, cached, list(_graph_paths(model).values()))
        return _graph_paths(cached)
    if not has_extra("train"):
        cause = "has no ONNX graph that fits its weights and card, and making one needs the `train` extra"
        fix = f"Run {install_command('train')} and use the model once; it then runs without torch"
        raise ModelError(model.folder, cause, fix)
    if os.access(model.folder, os.W_OK) and not model.shipped:
        _write_in_child(model, model.card.name)
        return prepare(model) if is_linked else _graph_paths(model)
    _copy(model, cached, [])
    _write_in_child(cached, model.card.name)
    return _graph_paths(cached)


def _graph_paths(model: Model[ModelCard]) -> dict[str, Path]:
    return {name: model.graph(name) for name in model.card.signatures()}


def model_files(model: Model[ModelCard], with_graphs: bool = True) -> dict[str, bytes]:
    """What another machine needs to run the model, by file name. Only a CPU needs the graphs."""
    paths = [model.folder / CARD, model.weights, *(prepare(model).values() if with_graphs else ())]
    return {path.name: path.read_bytes() for path in paths}


def has_graphs(model: Model[ModelCard]) -> bool:
    """Whether the folder itself holds a sound graph for every network."""
    if model.card.imported:  # Its graph is its weights, whose hash was checked on opening.
        return True
    try:
        graphs = [model.graph(name).read_bytes() for name in model.card.signatures()]
    except OSError:
        return False
    return all(graph[-_DIGITS:] == _seal(graph[:-_SEAL_BYTES], model.card).encode() for graph in graphs)


def write_graphs(model: Model[ModelCard]) -> None:
    """Make the folder's graphs from its weights and card. This needs torch."""
    import onnx

    from geodet.inference.tracing import trace

    for name in model.card.signatures():
        body = trace(model, name).SerializeToString()
        # Protobuf reads two messages, one after the other, as one.
        ending = onnx.ModelProto()
        ending.metadata_props.add(key=_SEAL_KEY, value=_seal(body, model.card))
        with writing(model.folder):
            write_whole(model.graph(name), body + ending.SerializeToString())


def _origin(card: ModelCard) -> bytes:
    """Defaults are left out, so that a new optional field in a later geodet keeps every graph valid."""
    fields = card.model_dump(mode="json", include=set(card.GRAPH_FIELDS), exclude_defaults=True)
    return json.dumps(fields, sort_keys=True).encode()


def _seal(body: bytes, card: ModelCard) -> str:
    return hashlib.sha256(body + _origin(card)).hexdigest()


def cache_folder(card: ModelCard) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())
    return cache / "geodet" / hashlib.sha256(_origin(card)).hexdigest()[:16]


def _holds_weights(model: Model[ModelCard]) -> bool:
    weights = model.weights
    return weights.is_file() and hashlib.sha256(weights.read_bytes()).hexdigest() == model.card.weights_sha256


def _copy(model: Model[ModelCard], cached: Model[ModelCard], graphs: list[Path]) -> None:
    """Several workers may do this at once, so each file appears whole."""
    try:
        cached.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.folder) as scratch:
            draft = write_card(Path(scratch), model.card)
            for path in model.weights, *graphs:
                shutil.copyfile(path, draft.folder / path.name)
            for path in list(draft.folder.iterdir()):
                path.replace(cached.folder / path.name)
    except OSError as error:
        fix = "Set XDG_CACHE_HOME to a folder with free space that you can write"
        raise OutputError(cached.folder, f"cannot hold the model's graph ({error.strerror})", fix) from None


def _write_in_child(model: Model[ModelCard], name: str) -> None:
    """The child's exit frees torch's memory."""
    command = [sys.executable, "-P", "-m", __name__, str(model.folder)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise ModelError(name, f"cannot be made into a graph ({cause})", "Copy the model folder again")


if __name__ == "__main__":
    try:
        for argument in sys.argv[1:]:
            write_graphs(open_model(argument, ModelCard))
    except GeodetError as error:
        sys.exit(f"{error.where}: {error.cause}")
