"""ONNX Runtime sessions on the files that are derived from a saved model."""

import secrets
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors  # type: ignore[import-untyped]

from polypdesk.core.durable import write_durably
from polypdesk.core.network.card import digest_of
from polypdesk.core.network.folds import FOLDS

DERIVED, HASHES = "onnx", "SHA256SUMS"
# The property of an int8 trunk that gives the lead, in log probability, that rounding may overturn.
CLOSE_CALL = "close_call"
# They have no base class in common.
UNOPENABLE = errors.NoSuchFile, errors.InvalidProtobuf, errors.InvalidArgument, errors.Fail


def trunk_file(derived: Path, fold: int, *, int8: bool = False) -> Path:
    return derived / f"trunk-{fold}{'-int8' if int8 else ''}.onnx"


def head_file(derived: Path, fold: int) -> Path:
    return derived / f"head-{fold}.onnx"


def hashes(derived: Path) -> bytes:
    """Of the files that are there, as sha256sum lists them."""
    kinds = trunk_file, partial(trunk_file, int8=True), head_file
    paths = [named(derived, fold) for named in kinds for fold in range(FOLDS)]
    return "".join(f"{digest_of(path)}  {path.name}\n" for path in paths if path.exists()).encode()


def record_hashes(derived: Path) -> None:
    part = derived / f".{secrets.token_hex()}"
    write_durably(part, hashes(derived))
    part.replace(derived / HASHES)


def open_session(model: Path | bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # A thread that spins between frames would take a core from the people labelling.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # That fusion copies a head's tokens to reshape them.
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )


@cache
def int8_is_exact() -> bool:
    """Whether this processor sums products of bytes in full. x86 without VNNI clips at 16 bits."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["sums"])],
        "saturation",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, (16, 64))],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, (16, 16))],
        [numpy_helper.from_array(np.full((64, 16), 127, np.int8), "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    session = open_session(model.SerializeToString(), 1)
    (sums,) = session.run(None, {"a": np.full((16, 64), 255, np.uint8)})
    return bool((sums == 64 * 255 * 127).all())
