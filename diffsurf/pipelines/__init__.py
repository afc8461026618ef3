"""One pipeline a task. They take and return arrays, in metres, and know no file format."""
