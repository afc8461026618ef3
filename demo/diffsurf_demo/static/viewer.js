// The 3D view: it loads a scene, and draws it whenever something has changed.

import { Camera, Orbit, tilesFor } from "./camera.js";
import { listenForGestures } from "./gestures.js";
import { Player } from "./player.js";
import { Puppet } from "./puppet.js";
import { Renderer } from "./renderer.js";
import { loadScene } from "./scene.js";

const DENSEST = 2;

export class Viewer {
  views = []; // { figure, camera }, as last drawn
  #parts;
  #player;
  #renderer = null;
  #url = null;
  #scene = null;
  #loading = false;
  #orbit = new Orbit(0);
  #enlarged = null;
  #puppet = null;
  #request = 0;

  /** `host` has `drag(request)`, which asks the server, and `onAppear()` and `onPose(pose)`, which tell the page. */
  constructor(element, host) {
    this.host = host;
    const names = ["stage", "labels", "handles", "reset", "alert", "player", "notes"];
    const parts = Object.fromEntries(names.map((name) => [name, element.querySelector(`.viewer-${name}`)]));
    const canvas = element.querySelector("canvas");
    this.#parts = { ...parts, canvas, root: element.querySelector(".viewer") };
    this.#player = new Player(parts.player, (frame) => {
      for (const figure of this.#scene.figures) figure.seek(frame);
      this.redraw();
    });
    this.#listen();

    let appeared = false;
    new ResizeObserver(() => {
      if (!parts.stage.clientWidth) return;
      if (!appeared && !this.#url) host.onAppear();
      appeared = true;
      this.redraw();
    }).observe(parts.stage);
  }

  async show(value) {
    const url = value?.scene?.url;
    if (!url || url === this.#url) return;
    this.#url = url;
    this.#loading = true;
    this.markBusy();
    const scene = await loadScene(url).catch((error) => error);
    if (url !== this.#url) return;
    this.#loading = false;
    this.redraw();
    if (scene instanceof Error) return this.alert(scene.message);

    this.alert("");
    this.#scene = scene;
    this.#resetView();
    this.#player.load(scene);
    this.#puppet?.remove();
    this.#puppet = value.pose ? new Puppet(this, this.#parts.handles, scene.figures[0], value) : null;
    this.#parts.notes.textContent = value.notes.join(" ");
    this.#parts.root.dataset.scene = url;
  }

  alert(sentence = "") {
    this.#parts.alert.textContent = sentence;
  }

  markBusy() {
    this.#parts.root.ariaBusy = true;
  }

  redraw() {
    this.#request ||= requestAnimationFrame(() => {
      this.#request = 0;
      if (!this.#scene || !this.#parts.stage.clientWidth) return;
      try {
        this.#draw();
      } catch (error) {
        this.alert(error.message);
      }
      this.#parts.root.ariaBusy = this.#loading || Boolean(this.#puppet?.busy);
    });
  }

  #draw() {
    const { stage, canvas, labels, reset } = this.#parts;
    const density = Math.min(devicePixelRatio, DENSEST);
    const [width, height] = [stage.clientWidth, stage.clientHeight].map((size) => Math.round(size * density));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });

    const figures = this.#enlarged ? [this.#enlarged] : this.#scene.figures;
    const tiles = tilesFor(figures, stage.clientWidth, stage.clientHeight);
    this.views = figures.map((figure, i) => ({ figure, camera: new Camera(this.#orbit, figure.space, tiles[i]) }));
    (this.#renderer ??= new Renderer(canvas)).draw(this.views, density);
    labels.replaceChildren(...this.views.flatMap(labelsOf));
    reset.hidden = !this.#orbit.moved && !this.#enlarged;
    this.#puppet?.draw(this.views[0].camera);
  }

  #resetView() {
    this.#orbit = new Orbit(this.#scene?.azimuth ?? 0);
    this.#enlarged = null;
    this.redraw();
  }

  #listen() {
    const { stage, canvas, reset } = this.#parts;
    const magnify = (factor) => {
      this.#orbit.magnify(factor);
      this.redraw();
    };
    listenForGestures(canvas, stage, {
      drag: (_, [right, down], isPan) => {
        if (isPan) this.#orbit.shift(right, down, this.views[0]?.camera.tile.height ?? 1);
        else this.#orbit.turn(right, down);
        this.redraw();
      },
      pinch: magnify,
      doubleTap: (pixel) => {
        const view = this.views.find(({ camera }) => camera.holds(pixel));
        if (!view) return;
        if (this.#puppet) this.#puppet.pinSkin(pixel, view.camera);
        else this.#enlarged = this.views.length > 1 ? view.figure : null;
        this.redraw();
      },
    });
    const onWheel = (event) => {
      event.preventDefault();
      magnify(Math.exp(-0.0015 * event.deltaY));
    };
    stage.addEventListener("wheel", onWheel, { passive: false });
    reset.addEventListener("click", () => this.#resetView());
    // Phones take the context from a page in the background, and give it back if this event is cancelled.
    canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
    canvas.addEventListener("webglcontextrestored", () => {
      this.#renderer = null;
      this.redraw();
    });
  }
}

/** A figure's caption and markers. */
function labelsOf({ figure, camera }) {
  const label = (className, [x, y], textContent = "") => {
    const element = Object.assign(document.createElement("span"), { className, textContent });
    element.style.translate = `${x}px ${y}px`;
    return element;
  };
  const { left, top, width, height } = camera.tile;
  const pixels = figure.markers.map((marker) => camera.project(marker)).filter((pixel) => camera.holds(pixel));
  const markers = pixels.map((pixel) => label("marker", pixel));
  return figure.caption ? [label("caption", [left + width / 2, top + height], figure.caption), ...markers] : markers;
}
