"""Where the pictures of an episode go, one at a time: to a window, or into a video file."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alfagent.errors import InputError, StorageError, import_extra
from alfagent.storage.files import atomic_write

type Picture = NDArray[np.uint8]  # rows, columns and RGB
type Show = Callable[[Picture], None]

# ffmpeg's options. H.264 needs even sides. GIF players cannot keep up with 60 frames a second,
# and one palette for the whole film would hold every frame in memory.
_ENCODINGS = {
    ".mp4": "-f mp4 -vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p -preset veryfast",
    ".gif": "-f gif -vf fps=20,split[a][b];[a]palettegen=stats_mode=single[p];"
    "[b][p]paletteuse=new=1:dither=none",
}


class WindowClosedError(Exception):
    """The viewer has seen enough."""


@contextlib.contextmanager
def window(caption: str, fps: float) -> Iterator[Show]:
    """Shows pictures at `fps`, or as fast as they come if that is slower."""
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
    """Streams pictures to ffmpeg. The file appears once it is complete."""
    if (encoding := _ENCODINGS.get(path.suffix.lower())) is None:
        raise InputError(f"Cannot write {path}: a video's name ends in {' or '.join(_ENCODINGS)}.")
    ffmpeg = import_extra("imageio_ffmpeg", "video").get_ffmpeg_exe()
    encoder: Any = None  # the first picture tells its size

    def show(picture: Picture) -> None:
        nonlocal encoder
        if encoder is None:
            height, width, _ = picture.shape
            source = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {fps} -i -"
            command = [ffmpeg, *source.split(), *encoding.split(), draft.name]
            encoder = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            cleanup.callback(encoder.kill)
        encoder.stdin.write(picture.tobytes())

    with atomic_write(path) as draft, contextlib.ExitStack() as cleanup:
        yield show
        encoder.communicate()
        if encoder.returncode:
            raise StorageError(f"Cannot write {path}: ffmpeg failed.")
