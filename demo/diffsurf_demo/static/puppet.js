// The handles of a posable body. The page owns the pins, and the server answers each change with a surface.

import { listenForGestures } from "./gestures.js";
import { unpackPoints } from "./scene.js";
import { add, vectorAt } from "./vectors.js";

const PICK_RADIUS = 10; // pixels
const KEY_STEP = 12;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Puppet {
  #viewer;
  #layer;
  #figure;
  #pose;
  #places;
  #buttons = new Map();
  #edits = []; // { name, place }, where no place lets the pin go
  #solving = false;
  #dragged = null;
  #unsaved = false;
  #removed = false;

  constructor(viewer, layer, figure, { pose, handles }) {
    this.#viewer = viewer;
    this.#layer = layer;
    this.#figure = figure;
    this.#pose = pose;
    this.#places = handles;
  }

  remove() {
    this.#removed = true;
    this.#layer.replaceChildren();
  }

  get busy() {
    return this.#solving;
  }

  /** Puts a button on each handle. */
  draw(camera) {
    for (const [name, button] of this.#buttons) {
      if (name in this.#places) continue;
      button.remove();
      this.#buttons.delete(name);
    }
    for (const [name, place] of Object.entries(this.#places)) {
      const button = this.#buttons.get(name) ?? this.#addButton(name);
      const [x, y] = camera.project(place);
      button.style.translate = `${x}px ${y}px`;
      button.setAttribute("aria-pressed", name in this.#pose.pins);
      button.classList.toggle("dragged", name === this.#dragged);
    }
  }

  /** Pins the vertex that is seen at the pixel, if there is one. */
  pinSkin([x, y], camera) {
    const { points } = this.#figure.mesh;
    const near = [];
    for (let vertex = 0; vertex < points.length / 3; vertex++) {
      const [u, v, depth] = camera.project(vectorAt(points, vertex));
      const off = Math.hypot(u - x, v - y);
      // Depth counts in pixels too, so that the near side wins over a closer match on the far one.
      const cost = off + (0.5 * depth * camera.focal) / camera.distance;
      if (off < PICK_RADIUS * Math.max(1, camera.orbit.zoom)) near.push({ vertex, cost });
    }
    if (!near.length) return;
    const { vertex } = near.reduce((a, b) => (b.cost < a.cost ? b : a));
    this.#edit(String(vertex), vectorAt(points, vertex));
  }

  #addButton(name) {
    const button = document.createElement("button");
    const title = /^\d+$/.test(name) ? `vertex ${name}` : name.replaceAll("_", " ");
    Object.assign(button, { type: "button", className: "handle", title, ariaLabel: title });
    button.dataset.side = name.split("_")[0];
    const togglePin = () => this.#edit(name, name in this.#pose.pins ? null : this.#places[name]);
    const moveBy = (anchor, movement) => {
      const { camera } = this.#viewer.views[0];
      this.#edit(name, camera.unproject(add(movement, camera.project(anchor)), anchor));
    };

    let grabbed;
    listenForGestures(button, this.#layer, {
      start: (pixel) => {
        grabbed = { pixel, anchor: this.#places[name] };
        this.#dragged = name;
      },
      drag: ([x, y]) => moveBy(grabbed.anchor, [x - grabbed.pixel[0], y - grabbed.pixel[1]]),
      end: () => {
        this.#dragged = null;
        this.#solve();
      },
      doubleTap: togglePin,
    });
    button.addEventListener("keydown", (event) => {
      if (event.key in ARROWS) {
        const movement = ARROWS[event.key].map((sign) => sign * KEY_STEP);
        moveBy(this.#places[name], movement);
      } else if (event.key === "Enter" || event.key === " ") togglePin();
      else return;
      event.preventDefault();
    });
    this.#layer.append(button);
    this.#buttons.set(name, button);
    return button;
  }

  /** Of a handle's moves that wait for the server, only the latest is kept, so the body never trails the pointer. */
  #edit(name, place) {
    if (this.#edits.at(-1)?.name === name) this.#edits.pop();
    this.#edits.push({ name, place });
    this.#solve();
  }

  async #solve() {
    if (this.#solving) return;
    this.#solving = true;
    this.#viewer.markBusy();
    while (this.#edits.length) {
      const { name, place } = this.#edits.shift();
      const pins = { ...this.#pose.pins, [name]: place };
      if (!place) delete pins[name];
      const answer = await this.#ask({ ...this.#pose, pins, dragged: place && name });
      if (this.#removed) return;
      this.#viewer.alert(answer.error);
      if (answer.error) continue;
      this.#pose = { ...this.#pose, pins: answer.pins };
      this.#places = answer.handles;
      this.#figure.mesh = { faces: this.#figure.mesh.faces, points: unpackPoints(answer.points) };
      this.#unsaved = true;
      this.#viewer.redraw();
    }
    this.#solving = false;
    this.#viewer.redraw();
    if (this.#unsaved && !this.#dragged) {
      this.#unsaved = false;
      this.#viewer.host.onPose(this.#pose);
    }
  }

  /** Gradio's client reports a failed request by returning nothing. */
  async #ask(request) {
    const answer = await this.#viewer.host.drag(request).catch(() => null);
    return answer ?? { error: "The server did not answer." };
  }
}
