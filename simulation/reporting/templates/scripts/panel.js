// One agent's side of the browser, and what the reader has picked out on its map.
class Panel {
  constructor(element) {
    this.element = element;
    this.stimulus = 0;
    element.append(byId("panel").content.cloneNode(true));
    addScrollHint(this.part("turn-list"));
    element.addEventListener("click", ({ target }) => this.pick(target.closest("button, .stimulus")?.dataset ?? {}));
    this.part("map").addEventListener("keydown", (event) => this.walk(event));
  }

  part(name) {
    return this.element.querySelector(`.${name}`);
  }

  // `notes` say how this generation differs from the one that was asked for.
  show(generation, notes) {
    const { source, chain, step, number, isDistinct } = generation;
    this.generation = generation;
    this.part("title").textContent = `${source.name}: ${chain.name}${number === null ? "" : `, generation ${number}`}`;
    this.part("note").textContent = [...notes, chain.partial?.[step]].filter(Boolean).join(" ");
    this.part("picked").textContent = isDistinct
      ? "Colours only tell the words apart."
      : "Each stimulus has the centroid colour of its word.";
    const sample = chain.isSampled ? `The browser holds ${chain.generations.length} of this chain's generations.` : "";
    this.part("ending").textContent = [source.note, sample, chain.ending].filter(Boolean).join(" ");
    drawMap(this.part("map"), generation);
    drawWords(this.part("words"), generation);
    drawGame(this.part("game"), generation);
    drawPlane(this.part("plane"), generation);
    drawScores(this.part("scores"), generation);
  }

  pick({ stimulus, word, interaction }) {
    if (stimulus) this.pickStimulus(Number(stimulus));
    if (word) this.pickWord(Number(word));
    if (interaction) this.pickInteraction(Number(interaction));
  }

  mark(marks, text) {
    markStimuli(this.part("map"), marks);
    this.part("picked").textContent = text;
    this.part("picked").scrollIntoView({ block: "nearest" });
  }

  pickStimulus(stimulus) {
    this.stimulus = stimulus;
    this.mark([[stimulus, ""]], describeStimulus(this.generation, stimulus));
  }

  pickWord(word) {
    const { chain, system } = this.generation;
    const members = [...system.keys()].filter((stimulus) => system[stimulus] === word);
    this.mark(members.map((stimulus) => [stimulus, ""]), `${chain.labels[word]}: ${members.length} stimuli, outlined.`);
  }

  pickInteraction(number) {
    const { target, word, chosen, candidates } = this.generation.game[number];
    const letter = (stimulus) => (stimulus === target ? "T" : stimulus === chosen ? "×" : "?");
    const outcome = chosen === target ? "chose it" : `chose ${data.ids[chosen]} (×)`;
    this.mark(
      candidates.map((stimulus) => [stimulus, letter(stimulus)]),
      `Turn ${number}: the ${speakerOf(number)} said ${this.generation.chain.labels[word]} for ` +
        `${data.ids[target]} (T), and the listener ${outcome}. A question mark is another candidate.`,
    );
  }

  // An arrow key moves to the nearest stimulus in its direction.
  walk(event) {
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!direction) return;
    event.preventDefault();
    const [fromX, fromY] = data.places[this.stimulus];
    const distances = data.places.map(([x, y]) => {
      const ahead = (x - fromX) * direction[0] + (y - fromY) * direction[1];
      const aside = Math.abs((x - fromX) * direction[1] - (y - fromY) * direction[0]);
      return ahead > 0 ? ahead + 3 * aside : Infinity;
    });
    const least = distances.reduce((a, b) => Math.min(a, b));
    this.pickStimulus(least === Infinity ? this.stimulus : distances.indexOf(least));
  }
}
