"""Models and the demo on the Hugging Face Hub. These modules work on saved folders, and know no pipeline."""
