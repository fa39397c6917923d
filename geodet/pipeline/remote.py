"""An existing Dask cluster: connects to it safely, checks its workers, and sends them the models."""

import contextlib
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

from distributed import Client, Security, Worker, WorkerPlugin

from geodet.errors import DeviceError, InputError
from geodet.hosts import is_loopback
from geodet.inference.card import ModelCard
from geodet.inference.devices import choose_device
from geodet.inference.graphs import model_files
from geodet.inference.models import Model
from geodet.settings import Tls

CONNECT_SECONDS = 10
TLS_FIX = "Give a tls:// address with --tls-ca, --tls-cert and --tls-key"


def connect(address: str, tls: Tls | None) -> Client:
    """A cluster runs whatever it is sent, and its answers are unpickled here, so both ends must prove who they are."""
    if "://" not in address:
        address = f"{'tls' if tls else 'tcp'}://{address}"
    encrypted = address.startswith("tls://")
    if not encrypted and (tls or not _is_loopback(address)):
        raise InputError(address, "is not encrypted, which only a scheduler on this machine may be", TLS_FIX)
    files = {"tls_ca_file": tls.ca, "tls_client_cert": tls.cert, "tls_client_key": tls.key} if tls else {}
    for path in files.values():
        if not path.is_file():
            raise InputError(path, "does not exist", "Check the path")
    security = Security(require_encryption=encrypted, **{key: str(path) for key, path in files.items()})
    if encrypted and not all(security.get_tls_config_for_role("client")[part] for part in ("ca_file", "cert")):
        raise InputError(address, "needs a client certificate", TLS_FIX)
    try:
        return Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        fix = "Check the address, and that the cluster's own authority signed the certificate"
        cause = str(error.__cause__ or error).rpartition(">: ")[2]  # Dask begins with the repr of its connector.
        raise DeviceError(address, f"cannot connect ({cause})", fix) from None


def _is_loopback(address: str) -> bool:
    with contextlib.suppress(ValueError):
        return is_loopback(urlsplit(address).hostname or "")
    return False


def check_worker(wanted_version: str, device: str, card: ModelCard) -> str:
    """Runs on a worker, and returns the device that it would use."""
    if version("geodet") != wanted_version:
        raise DeviceError("worker", f"has geodet {version('geodet')}", f"Install geodet {wanted_version} on it")
    return choose_device(device, card)


def folder_name(model: Model[ModelCard]) -> str:
    return f"geodet-model-{model.fingerprint}"


class ModelFiles(WorkerPlugin):
    """The scheduler keeps this, and hands it once to each worker, including those that join later."""

    idempotent = True

    def __init__(self, model: Model[ModelCard], device: str) -> None:
        self.folder = folder_name(model)
        self.name = f"{self.folder}-{device}"
        self.files = model_files(model, with_graphs=device == "cpu")

    def setup(self, worker: Worker) -> None:
        folder = Path(worker.local_directory, self.folder)
        folder.mkdir(exist_ok=True)
        for name, content in self.files.items():
            if not (folder / name).exists():  # A run on the other device may be reading it.
                (folder / name).write_bytes(content)
