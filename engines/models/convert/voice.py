"""A Piper voice's graph as two, so that a clause can start to sound before all of it is computed.

VITS encodes a whole clause to frames, and its vocoder turns those into samples. The vocoder is four fifths of the
work, and each sample depends only on the frames near it, so it can run on a few frames at a time.
"""

from functools import partial
from pathlib import Path

from engines.models.convert.plan import CONVERTER_VERSION
from engines.models.files import ModelFiles
from engines.models.sources import Source
from engines.models.store import build_once, digest, slug
from engines.types.errors import Unavailable

NOT_A_VOICE = "Its ONNX file is damaged, or is not a Piper voice."


def split_voice(source: Source, graph: str, cache_dir: Path) -> ModelFiles:
    """The weights are the encoder, and then the vocoder."""
    version = f"{digest(source.revision([graph]), graph)}-v{CONVERTER_VERSION}"
    folder = cache_dir / "converted" / slug(source.label) / version
    halves = (
        build_once(folder / f"{half}.onnx", partial(_write, source, graph, half)) for half in ("encoder", "vocoder")
    )
    return ModelFiles("onnx", tuple(halves))


def _write(source: Source, graph: str, half: str, path: Path) -> None:
    """The vocoder begins at the first upsampling, by when the speaker has been mixed in."""
    import onnx  # of the extra
    from google.protobuf.message import DecodeError
    from onnx.utils import Extractor

    try:
        model = onnx.load_model_from_string(source.fetch(graph).read_bytes())
    except DecodeError:
        raise Unavailable(NOT_A_VOICE) from None
    inputs = [port.name for port in model.graph.input]
    frames = next((node.input[0] for node in model.graph.node if node.op_type == "ConvTranspose"), None)
    if not frames or "scales" not in inputs:
        raise Unavailable(NOT_A_VOICE)
    model.graph.value_info.append(onnx.helper.make_tensor_value_info(frames, onnx.TensorProto.FLOAT, [1, None, None]))
    ends = (inputs, [frames]) if half == "encoder" else ([frames], [model.graph.output[0].name])
    model = Extractor(model).extract_model(*ends)
    path.write_bytes(model.SerializeToString())
