// Reads what scenes.py writes, and gives each figure's mesh at any moment.

import { add, vectorAt } from "./vectors.js";

export async function loadScene(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error("This result has expired. Run the job again.");
  const scene = await response.json();
  const topologies = scene.topologies.map((text) => decode(text, Uint32Array));
  return { ...scene, figures: scene.figures.map((figure) => new Figure(figure, topologies)) };
}

function decode(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
}

export function unpackPoints({ low, step, steps }) {
  const packed = decode(steps, Uint16Array);
  const points = new Float32Array(packed.length);
  for (let i = 0; i < points.length; i++) points[i] = low[i % 3] + step[i % 3] * packed[i];
  return points;
}

/** `mesh` is replaced and never changed, so that the renderer can tell when to upload it. */
class Figure {
  #frames;
  #skin;
  #base;

  constructor({ frames, skin, space, caption, muted, markers }, topologies) {
    Object.assign(this, { space, caption, muted, markers });
    this.#base = space.base;
    this.#frames = frames.map((frame) => ({ faces: topologies[frame.topology], points: unpackPoints(frame.points) }));
    this.#skin = skin && {
      bones: decode(skin.bones, Uint8Array),
      weights: decode(skin.weights, Float32Array),
      transforms: decode(skin.transforms, Float32Array),
      path: decode(skin.path, Float32Array),
    };
    this.frameCount = skin ? this.#skin.path.length / 3 : frames.length;
    this.seek(0);
  }

  /** To a frame, or between two. */
  seek(time) {
    const nearest = Math.round(time);
    if (this.#skin) {
      const [{ points, faces }] = this.#frames;
      const size = this.#skin.transforms.length / this.frameCount;
      this.mesh = { faces, points: skinned(points, this.#skin, this.#skin.transforms.subarray(nearest * size)) };
      this.space.base = add(this.#base, vectorAt(this.#skin.path, nearest));
      return;
    }
    const [before, after] = [this.#frames[Math.floor(time)], this.#frames[Math.ceil(time)]];
    if (before === after || before.faces !== after.faces) {
      this.mesh = this.#frames[nearest];
      return;
    }
    const points = before.points.map((value, i) => value + (time % 1) * (after.points[i] - value));
    this.mesh = { faces: before.faces, points };
  }
}

/** Linear blend skinning, with four bones for a vertex and a 3 x 4 matrix for a bone. */
function skinned(rest, { bones, weights }, matrices) {
  const points = new Float32Array(rest.length);
  for (let share = 0; share < weights.length; share++) {
    if (!weights[share]) continue;
    const v = 3 * (share >> 2);
    for (let axis = 0, m = 12 * bones[share]; axis < 3; axis++, m += 4) {
      const moved = matrices[m] * rest[v] + matrices[m + 1] * rest[v + 1] + matrices[m + 2] * rest[v + 2];
      points[v + axis] += weights[share] * (moved + matrices[m + 3]);
    }
  }
  return points;
}
