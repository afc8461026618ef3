// One orbit for all figures, and the camera that it gives each in its tile.

import { add, axesFrom, clamp, dot, matrixOf, scale, subtract } from "./vectors.js";

const HALF_VIEW = Math.tan(0.22); // a long lens, which keeps proportions true
const MARGIN = 1.1;
const CAPTION_HEIGHT = 20; // pixels
const RADIANS_A_PIXEL = 0.009;

export class Orbit {
  constructor(azimuthDegrees) {
    this.azimuth = (azimuthDegrees * Math.PI) / 180;
    this.elevation = 0.17;
    this.zoom = 1;
    this.pan = [0, 0]; // right and up, in half heights of a tile
    this.moved = false;
  }

  turn(right, down) {
    this.moved = true;
    this.azimuth -= right * RADIANS_A_PIXEL;
    this.elevation = clamp(this.elevation + down * RADIANS_A_PIXEL, -1.4, 1.5);
  }

  magnify(factor) {
    this.moved = true;
    const zoom = clamp(this.zoom * factor, 0.5, 12);
    this.pan = scale(this.pan, zoom / this.zoom);
    this.zoom = zoom;
  }

  shift(right, down, tileHeight) {
    this.moved = true;
    this.pan = add(this.pan, [(2 * right) / tileHeight, (-2 * down) / tileHeight]);
  }
}

/** The grid, as rectangles in pixels, in which the figures come out largest. */
export function tilesFor(figures, width, height) {
  const mean = (measure) => figures.reduce((sum, figure) => sum + measure(figure.space), 0) / figures.length;
  const aspect = mean((space) => (2 * space.radius) / space.height);
  const rowsOf = (columns) => Math.ceil(figures.length / columns);
  const merit = (columns) =>
    Math.min(width / columns / aspect, height / rowsOf(columns)) *
    Math.sqrt(figures.length / (columns * rowsOf(columns)));
  const columns = figures.map((_, index) => index + 1).reduce((a, b) => (merit(b) > merit(a) ? b : a));
  const [across, down] = [width / columns, height / rowsOf(columns)];
  const caption = figures.some((figure) => figure.caption) ? CAPTION_HEIGHT : 0;
  return figures.map((_, index) => {
    const row = Math.floor(index / columns);
    const indent = Math.max(0, (row + 1) * columns - figures.length) / 2;
    return { left: ((index % columns) + indent) * across, top: row * down, width: across, height: down - caption };
  });
}

export class Camera {
  constructor(orbit, { base, radius, height }, tile) {
    Object.assign(this, { orbit, tile }, axesFrom(orbit.azimuth, orbit.elevation));
    this.centre = add(base, [0, height / 2, 0]);
    this.reach = Math.hypot(radius, height / 2);
    // The space fits from every side, so that turning it does not change its size.
    const half = Math.max(height / 2 + 0.15 * radius, (radius * tile.height) / tile.width);
    this.distance = (MARGIN * half) / HALF_VIEW + 0.4 * radius;
    this.focal = (orbit.zoom * tile.height) / (2 * HALF_VIEW); // in pixels
    const [across, above] = scale(orbit.pan, (-this.distance * HALF_VIEW) / orbit.zoom);
    const offsets = [scale(this.back, this.distance), scale(this.right, across), scale(this.up, above)];
    this.eye = offsets.reduce(add, this.centre);
  }

  get matrix() {
    const [near, far] = [0.2 * this.distance, this.distance + 6 * this.reach];
    return matrixOf(this.eye, [
      [scale(this.right, (2 * this.focal) / this.tile.width), 0],
      [scale(this.up, (2 * this.focal) / this.tile.height), 0],
      [scale(this.back, (far + near) / (near - far)), (2 * far * near) / (near - far)],
      [scale(this.back, -1), 0],
    ]);
  }

  /** The point's pixel on the stage, and its depth. */
  project(point) {
    const offset = subtract(point, this.eye);
    const depth = -dot(offset, this.back);
    const { left, top, width, height } = this.tile;
    const x = left + width / 2 + (this.focal * dot(offset, this.right)) / depth;
    return [x, top + height / 2 - (this.focal * dot(offset, this.up)) / depth, depth];
  }

  /** What is seen at a pixel, on the plane through `anchor`: an upright one, or a level one from above. */
  unproject([x, y], anchor) {
    const { left, top, width, height } = this.tile;
    const across = scale(this.right, (x - left - width / 2) / this.focal);
    const ray = subtract(add(across, scale(this.up, (top + height / 2 - y) / this.focal)), this.back);
    const normal = Math.abs(this.orbit.elevation) < Math.PI / 4 ? [this.back[0], 0, this.back[2]] : [0, 1, 0];
    return add(this.eye, scale(ray, dot(subtract(anchor, this.eye), normal) / dot(ray, normal)));
  }

  holds([x, y]) {
    const { left, top, width, height } = this.tile;
    return x >= left && x <= left + width && y >= top && y <= top + height;
  }
}
