"""Serve the DiffSurf demo."""

import signal

import tyro
from diffsurf_demo import scratch
from diffsurf_demo.page import serve


def main(host: str | None = None, port: int | None = None) -> None:
    """Serve the DiffSurf demo.

    Args:
        host: The address to listen on. By default GRADIO_SERVER_NAME, or else this computer alone.
        port: By default GRADIO_SERVER_PORT, or else the first free one from 7860.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a stopped server removes its files too
    with scratch.session():
        serve(host, port)


if __name__ == "__main__":
    tyro.cli(main, config=(tyro.conf.DisallowNone,))
