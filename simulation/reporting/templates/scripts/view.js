// The view is what the reader asked for: { agent, beside, chain, generation, colours }, all as text.
// It is kept in the address, as in #browser?agent=nn&generation=5.

// The last generation of the first chain that has not collapsed.
function defaultView() {
  const chains = data.agents.flatMap((source) => source.chains.map((chain) => ({ source, chain })));
  const { source, chain } = chains.find((each) => !each.chain.collapsed.at(-1)) ?? chains[0];
  return { agent: source.name, chain: chain.name, generation: String(chain.generations.at(-1)) };
}

function readAddress() {
  const [section, query] = location.hash.slice(1).split("?");
  return { section, view: query ? Object.fromEntries(new URLSearchParams(query)) : null };
}

function writeAddress(section, view) {
  const given = Object.entries(view).filter(([, value]) => value);
  history.replaceState(null, "", `#${section}?${new URLSearchParams(given)}`);
}

// The nearest that the page holds to a view of one agent, with a note on each difference.
function locate(agent, chainName, generation) {
  const notes = [];
  const source = sources.find((each) => each.name === agent) ?? sources[0];
  if (source.name !== agent) notes.push(`This page has no agent ${agent}.`);
  const chain = source.chains.find((each) => each.name === chainName) ?? source.chains[0];
  if (chain.name !== chainName && !data.people.includes(source)) {
    notes.push(`The browser has no "${chainName}" of ${source.name}, so this is its first chain.`);
  }
  const step = Math.max(0, chain.generations.findLastIndex((each) => each <= generation));
  const shown = chain.generations[step];
  if (shown !== null && shown !== generation) {
    notes.push(`This chain has no generation ${generation} here, so generation ${shown} is shown.`);
  }
  return { source, chain, step, notes };
}
