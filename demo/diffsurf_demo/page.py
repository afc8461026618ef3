"""The page, and how it is served."""

import gradio as gr

from diffsurf_demo import limits
from diffsurf_demo.tabs import bodies, fit, generate, morph, motion, photo, pose
from diffsurf_demo.viewer import STATIC

_TABS = (pose, generate, bodies, morph, fit, motion, photo)
_HEADER = "<h1>DiffSurf</h1><p>Posed 3D surfaces from a diffusion transformer</p>"


def build() -> gr.Blocks:
    with gr.Blocks(title="DiffSurf", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(_HEADER, elem_id="header", apply_default_css=False, js_on_load=None)
        with gr.Tabs(overflow_behavior="wrap"):
            for tab in _TABS:
                tab.build()
    return page.queue(max_size=limits.WAITING_JOBS, api_open=False)


def serve(host: str | None, port: int | None) -> None:
    build().launch(
        server_name=host,
        server_port=port,
        max_file_size=limits.UPLOAD_MEGABYTES * 2**20,
        theme=gr.themes.Default(
            primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
        ),
        css_paths=[STATIC / "page.css", STATIC / "viewer.css"],
        footer_links=["api"],
        # Each of these would reach beyond this server, or tell one visitor about the others.
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
    )
