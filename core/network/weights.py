"""Finding a trunk's pretrained weights. There is no fallback to random ones."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from polypdesk.core.errors import Refused

_FILE = "model.safetensors"


def find_weights(name: str, folder: Path | None) -> Path:
    """From the folder, else the hub's cache on this machine. Only with no folder, from the hub."""
    if folder is not None:
        for path in (folder / f"{name}.safetensors", folder / name / _FILE):
            if path.is_file():
                return path
    with suppress(LocalEntryNotFoundError):
        return Path(hf_hub_download(f"timm/{name}", _FILE, local_files_only=True))
    lacking = f"The pretrained weights {name} are not on this machine"
    mend = f"Save https://huggingface.co/timm/{name}/resolve/main/{_FILE} as {name}.safetensors in"
    if folder is not None:
        raise Refused(f"{lacking}. {mend} {folder}, or unset POLYPDESK_WEIGHTS to download them.")
    try:
        return Path(hf_hub_download(f"timm/{name}", _FILE))
    except Exception as error:  # its HTTP and transfer clients each raise their own
        raise Refused(
            f"{lacking} and could not be downloaded. {mend} a folder, and name the folder in "
            "POLYPDESK_WEIGHTS."
        ) from error
