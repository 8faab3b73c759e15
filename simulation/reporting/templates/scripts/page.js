// The page around the browser: enlarging a figure, saying what scrolls, and printing.
function enlarge(image) {
  const width = Math.max(2.5 * image.naturalWidth, image.width);
  byId("enlarged-image").replaceChildren(html("img", { src: image.src, alt: image.alt, width }));
  byId("enlarged").showModal();
}

for (const figure of document.querySelectorAll("figure")) {
  const image = figure.querySelector("img");
  const button = html("button", { class: "enlarge" }, "Enlarge");
  for (const element of [image, button]) element.addEventListener("click", () => enlarge(image));
  // The image is the SVG file, so its link need not be in the page a second time.
  const link = html("a", { href: image.src, download: `${figure.id}.svg` }, "Save as SVG");
  figure.querySelector(".actions").append(link, button);
}

// Phones hide scroll bars, so a line above each box that is too wide says that there is more.
function addScrollHint(box) {
  const hint = html("p", { class: "scroll-hint", hidden: "" }, "Scroll sideways for more →");
  const observer = new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1));
  box.before(hint);
  box.tabIndex = 0;
  observer.observe(box);
  observer.observe(box.firstElementChild);
}
document.querySelectorAll(".wide").forEach(addScrollHint);

addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open])")];
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
