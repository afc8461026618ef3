"""What every tab has: a 3D view, examples, controls that run its job, and a download."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import gradio as gr
from gradio.components import Component
from gradio.events import Dependency

from diffsurf_demo import models
from diffsurf_demo.errors import in_sentences
from diffsurf_demo.scenes import View
from diffsurf_demo.viewer import viewer

# The controls that differ from their defaults. A function gives its value only when the example is chosen.
Example = Mapping[Component, Any]

# As the default of a job's last parameter, this puts the pipeline's own progress bar on the page.
TRACKED = gr.Progress(track_tqdm=True)

# A dropdown sends "input" twice for one choice, and "select" only for the mouse. Any choice sends a "blur".
_DONE_CHANGING = {gr.Dropdown: "blur", gr.Slider: "release", gr.Number: "submit", gr.File: "upload"}
_TURN_OFF = "() => ({ __type__: 'update', interactive: false })"
_TURN_ON_IF_CURRENT = """(view, format, exported) => (
    { __type__: 'update', interactive: JSON.stringify([view.pose, format]) === JSON.stringify(exported) }
)"""
_RANDOM_SEEDS = "(...seeds) => seeds.map(() => Math.floor(Math.random() * 100000))"


class Tab:
    """Put controls in `with tab.controls:`, and then `connect` them. The job's endpoint is `/name`."""

    def __init__(
        self, name: str, title: str, hint: str, formats: Sequence[str], server_functions: Sequence[Callable] = ()
    ) -> None:
        self.name = name
        self._model: Any = None
        self._choices: dict[gr.Dropdown, Callable[[str], list[str]]] = {}
        with gr.Tab(title, id=name), gr.Row():
            with gr.Column(scale=5, min_width=320):
                with gr.Row() as self.stage:
                    self.viewer = viewer(name, server_functions)
                self._examples = gr.Row(elem_classes="examples")
            with gr.Column(scale=2, min_width=280):
                gr.Markdown(hint, elem_classes="hint")
                self.controls = gr.Column()
                self._actions = gr.Row()
                with gr.Row(elem_classes="download"):
                    self.file_format = gr.Dropdown(
                        [(each.upper().replace("RIGGED", "Rigged"), each) for each in formats],
                        label="Format",
                        container=False,
                        filterable=False,
                        min_width=120,
                    )
                    self.download = gr.DownloadButton("Download", size="md", min_width=120)

    def choose_model(self, names: Sequence[str]) -> gr.Radio:
        self._model = gr.Radio(list(names), value=names[0], label="Model")
        return self._model

    def choose_for_model(self, label: str, choices: Callable[[str], list[str]]) -> gr.Dropdown:
        """It starts with the choices of all models, which is what the API accepts. A page's are then narrowed."""
        every = dict.fromkeys(choice for _, model in self._model.choices for choice in choices(str(model)))
        dropdown = gr.Dropdown(list(every), label=label, filterable=False, min_width=120)
        self._choices[dropdown] = choices
        return dropdown

    def connect(
        self,
        job: Callable,
        action: str,
        inputs: Sequence[Component],
        examples: Mapping[str, Example],
        *,
        seeds: Sequence[gr.Number] = (),
        outputs: Sequence[Component] = (),
        export: Callable[[View, str], str] | None = None,
    ) -> None:
        """`job` takes the inputs and the format, and returns the download, the view and any other `outputs`.

        Where the visitor edits the view, `export` makes the download from it and the format. `job` then takes the
        inputs alone, returns the view alone, and has no endpoint.
        """
        # One at a time for each tab, so that a visitor's results arrive in the order asked for.
        run: dict[str, Any] = {
            "fn": in_sentences(job),
            "inputs": inputs if export else [*inputs, self.file_format],
            "outputs": self.viewer if export else [self.download, self.viewer, *outputs],
            "show_progress_on": self.viewer,
            "concurrency_id": self.name,
            "trigger_mode": "always_last",
        }

        def then_run(event: Dependency) -> None:
            event.then(**run, api_name=f"rerun_{self.name}", api_visibility="private")

        def set_controls(triggers: list, values: Callable, given: list, changed: Sequence[Component]) -> None:
            then_run(gr.on(triggers, values, given, changed, show_progress="hidden", api_visibility="private"))

        with self._actions:
            triggers = [gr.Button(action, variant="primary", size="md", min_width=120).click]
            if seeds:
                then_run(gr.Button("Shuffle", size="md", min_width=120).click(None, seeds, seeds, js=_RANDOM_SEEDS))
        for control in inputs:
            if self._choices and control is self._model:
                set_controls([control.input], self._first_choices, [control], list(self._choices))
            else:
                triggers.append(getattr(control, _DONE_CHANGING.get(type(control), "input")))
        if export is None:
            gr.on([*triggers, self.file_format.blur], **run, api_name=self.name)
        else:
            gr.on(triggers, **run, api_visibility="private")
            self._keep_download_current(export)

        with self._examples:
            gr.Markdown("Examples", elem_classes="hint")
            for index, (title, example) in enumerate(examples.items()):
                if self._model in example and example[self._model] not in models.names():
                    continue
                button = gr.Button(title, size="md", scale=0, min_width=0)
                triggers = [button.click, self.viewer.expand] if index == 0 else [button.click]
                set_controls(triggers, in_sentences(partial(self._values, inputs, example)), [], inputs)

    def _keep_download_current(self, export: Callable[[View, str], str]) -> None:
        """The button is off until its file has caught up with the view, which may change again meanwhile."""
        sources = [self.viewer, self.file_format]
        with self.controls:
            exported = gr.JSON(visible="hidden")
        gr.on([self.viewer.change, self.file_format.input], None, outputs=self.download, js=_TURN_OFF).then(
            in_sentences(lambda view, file_format: (export(view, file_format), [view["pose"], file_format])),
            sources,
            [self.download, exported],
            show_progress="hidden",
            trigger_mode="always_last",
            concurrency_id=self.name,
            api_name=f"export_{self.name}",
            api_visibility="private",
        ).success(None, [*sources, exported], self.download, js=_TURN_ON_IF_CURRENT)

    def _first_choices(self, model: str) -> dict[Component, Any]:
        return {each: _narrowed(choices(model)) for each, choices in self._choices.items()}

    def _values(self, inputs: Sequence[Component], example: Example) -> dict[Component, Any]:
        values = {control: example.get(control, control.value) for control in inputs}
        for dropdown, choices in self._choices.items():
            values[dropdown] = _narrowed(choices(values[self._model]), example.get(dropdown))
        return {control: value() if callable(value) else value for control, value in values.items()}


def _narrowed(choices: list[str], value: str | None = None) -> dict[str, Any]:
    return gr.update(choices=choices, value=value or choices[0], interactive=len(choices) > 1)
