"""Failures as sentences for the visitor."""

import html
import logging
import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import gradio as gr

from diffsurf import InputError
from diffsurf_demo import scratch

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# In place of the package's advice, where that names an option that the demo lacks.
_ADVICE = {
    "give a box around them": "crop the photo to them",
    "the joints fit this model's mirror image.*": "the joints are placed as a left hand's, and this is a right hand",
}


def sentence(error: Exception) -> str:
    """Plain text, which names an upload as the visitor did and not by its place on the server."""
    if not isinstance(error, InputError):
        logging.getLogger(__name__).error("A job failed", exc_info=error)
        return "Something went wrong on the server, and its log has the details."
    text = re.sub(rf"{re.escape(str(scratch.root()))}[/\\]\w+[/\\]", "", str(error))
    for theirs, ours in _ADVICE.items():
        text = re.sub(theirs, ours, text)
    starts_with_a_word = re.match(r"[a-z]+ ", text) and not str(error).startswith(str(scratch.root()))
    return (text[0].upper() + text[1:] if starts_with_a_word else text) + ("" if text[-1] in ".?" else ".")


def in_sentences(job: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(job)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return job(*arguments, **keywords)
        except Exception as error:
            # Gradio shows the message as HTML, and it may quote a file's name or contents.
            message = html.escape(sentence(error), quote=False)
            raise gr.Error(message, duration=20, print_exception=False) from None

    return guarded
