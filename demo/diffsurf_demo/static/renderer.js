// Draws figures with WebGL 2, each in its camera's tile.

import { CLAY, DEPTH, FLOOR } from "./shaders.js";
import { axesFrom, matrixOf, scale } from "./vectors.js";

const TINT = [0.64, 0.54, 0.47];
const MUTED_TINT = [0.47, 0.5, 0.56];
const SHADOW_SIZE = 512;
const SQUARE = new Uint32Array([0, 1, 2, 2, 1, 3]);

export class Renderer {
  #gl;
  #programs;
  #shadows;
  #floor;
  #buffers = [];

  constructor(canvas) {
    const gl = (this.#gl = canvas.getContext("webgl2"));
    if (!gl) throw new Error("The 3D view needs WebGL 2, which this browser has turned off. Downloads still work.");
    this.#programs = { depth: new Program(gl, DEPTH), clay: new Program(gl, CLAY), floor: new Program(gl, FLOOR) };
    this.#shadows = shadowMap(gl);
    this.#floor = new MeshBuffers(gl);
    gl.enable(gl.DEPTH_TEST);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  /** `views` are { figure, camera }, and `density` is the canvas's pixels to one of the page's. */
  draw(views, density) {
    const gl = this.#gl;
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    views.forEach(({ figure, camera }, index) => {
      const buffers = (this.#buffers[index] ??= new MeshBuffers(gl)).holding(figure.mesh);
      // The lights turn with the camera, so that no side is dark.
      const light = (azimuth, elevation) => axesFrom(camera.orbit.azimuth + azimuth, elevation);
      const key = light(-0.6, 0.75);
      const toLight = this.#castShadows(buffers, key, camera);

      const { left, top, width, height } = camera.tile;
      const edges = [left, top, left + width, top + height];
      const [x0, y0, x1, y1] = edges.map((edge) => Math.round(edge * density));
      gl.viewport(x0, gl.drawingBufferHeight - y1, x1 - x0, y1 - y0);
      const shared = { toScreen: camera.matrix, toLight, texel: 1 / SHADOW_SIZE };
      this.#programs.clay.use({
        ...shared,
        eye: camera.eye,
        reach: camera.reach,
        key: key.back,
        fill: light(1, 0).back,
        rim: light(2.1, 0.4).back,
        tint: figure.muted ? MUTED_TINT : TINT,
      });
      buffers.draw();
      this.#drawFloor(figure.space, camera, shared, views.length === 1);
    });
  }

  #castShadows(buffers, { right, up, back }, { centre, reach }) {
    const gl = this.#gl;
    const toLight = matrixOf(centre, [
      [scale(right, 1 / (1.25 * reach)), 0],
      [scale(up, 1 / (1.25 * reach)), 0],
      [scale(back, -1 / (3 * reach)), 0],
      [[0, 0, 0], 1],
    ]);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#shadows);
    gl.viewport(0, 0, SHADOW_SIZE, SHADOW_SIZE);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    this.#programs.depth.use({ toScreen: toLight });
    buffers.draw();
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    return toLight;
  }

  #drawFloor({ base }, { reach, tile, distance, focal, orbit }, shared, alone) {
    const gl = this.#gl;
    // It fades out before the edge of its tile.
    const radius = Math.min((alone ? 1.6 : 1.1) * reach, (0.5 * tile.width * distance * orbit.zoom) / focal);
    const corner = (x, z) => [base[0] + x * radius, base[1], base[2] + z * radius];
    const points = new Float32Array([corner(-1, -1), corner(-1, 1), corner(1, -1), corner(1, 1)].flat());
    this.#programs.floor.use({ ...shared, base, radius, cell: 2 ** Math.round(Math.log2(reach / 4)) });
    gl.enable(gl.BLEND);
    this.#floor.holding({ points, faces: SQUARE }).draw();
    gl.disable(gl.BLEND);
  }
}

class Program {
  constructor(gl, [vertexSource, fragmentSource]) {
    Object.assign(this, { gl, program: gl.createProgram(), locations: {} });
    for (const [kind, source] of [
      [gl.VERTEX_SHADER, vertexSource],
      [gl.FRAGMENT_SHADER, fragmentSource],
    ]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    if (!gl.getProgramParameter(this.program, gl.LINK_STATUS)) {
      throw new Error(`The 3D view could not start: ${gl.getProgramInfoLog(this.program)}`);
    }
  }

  /** Uniforms are numbers, three-vectors and 4 x 4 matrices. */
  use(uniforms) {
    const { gl, program, locations } = this;
    gl.useProgram(program);
    for (const [name, value] of Object.entries(uniforms)) {
      const location = (locations[name] ??= gl.getUniformLocation(program, name));
      if (value.length === 16) gl.uniformMatrix4fv(location, false, value);
      else if (value.length === 3) gl.uniform3fv(location, value);
      else gl.uniform1f(location, value);
    }
  }
}

class MeshBuffers {
  constructor(gl) {
    Object.assign(this, { gl, array: gl.createVertexArray(), attributes: [gl.createBuffer(), gl.createBuffer()] });
    gl.bindVertexArray(this.array);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, gl.createBuffer());
    this.attributes.forEach((buffer, location) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 3, gl.FLOAT, false, 0, 0);
    });
  }

  holding(mesh) {
    const { gl } = this;
    if (mesh === this.mesh) return this;
    gl.bindVertexArray(this.array);
    if (mesh.faces !== this.mesh?.faces) gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, mesh.faces, gl.STATIC_DRAW);
    [mesh.points, normalsOf(mesh)].forEach((values, location) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, this.attributes[location]);
      gl.bufferData(gl.ARRAY_BUFFER, values, gl.DYNAMIC_DRAW);
    });
    this.mesh = mesh;
    return this;
  }

  draw() {
    this.gl.bindVertexArray(this.array);
    this.gl.drawElements(this.gl.TRIANGLES, this.mesh.faces.length, this.gl.UNSIGNED_INT, 0);
  }
}

/** A framebuffer whose depth texture stays bound for the shaders to sample. */
function shadowMap(gl) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, 1, gl.DEPTH_COMPONENT16, SHADOW_SIZE, SHADOW_SIZE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
  const framebuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
  gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.DEPTH_ATTACHMENT, gl.TEXTURE_2D, texture, 0);
  gl.bindFramebuffer(gl.FRAMEBUFFER, null);
  return framebuffer;
}

/** Weighted by area. This runs for every frame, so it makes no arrays in its loops. */
function normalsOf({ points, faces }) {
  const normals = new Float32Array(points.length);
  for (let face = 0; face < faces.length; face += 3) {
    const a = 3 * faces[face];
    const b = 3 * faces[face + 1];
    const c = 3 * faces[face + 2];
    for (let axis = 0; axis < 3; axis++) {
      const u = (axis + 1) % 3;
      const v = (axis + 2) % 3;
      const area =
        (points[b + u] - points[a + u]) * (points[c + v] - points[a + v]) -
        (points[b + v] - points[a + v]) * (points[c + u] - points[a + u]);
      normals[a + axis] += area;
      normals[b + axis] += area;
      normals[c + axis] += area;
    }
  }
  for (let i = 0; i < normals.length; i += 3) {
    const length = Math.sqrt(normals[i] ** 2 + normals[i + 1] ** 2 + normals[i + 2] ** 2) || 1;
    for (let axis = 0; axis < 3; axis++) normals[i + axis] /= length;
  }
  return normals;
}
