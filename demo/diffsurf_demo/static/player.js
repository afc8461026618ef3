// The play button and the timeline. It runs only while it is on the screen.

export class Player {
  #button;
  #slider;
  #seek;
  #clip = null;
  #time = 0; // in frames. Past the last one, a clip that bounces is on its way back
  #playing = false;
  #visible = false;
  #request = 0;

  constructor(element, seek) {
    this.element = element;
    this.#seek = seek;
    this.#button = element.querySelector("button");
    this.#slider = element.querySelector("input");
    this.#button.addEventListener("click", () => this.#play(!this.#playing));
    this.#slider.addEventListener("input", () => {
      this.#play(false);
      this.#goTo(this.#slider.valueAsNumber);
    });
    new IntersectionObserver((entries) => {
      this.#visible = entries.at(-1).isIntersecting;
      this.#play(this.#playing);
    }).observe(element.parentElement);
  }

  load({ figures: [{ frameCount }], fps, bounce }) {
    this.#clip = { last: frameCount - 1, fps, bounce };
    this.element.hidden = frameCount < 2;
    this.#slider.max = frameCount - 1;
    this.#slider.value = this.#time = 0;
    this.#play(frameCount > 1 && !matchMedia("(prefers-reduced-motion: reduce)").matches);
  }

  #play(playing) {
    this.#playing = playing;
    this.#button.textContent = playing ? "Pause" : "Play";
    cancelAnimationFrame(this.#request);
    if (!playing || !this.#visible) return;
    let before;
    const advance = (now) => {
      const { last, fps, bounce } = this.#clip;
      this.#goTo((this.#time + (fps * (now - (before ?? now))) / 1000) % (bounce ? 2 * last : last));
      before = now;
      this.#request = requestAnimationFrame(advance);
    };
    this.#request = requestAnimationFrame(advance);
  }

  #goTo(time) {
    this.#time = time;
    const frame = Math.min(time, 2 * this.#clip.last - time);
    this.#slider.value = frame;
    this.#seek(frame);
  }
}
