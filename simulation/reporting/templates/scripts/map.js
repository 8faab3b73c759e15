// A generation's mode map, in units of one cell or one dot.
function describeStimulus({ chain, system, examples }, stimulus) {
  const taught = examples.filter((each) => each.stimulus === stimulus).map((each) => chain.labels[each.word]);
  const lesson = taught.length ? ` (taught as ${taught.join(", ")})` : "";
  return `${data.ids[stimulus]}: ${chain.labels[system[stimulus]]}${lesson}`;
}

function stimulusShape(stimulus, attributes, ...children) {
  const [x, y] = data.places[stimulus];
  const shape = data.isGrid ? { x: x - 0.5, y: y - 0.5, width: 1, height: 1 } : { cx: x, cy: y, r: 0.5 };
  return svg(data.isGrid ? "rect" : "circle", { ...shape, ...attributes }, ...children);
}

// Words with nearly one centroid would look like a single word, were it not for these lines.
function borders(system) {
  const key = (x, y) => `${x.toFixed(2)} ${y.toFixed(2)}`;
  const wordAt = new Map(data.places.map(([x, y], stimulus) => [key(x, y), system[stimulus]]));
  const lines = data.places.map(([x, y], stimulus) => {
    const differs = (right, down) => (wordAt.get(key(x + right, y + down)) ?? system[stimulus]) !== system[stimulus];
    return (differs(1, 0) ? `M${x + 0.5} ${y - 0.5}v1` : "") + (differs(0, 1) ? `M${x - 0.5} ${y + 0.5}h1` : "");
  });
  return svg("path", { d: lines.join(""), fill: "none", stroke: "white", "stroke-width": 0.08 });
}

function exampleDots({ examples, colors }) {
  return examples.flatMap(({ stimulus, word }) => {
    const [cx, cy] = data.places[stimulus];
    return [
      svg("circle", { cx, cy, r: 0.33, fill: "white" }),
      svg("circle", { cx, cy, r: 0.24, class: "example", fill: colors[word], stroke: "black", "stroke-width": 0.07 }),
    ];
  });
}

// The axes, and the box that holds the map with them.
function mapAxes() {
  const [width, height] = data.size;
  const [across, down] = data.axes;
  const em = Math.max(width / 38, height / 26);
  const left = em * (2 + 0.62 * Math.max(...down.ticks.map(([, text]) => text.length)));
  // A flat map leaves its upright label no room.
  const upright = down.label.length * em * 0.5 < height + 2 * em;
  const downPlace = upright
    ? { transform: `translate(${em - left} ${height / 2}) rotate(-90)` }
    : { x: -left, y: -0.5 * em, "text-anchor": "start" };
  // On a narrow map, the two ends' ticks would run together.
  const anchors = width < 8 * em && across.ticks.length === 2 ? ["end", "start"] : [];
  const axes = svg(
    "g",
    { class: "axes", "font-size": em },
    ...across.ticks.map(([x, text], i) =>
      svgText({ x, y: height + 1.2 * em, "text-anchor": anchors[i] ?? "middle" }, text),
    ),
    ...down.ticks.map(([y, text]) => svgText({ x: -0.4 * em, y: y + 0.35 * em, "text-anchor": "end" }, text)),
    svgText({ x: width / 2, y: height + 2.5 * em }, across.label),
    svgText(downPlace, down.label),
  );
  return { axes, viewBox: `${-left} ${-1.5 * em} ${left + width + em} ${height + 4.5 * em}` };
}

function drawMap(map, generation) {
  const { chain, system, colors } = generation;
  const cells = data.places.map((_, stimulus) => {
    const attributes = { class: "stimulus", "data-stimulus": stimulus, fill: colors[system[stimulus]] };
    if (system[stimulus] === chain.unnamed) attributes.class += " unnamed";
    return stimulusShape(stimulus, attributes, svg("title", {}, describeStimulus(generation, stimulus)));
  });
  const overlay = [...(data.isGrid ? [borders(system)] : []), ...exampleDots(generation), svg("g", { class: "marks" })];
  const { axes, viewBox } = mapAxes();
  map.setAttribute("viewBox", viewBox);
  map.replaceChildren(axes, ...cells, svg("g", { "pointer-events": "none" }, ...overlay));
}

// Outline some stimuli, each given as [stimulus, text]. Black on white can be seen on any colour.
function markStimuli(map, marks) {
  const shapes = marks.flatMap(([stimulus, text]) => {
    const [x, y] = data.places[stimulus];
    return [
      stimulusShape(stimulus, { fill: text ? "white" : "none", stroke: "white", "stroke-width": 0.3 }),
      stimulusShape(stimulus, { class: "mark", fill: "none", stroke: "black", "stroke-width": 0.14 }),
      svgText({ x, y: y + 0.3, "font-size": 0.85, "font-weight": "bold" }, text),
    ];
  });
  map.querySelector(".marks").replaceChildren(...shapes);
}
