"""What one visitor may ask of the server."""

UPLOAD_MEGABYTES = 20
PHOTO_MEGAPIXELS = 50
MOTION_FRAMES = 10_000
MESHES = 16
MORPH_FRAMES = 48
# Objects are meshed one at a time, which takes far longer.
OBJECTS = 8
OBJECT_MORPH_FRAMES = 12
HYPOTHESES = 6
PINS = 24
SEED = 2**31 - 1
WAITING_JOBS = 64
