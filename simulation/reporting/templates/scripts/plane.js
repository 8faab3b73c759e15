// A chain's path on the information plane.
const PLANE = { left: 46, right: 332, top: 8, bottom: 222 };

function planeTicks(most) {
  const gap = most > 2.5 ? 1 : most > 1 ? 0.5 : 0.25;
  return Array.from({ length: Math.floor(most / gap) + 1 }, (_, i) => i * gap);
}

function drawPlane(plane, { source, chain, step }) {
  const { left, right, top, bottom } = PLANE;
  const x = (bits) => left + (bits / data.extent[0]) * (right - left);
  const y = (bits) => bottom - (bits / data.extent[1]) * (bottom - top);
  const line = (points, stroke) =>
    svg("polyline", { points: points.map((p) => `${x(p[0])},${y(p[1])}`).join(" "), fill: "none", stroke });
  const dot = (point, attributes) => svg("circle", { cx: x(point[0]), cy: y(point[1]), r: 2, ...attributes });
  const key = `Black: IB bound${data.humans.length ? ". Grey: people" : ""}`;
  // A human system that names only some stimuli has a bound of its own.
  const path = chain.scores.filter((_, each) => !chain.partial?.[each]);
  const here = chain.partial?.[step] ? [] : [chain.scores[step]];
  plane.replaceChildren(
    svg("rect", { x: left, y: top, width: x(data.collapsedBits) - left, height: bottom - top, fill: "#fbe9d9" }),
    line([[0, data.extent[1]], [0, 0], [data.extent[0], 0]], "#333"),
    ...planeTicks(data.extent[0]).map((tick) => svgText({ x: x(tick), y: bottom + 13 }, tick)),
    ...planeTicks(data.extent[1]).map((tick) => svgText({ x: left - 4, y: y(tick) + 3, "text-anchor": "end" }, tick)),
    svgText({ x: (left + right) / 2, y: bottom + 30 }, data.scores[0]),
    svgText({ transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }, data.scores[1]),
    ...data.humans.flat().map((point) => dot(point, { fill: "#aaa" })),
    line(data.bound, "black"),
    svgText({ x: right, y: bottom - 6, "text-anchor": "end" }, key),
    line(path, source.color),
    ...path.map((point) => dot(point, { fill: source.color })),
    ...here.map((point) => dot(point, { class: "here", r: 5.5, fill: source.color })),
  );
}
