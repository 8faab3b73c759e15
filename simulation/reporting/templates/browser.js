"use strict";
// Names and labels are users' text: they reach the page through `append`, as text nodes, and never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PLANE = { left: 42, right: 332, top: 8, bottom: 232 };

function html(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function unpack(text, Type = Uint8Array) {
  return new Type(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

const currentAgent = () => data.agents[byId("agent").selectedIndex];
const currentChain = () => currentAgent().chains[byId("chain").selectedIndex];
const tableRow = (tag, ...cells) => html("tr", ...cells.map((cell) => html(tag, ...[cell].flat())));

// One generation: each stimulus's word, each word's colour, and the word that each example was taught with.
function generationOf(chain, step) {
  const stimuli = data.ids.length;
  const words = chain.labels.length;
  const bytes = unpack(chain.colors).subarray(step * words * 3);
  const examples = unpack(chain.examples[step], Uint16Array);
  const count = examples.length / 2;
  return {
    system: unpack(chain.systems, words > 256 ? Uint16Array : Uint8Array).subarray(step * stimuli, (step + 1) * stimuli),
    colors: chain.labels.map((_, word) => `rgb(${bytes.subarray(word * 3, word * 3 + 3).join(", ")})`),
    taught: new Map(Array.from(examples.subarray(0, count), (stimulus, i) => [stimulus, examples[count + i]])),
  };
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

function drawMap(chain, { system, colors, taught }) {
  const cells = data.places.map(([x, y], stimulus) => {
    const lesson = taught.has(stimulus) ? ` (taught as ${chain.labels[taught.get(stimulus)]})` : "";
    const title = svg("title", {}, `${data.ids[stimulus]}: ${chain.labels[system[stimulus]]}${lesson}`);
    const shape = data.isGrid ? { x: x - 0.5, y: y - 0.5, width: 1, height: 1 } : { cx: x, cy: y, r: 0.5 };
    return svg(data.isGrid ? "rect" : "circle", { ...shape, class: "stimulus", fill: colors[system[stimulus]] }, title);
  });
  const dots = Array.from(taught, ([stimulus, word]) => {
    const [cx, cy] = data.places[stimulus];
    const ring = { cx, cy, "pointer-events": "none" };
    return [
      svg("circle", { ...ring, r: 0.33, fill: "white" }),
      svg("circle", { ...ring, r: 0.24, class: "example", fill: colors[word], stroke: "black", "stroke-width": 0.07 }),
    ];
  });
  byId("map").setAttribute("viewBox", `0 0 ${data.size.join(" ")}`);
  byId("map").replaceChildren(...cells, ...(data.isGrid ? [borders(system)] : []), ...dots.flat());
}

function drawWords(chain, { system, colors, taught }) {
  const rows = chain.labels.map((label, word) => {
    const swatch = html("span");
    swatch.className = "swatch";
    const members = system.filter((each) => each === word).length;
    swatch.style.background = members ? colors[word] : "none";
    const examples = Array.from(taught).filter(([, each]) => each === word);
    return tableRow("td", [swatch, label], members, examples.map(([stimulus]) => data.ids[stimulus]).join(", "));
  });
  byId("words").replaceChildren(tableRow("th", "Word", "Stimuli", "Training examples"), ...rows);
}

function drawPlane(chain, step) {
  const { left, right, top, bottom } = PLANE;
  const x = (bits) => left + (bits / data.extent[0]) * (right - left);
  const y = (bits) => bottom - (bits / data.extent[1]) * (bottom - top);
  const line = (points, stroke) =>
    svg("polyline", { points: points.map((p) => `${x(p[0])},${y(p[1])}`).join(" "), fill: "none", stroke });
  const dot = (point, r, fill, title) => svg("circle", { cx: x(point[0]), cy: y(point[1]), r, fill }, svg("title", {}, title));
  const text = (place, words, anchor = "middle") => svg("text", { ...place, "text-anchor": anchor }, words);
  const ticks = (most) => {
    const gap = most > 2.5 ? 1 : most > 1 ? 0.5 : 0.25;
    return Array.from({ length: Math.floor(most / gap) + 1 }, (_, i) => i * gap);
  };
  const color = currentAgent().color;
  const here = dot(chain.scores[step], 5.5, color, "This generation");
  here.id = "here";
  byId("place").replaceChildren(
    svg("rect", { x: left, y: top, width: x(data.collapsedBits) - left, height: bottom - top, fill: "#fbe9d9" }),
    line([[0, data.extent[1]], [0, 0], [data.extent[0], 0]], "#333"),
    ...ticks(data.extent[0]).map((tick) => text({ x: x(tick), y: bottom + 13 }, tick)),
    ...ticks(data.extent[1]).map((tick) => text({ x: left - 4, y: y(tick) + 3 }, tick, "end")),
    text({ x: (left + right) / 2, y: bottom + 30 }, data.scores[0]),
    text({ transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }, data.scores[1]),
    ...data.humans.flatMap(({ label, points }) => points.map((point) => dot(point, 2, "#aaa", label))),
    line(data.bound, "black"),
    text({ x: right, y: bottom - 6 }, `Black: IB bound${data.humans.length ? ". Grey: people" : ""}`, "end"),
    line(chain.scores, color),
    ...chain.scores.map((point, i) => dot(point, 2, color, `Generation ${chain.generations[i]}`)),
    here,
  );
}

function drawScores(chain, step) {
  const printed = (value, name) => (name.endsWith("(count)") ? value : value.toFixed(3));
  const rows = data.scores.map((name, i) => [name, chain.scores[step][i]]).filter(([, value]) => value !== null);
  byId("scores").replaceChildren(
    ...rows.map(([name, value]) => tableRow("td", name, printed(value, name))),
    tableRow("td", "Collapsed", chain.collapsed[step] ? "yes" : "no"),
    ...(chain.nearest[step] ? [tableRow("td", "Nearest WCS language", chain.nearest[step])] : []),
  );
  const sample = chain.isSampled ? `The browser holds ${chain.generations.length} of this chain's generations. ` : "";
  byId("ending").replaceChildren(sample + chain.ending);
}

function showGeneration() {
  const chain = currentChain();
  const step = byId("step").valueAsNumber;
  const generation = generationOf(chain, step);
  byId("generation").replaceChildren(`Generation ${chain.generations[step]}`);
  byId("previous").disabled = step === 0;
  byId("next").disabled = step === chain.generations.length - 1;
  drawMap(chain, generation);
  drawWords(chain, generation);
  drawPlane(chain, step);
  drawScores(chain, step);
}

function showChain() {
  byId("step").max = currentChain().generations.length - 1;
  byId("step").value = byId("step").max;
  showGeneration();
}

// Agents share their starts, so the same chain stays chosen for comparison.
function showAgent() {
  const chosen = byId("chain").value;
  const names = currentAgent().chains.map((chain) => chain.name);
  byId("chain").replaceChildren(...names.map((name) => html("option", name)));
  byId("chain").selectedIndex = Math.max(0, names.indexOf(chosen));
  showChain();
}

function move(steps) {
  byId("step").stepUp(steps);
  showGeneration();
}

byId("agent").append(...data.agents.map((agent) => html("option", agent.name)));
byId("agent").addEventListener("change", showAgent);
byId("chain").addEventListener("change", showChain);
byId("step").addEventListener("input", showGeneration);
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
showAgent();
