// The browser's data, which simulation/reporting/browser wrote, unpacked one generation at a time.
const data = JSON.parse(byId("data").textContent);
const sources = [...data.agents, ...data.people];

function unpack(text = "", Type = Uint16Array) {
  return new Type(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

function examplesOf(chain, step) {
  const numbers = unpack(chain.examples?.[step]);
  const count = numbers.length / 2;
  return Array.from(numbers.subarray(0, count), (stimulus, i) => ({ stimulus, word: numbers[count + i] }));
}

function gameOf(source, chain, step) {
  const numbers = unpack(chain.games?.[step]);
  const interactions = [];
  for (let first = 0; first < numbers.length; first += 3 + source.candidates) {
    const [target, word, chosen, ...candidates] = numbers.subarray(first, first + 3 + source.candidates);
    interactions.push({ target, word, chosen, candidates });
  }
  return interactions;
}

// All that is shown of one generation. `step` is its place among those that the browser holds of the chain.
function generationOf(source, chain, step, wantsDistinctColors) {
  const number = chain.generations[step];
  const [stimuli, words] = [data.ids.length, chain.labels.length];
  const systems = unpack(chain.systems, words > 256 ? Uint16Array : Uint8Array);
  const bytes = unpack(chain.colors, Uint8Array).subarray(step * words * 3);
  const centroid = (word) => `rgb(${bytes.subarray(word * 3, word * 3 + 3).join(", ")})`;
  // The words of a random partition all have nearly the same grey centroid.
  const isRandom = number === 0 && source.startsAtRandom;
  const isDistinct = !data.hasCentroids || wantsDistinctColors || isRandom;
  const colorOf = (word) => (isDistinct ? data.palette[word] : centroid(word));
  return {
    source,
    chain,
    step,
    number,
    isDistinct,
    system: systems.subarray(step * stimuli, (step + 1) * stimuli),
    colors: chain.labels.map((_, word) => (word === chain.unnamed ? "white" : colorOf(word))),
    examples: examplesOf(chain, step),
    game: gameOf(source, chain, step),
    players: number && source.players?.length ? source.players[(number - 1) % source.players.length] : [],
  };
}
