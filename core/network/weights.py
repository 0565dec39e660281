"""Finding a trunk's pretrained weights. There is no fallback to random ones."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from polypdesk.core.errors import Refused

_FILE = "model.safetensors"


def find_weights(name: str, folder: Path | None) -> Path:
    """From the folder if it has them, else from the hub's cache on this machine, else the hub."""
    if folder is not None:
        for path in (folder / f"{name}.safetensors", folder / name / _FILE):
            if path.is_file():
                return path
    with suppress(LocalEntryNotFoundError):
        return Path(hf_hub_download(f"timm/{name}", _FILE, local_files_only=True))
    try:
        return Path(hf_hub_download(f"timm/{name}", _FILE))
    except Exception as error:  # its HTTP and transfer clients each raise their own
        where = "the weights folder" if folder is None else str(folder)
        raise Refused(
            f"The pretrained weights {name} are not on this machine and could not be downloaded. "
            f"Save https://huggingface.co/timm/{name}/resolve/main/{_FILE} in {where} "
            f"as {name}.safetensors."
        ) from error
