// Three-vectors as arrays.

export const add = (a, b) => a.map((value, axis) => value + b[axis]);
export const subtract = (a, b) => a.map((value, axis) => value - b[axis]);
export const scale = (a, factor) => a.map((value) => value * factor);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** The vector at `index` in a flat array. */
export const vectorAt = (array, index) => [array[3 * index], array[3 * index + 1], array[3 * index + 2]];

/** The axes of someone who looks at the origin from these angles, in radians. */
export function axesFrom(azimuth, elevation) {
  const right = [Math.cos(azimuth), 0, -Math.sin(azimuth)];
  const level = Math.cos(elevation);
  const back = [Math.sin(azimuth) * level, Math.sin(elevation), Math.cos(azimuth) * level];
  return { right, up: cross(back, right), back };
}

/** The column-major matrix whose rows are these [direction, offset], applied to a point less `origin`. */
export function matrixOf(origin, rows) {
  const full = rows.map(([direction, offset]) => [...direction, offset - dot(direction, origin)]);
  return [0, 1, 2, 3].flatMap((column) => full.map((row) => row[column]));
}
