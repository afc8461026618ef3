"""The 3D view as a Gradio component. `gr.Model3D` cannot pick points, so it is the one in `static/`."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

import gradio as gr

STATIC = Path(__file__).resolve().parent / "static"

# Its `expand` event comes when it is first seen. The end of a drag changes its value.
_SCRIPT = """
import(window.gradio_config.root.replace(/\\/$/, "") + %s).then(({ Viewer }) => {
  const viewer = new Viewer(element, {
    drag: server.drag,
    onAppear: () => trigger("expand"),
    onPose: (pose) => (props.value = { ...props.value, pose }),
  });
  watch("value", () => viewer.show(props.value));
  viewer.show(props.value);
});
"""


def viewer(name: str, server_functions: Sequence[Callable] = ()) -> gr.HTML:
    """Its value is a `scenes.View`, which no template sees: the viewer sets all text as text."""
    gr.set_static_paths([STATIC])
    return gr.HTML(
        html_template=(STATIC / "viewer.html").read_text("utf-8"),
        js_on_load=_SCRIPT % json.dumps(f"/gradio_api/file={quote((STATIC / 'viewer.js').as_posix())}"),
        server_functions=list(server_functions),
        apply_default_css=False,
        label="3D view",
        elem_id=f"{name}-view",
    )
