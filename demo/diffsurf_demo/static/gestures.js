// Mouse, pen and touch as drags, pinches and double taps.

const TAP_SLOP = 6; // pixels
const DOUBLE_TAP_SLOP = 24;
const DOUBLE_TAP_MILLISECONDS = 450;

/**
 * Calls those that are given of `start(pixel)`, `drag(pixel, movement, isPan)`, `end()`, `pinch(factor)` and
 * `doubleTap(pixel)`. Pixels count from the corner of `stage`.
 */
export function listenForGestures(element, stage, { start, drag, end, pinch, doubleTap }) {
  const pointers = new Map();
  let dragging = false;
  let lastTap = null;
  const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const pixelOf = (event) => {
    const corner = stage.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top];
  };

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pixelOf(event));
  });

  element.addEventListener("pointermove", (event) => {
    const [before, pixel] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!before || (!dragging && apart(before, pixel) < TAP_SLOP)) return;
    if (!dragging) start?.(before);
    dragging = true;
    const other = [...pointers.values()].find((each) => each !== before);
    if (other) pinch?.(apart(pixel, other) / Math.max(apart(before, other), 1));
    pointers.set(event.pointerId, pixel);
    const movement = pixel.map((value, axis) => (value - before[axis]) / pointers.size);
    drag(pixel, movement, Boolean(other) || event.shiftKey || event.buttons > 1);
  });

  const lift = (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size) return;
    const tap = dragging || event.type === "pointercancel" ? null : { pixel: pixelOf(event), time: event.timeStamp };
    const isSecond =
      tap &&
      lastTap &&
      tap.time - lastTap.time < DOUBLE_TAP_MILLISECONDS &&
      apart(tap.pixel, lastTap.pixel) < DOUBLE_TAP_SLOP;
    if (dragging) end?.();
    if (isSecond) doubleTap(tap.pixel);
    [dragging, lastTap] = [false, isSecond ? null : tap];
  };
  element.addEventListener("pointerup", lift);
  element.addEventListener("pointercancel", lift);
  element.addEventListener("contextmenu", (event) => event.preventDefault());
}
