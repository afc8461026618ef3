"""The Gradio demo: controls, a 3D view and downloads around the pipelines of `diffsurf`."""
