// The tables under a map: its words, its scores and its game.
const swatch = (color) =>
  svg("svg", { class: "swatch", viewBox: "0 0 1 1" }, svg("rect", { width: 1, height: 1, fill: color }));

function drawWords(table, { chain, system, colors, examples }) {
  const rows = chain.labels.map((label, word) => {
    const members = system.filter((each) => each === word).length;
    const button = html("button", { "data-word": word }, swatch(members ? colors[word] : "none"), label);
    const taught = examples.filter((each) => each.word === word).map((each) => data.ids[each.stimulus]);
    return tableRow("td", button, members, taught.join(", "));
  });
  table.replaceChildren(tableRow("th", "Word", "Stimuli", examples.length ? "Training examples" : ""), ...rows);
}

function drawScores(table, { chain, step, players }) {
  const printed = (value, name) => (name.endsWith("(count)") ? value : value.toFixed(3));
  const scores = data.scores.map((name, i) => [name, chain.scores[step][i]]).filter(([, value]) => value !== null);
  const rows = [
    ["Learned by", players[0]],
    ["Played with", players[1]],
    ...scores.map(([name, value]) => [name, String(printed(value, name))]),
    ["Collapsed", ["no", "yes"][chain.collapsed[step]]],
    ["Nearest WCS language", chain.nearest?.[step]],
  ];
  table.replaceChildren(...rows.filter(([, value]) => value).map((row) => tableRow("td", ...row)));
}

const speakerOf = (interaction) => (interaction % 2 ? "partner" : "learner");

function drawGame(section, { source, chain, game }) {
  section.hidden = !game.length;
  const understood = game.filter(({ target, chosen }) => target === chosen).length;
  const held = game.length < source.interactions ? `the first ${game.length} of ${source.interactions}` : game.length;
  section.querySelector("p").textContent =
    `The game: ${understood} understood in ${held} interactions. Chance is 1 in ${source.candidates}.`;
  const rows = game.map(({ target, word, chosen, candidates }, number) =>
    tableRow(
      "td",
      html("button", { "data-interaction": number, "aria-label": `Show interaction ${number}` }, number),
      speakerOf(number),
      data.ids[target],
      chain.labels[word],
      candidates.map((stimulus) => data.ids[stimulus]).join(", "),
      data.ids[chosen],
      target === chosen ? "yes" : "no",
    ),
  );
  const heads = ["Turn", "Speaker", "Target", "Word", "Candidates", "Chosen", "Success"];
  section.querySelector("table").replaceChildren(tableRow("th", ...heads), ...rows);
}
