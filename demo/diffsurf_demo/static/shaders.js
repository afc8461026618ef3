// Clay under a key, a fill and a rim light, on a floor that is only a shadow and a faint grid.

const HEADER = `#version 300 es
precision highp float;
precision highp sampler2DShadow;
`;

const PLACE = `${HEADER}
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
uniform mat4 toScreen;
out vec3 place, facing;
void main() {
  place = position;
  facing = normal;
  gl_Position = toScreen * vec4(position, 1);
}`;

const SHADOWED = `${HEADER}
in vec3 place, facing;
out vec4 colour;
uniform mat4 toLight;
uniform sampler2DShadow shadows;
float lit(vec3 point, float blur) {
  vec3 seen = (toLight * vec4(point, 1)).xyz * 0.5 + 0.5;
  float sum = 0.0;
  for (int tap = 0; tap < 4; tap++) {
    vec2 offset = vec2[](vec2(1, 0.4), vec2(-0.4, 1), vec2(-1, -0.4), vec2(0.4, -1))[tap];
    sum += textureLod(shadows, vec3(seen.xy + blur * offset, min(seen.z, 0.999)), 0.0);
  }
  return sum / 4.0;
}`;

export const DEPTH = [PLACE, `${HEADER} void main() {}`];

export const CLAY = [
  PLACE,
  `${SHADOWED}
uniform vec3 eye, key, fill, rim, tint;
uniform float reach, texel;
void main() {
  vec3 toEye = normalize(eye - place);
  vec3 n = normalize(facing);
  if (dot(n, toEye) < -0.3) n = -n; // an inside. The winding would also flip slivers along the outline
  float direct = mix(0.3, 1.0, lit(place + n * reach * texel * 7.0, texel));
  float edge = 1.0 - max(dot(n, toEye), 0.0);
  vec3 light = mix(vec3(0.15, 0.13, 0.12), vec3(0.27, 0.28, 0.32), 0.5 + 0.5 * n.y) * (1.0 - 0.45 * edge)
    + vec3(0.92, 0.87, 0.8) * max(dot(n, key), 0.0) * direct
    + vec3(0.15, 0.18, 0.24) * max(dot(n, fill), 0.0);
  float gloss = 0.06 * direct * pow(max(dot(n, normalize(key + toEye)), 0.0), 28.0);
  vec3 outline = vec3(0.3, 0.34, 0.42) * edge * edge * max(dot(n, rim), 0.0);
  colour = vec4(pow(tint * light + gloss + outline, vec3(1.0 / 2.2)), 1);
}`,
];

export const FLOOR = [
  PLACE,
  `${SHADOWED}
uniform vec3 base;
uniform float radius, cell, texel;
void main() {
  vec2 cells = place.xz / cell;
  vec2 toLine = abs(fract(cells - 0.5) - 0.5) / fwidth(cells);
  float fade = 1.0 - smoothstep(0.25, 1.0, distance(place, base) / radius);
  float line = 0.3 * fade * (1.0 - min(min(toLine.x, toLine.y), 1.0));
  float shade = 0.26 * fade * (1.0 - lit(place, 1.5 * texel));
  colour = vec4(vec3(0.5, 0.52, 0.58) * line, line + shade * (1.0 - line));
}`,
];
