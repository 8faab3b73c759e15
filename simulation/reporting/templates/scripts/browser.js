// The browser's controls. They only change the view, and are set again from it, so the two always agree.
const panels = [new Panel(byId("first")), new Panel(byId("second"))];
let view = null; // until the reader or the address chooses one
let generations = []; // those that the slider steps through

const currentView = () => ({ ...defaultView(), ...view });
const options = (entries) => entries.map(({ name }) => html("option", { value: name }, name));

function showView() {
  const wanted = currentView();
  const generation = Number(wanted.generation) || 0;
  const places = [locate(wanted.agent, wanted.chain, generation)];
  if (wanted.beside) places.push(locate(wanted.beside, wanted.besideChain || places[0].chain.name, generation));
  byId("panels").classList.toggle("paired", places.length > 1);
  byId("second").hidden = byId("beside-chain-label").hidden = places.length === 1;
  places.forEach(({ source, chain, step, notes }, side) =>
    panels[side].show(generationOf(source, chain, step, wanted.colours === "distinct"), notes),
  );
  showMenus(wanted, ...places);
  showSlider(places, generation);
}

function showMenus(wanted, first, second) {
  byId("agent").value = first.source.name;
  byId("chain").replaceChildren(...options(first.source.chains));
  byId("chain").value = first.chain.name;
  byId("beside").value = second?.source.name ?? "";
  byId("beside-chain").replaceChildren(html("option", { value: "" }, "the same"), ...options(second?.source.chains ?? []));
  const followsFirst = !second || (!wanted.besideChain && second.chain.name === first.chain.name);
  byId("beside-chain").value = followsFirst ? "" : second.chain.name;
  byId("colours").checked = wanted.colours === "distinct";
}

function showSlider(places, generation) {
  const numbers = places.flatMap(({ chain }) => chain.generations).filter((each) => each !== null);
  generations = [...new Set(numbers)].sort((a, b) => a - b);
  const step = Math.max(0, generations.findLastIndex((each) => each <= generation));
  byId("stepper").hidden = generations.length < 2;
  byId("step").max = generations.length - 1;
  byId("step").value = step;
  byId("generation").textContent = `Generation ${generations[step]}`;
  // A button that is really disabled would drop the keyboard's focus.
  byId("previous").setAttribute("aria-disabled", step === 0);
  byId("next").setAttribute("aria-disabled", step === generations.length - 1);
}

function change(changes) {
  view = { ...currentView(), ...changes };
  showView();
  writeAddress("browser", view);
}

function goTo(step) {
  if (step in generations) change({ generation: String(generations[step]) });
}

// A link to another section carries no view, so the view is written back after it.
function followAddress() {
  const address = readAddress();
  view = address.view ?? view;
  showView();
  if (address.view) byId(address.section)?.scrollIntoView();
  else if (view) writeAddress(address.section, view);
}

for (const menu of [byId("agent"), byId("beside")]) menu.append(...options(sources));
byId("agent").addEventListener("change", ({ target }) => change({ agent: target.value }));
byId("chain").addEventListener("change", ({ target }) => change({ chain: target.value }));
byId("beside").addEventListener("change", ({ target }) => change({ beside: target.value, besideChain: "" }));
byId("beside-chain").addEventListener("change", ({ target }) => change({ besideChain: target.value }));
byId("colours").addEventListener("change", ({ target }) => change({ colours: target.checked ? "distinct" : "" }));
byId("step").addEventListener("input", ({ target }) => goTo(target.valueAsNumber));
byId("previous").addEventListener("click", () => goTo(byId("step").valueAsNumber - 1));
byId("next").addEventListener("click", () => goTo(byId("step").valueAsNumber + 1));
addEventListener("hashchange", followAddress);
addEventListener("pageshow", followAddress);
showView();
