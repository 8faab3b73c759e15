// Making elements. Names and labels are users' text: they reach the page through `append`, and never as markup.
const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const svgText = (attributes, words) => svg("text", { "text-anchor": "middle", ...attributes }, words);
const tableRow = (tag, ...cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, ...[cell].flat())));
