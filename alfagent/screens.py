"""Outputs for the frames of an episode: a window and a video file."""

import contextlib
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.errors import InputError, StorageError, import_extra
from alfagent.runtime.file_kinds import FileKind
from alfagent.runtime.files import atomic_write, check_destination

type Picture = NDArray[np.uint8]  # (height, width, 3), RGB
type Show = Callable[[Picture], None]


class _Encoding(NamedTuple):
    kind: FileKind
    codec: str
    pixel_format: str
    options: str  # ffmpeg's
    fps: float | None = None  # None keeps the episode's frame rate


_GIF_FPS = 20  # GIF players cannot keep up with 60
_ENCODINGS = {
    # H.264 needs an even width and height.
    ".mp4": _Encoding(
        FileKind.MP4,
        "libx264",
        "yuv420p",
        "-f mp4 -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -preset veryfast",
    ),
    # Each frame has its own palette, since computing a shared one holds every frame in memory.
    ".gif": _Encoding(
        FileKind.GIF,
        "gif",
        "pal8",
        f"-f gif -vf fps={_GIF_FPS}:eof_action=pass,split[a][b];[a]palettegen=stats_mode=single[p];"
        "[b][p]paletteuse=new=1:dither=none",
        _GIF_FPS,
    ),
}


class WindowClosedError(Exception):
    """The user closed the window before the episode ended."""


@contextlib.contextmanager
def window(caption: str, fps: float) -> Iterator[Show]:
    """Yield a function that shows a frame in a window, at most `fps` times a second."""
    try:
        import pyglet  # type: ignore[import-untyped]

        screen = pyglet.window.Window(caption=caption, visible=False, vsync=False)
    except Exception as error:  # each platform has errors of its own
        raise InputError(
            f"Cannot open a window ({error}). Without a display, write a video: --video FILE.mp4"
        ) from error
    due = 0.0

    def show(picture: Picture) -> None:
        nonlocal due
        height, width, _ = picture.shape
        if not screen.visible:
            screen.set_size(width, height)
            screen.set_visible()
        screen.switch_to()
        screen.dispatch_events()
        if screen.has_exit:
            raise WindowClosedError
        pyglet.image.ImageData(width, height, "RGB", picture[::-1].tobytes()).blit(0, 0)
        due = max(due + 1 / fps, now := time.monotonic())
        time.sleep(due - now)
        screen.flip()

    with contextlib.closing(screen):
        yield show


@contextlib.contextmanager
def video_file(path: Path, fps: float) -> Iterator[Show]:
    """Yield a function that encodes a frame. The file appears at `path` once it is complete."""
    if (encoding := _ENCODINGS.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot write {path}: a video's name ends in {' or '.join(_ENCODINGS)}.")
    check_destination(path, encoding.kind)
    # imageio's ffmpeg writer is called directly, because `imageio.get_writer` gives it no GIFs.
    ffmpeg = import_extra("imageio_ffmpeg", "video")
    failed = StorageError(f"Cannot write {path}: ffmpeg failed. Check for a full disk.")
    writer: Any = None  # started by the first frame, which sets the size
    size, n_frames = (0, 0), 0

    def show(picture: Picture) -> None:
        nonlocal writer, size, n_frames
        height, width, _ = picture.shape
        if writer is None:
            size = width, height
            writer = ffmpeg.write_frames(
                draft.name,
                size,
                fps=float(fps),
                codec=encoding.codec,
                pix_fmt_out=encoding.pixel_format,
                output_params=encoding.options.split(),
                quality=None,
                macro_block_size=1,
                ffmpeg_log_level="error",
            )
            cleanup.callback(writer.close)
            next(writer)
        if (width, height) != size:
            raise InputError(f"A video's frames need one size, not {size} and {width, height}.")
        try:
            writer.send(picture.tobytes())
        except OSError as error:
            raise failed from error
        n_frames += 1

    with atomic_write(path) as draft:
        with contextlib.ExitStack() as cleanup:
            yield show
        # The writer ignores ffmpeg's exit status, so check the result before it replaces a file.
        try:
            n_written, _ = ffmpeg.count_frames_and_secs(draft.name)
        except RuntimeError as error:
            raise failed from error
        if n_written < int(n_frames * ((encoding.fps or fps) / fps)):
            raise failed
