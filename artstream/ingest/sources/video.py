"""Frames sampled from a video file or pipe."""

import math
from collections.abc import Iterator
from typing import IO

import av
import numpy as np

from artstream.ingest.sources.archives import pipe_name
from artstream.ingest.sources.item import Item, failure
from extractors.decode import MAX_PIXELS


def read_video(file: IO[bytes], path: str | None, fps: float) -> Iterator[Item]:
    """The first frame of each 1/fps seconds, upright, or every frame for 0. Times count from the first frame."""
    options = {"protocol_whitelist": "none"}  # a playlist must not open other files or hosts
    if path is None:
        options |= {"probesize": "32768", "analyzeduration": "100000"}
    name, start, slot = path, None, -1
    try:
        with av.open(file, "r", container_options=options) as container:
            if not container.streams.video:
                raise ValueError("it has no pictures")
            stream = container.streams.video[0]
            stream.cctx.thread_type = "SLICE" if path is None else "AUTO"  # frame threads hold frames back
            stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
            for count, frame in enumerate(container.decode(stream)):
                moment = count / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                start = moment if start is None else start
                time = round(moment - start, 3)
                if fps and math.floor(time * fps + 1e-6) <= slot:
                    continue
                slot = math.floor(time * fps + 1e-6)
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                name = name or pipe_name(pixels.tobytes())
                yield Item(f"{name}::{time:.3f}", pixels, {"time": time}, origin=path)
        if start is None:
            raise ValueError("it has no frames")
    except (av.FFmpegError, ValueError, OSError) as error:
        yield failure(name or "stdin", f"the video cannot be read: {getattr(error, 'strerror', None) or error}")
