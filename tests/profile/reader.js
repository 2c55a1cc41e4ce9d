// Uses a profile's page as a reader would, and leaves what it saw in the title.
const all = (selector) => [...document.querySelectorAll(selector)], texts = (selector) => all(selector).map((node) => node.textContent);
const click = (selector, text) => all(selector).find((node) => node.textContent === text).click();
const column = (number) => texts(`#sites td:nth-child(${number})`);
function hover(node, x, y) {
  const box = node.getBoundingClientRect();
  node.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + x * box.width, clientY: box.top + y * box.height }));
  return texts("#tip")[0];
}
const seen = { program: texts("h1")[0], findings: texts(".headline"), sizes: texts("#sizes span"), costliest: column(1)[0] };
click("th button", "Function");
seen.ascending = column(1);
click("th button", "Function");
seen.descending = column(1);
click("#findings button", "Show the call site");
seen.chosen = texts("tr.chosen td")[0];
Object.assign(all("#filter")[0], { value: " RECV " }).dispatchEvent(new Event("input"));
seen.filtered = column(1);
click("#rank-order button", "Waited for");
seen.late = hover(all("#ranks .bar, #ranks canvas")[0], 62.2 / all("#ranks")[0].clientWidth, 0.5);
seen.cell = hover(all("#matrix canvas")[0], 0.67, 0.8);
seen.colours = all("canvas").map((node) => new Set(new Uint32Array(node.getContext("2d").getImageData(0, 0, node.width, node.height).data.buffer)).size);
seen.loaded = all("img, link, iframe, [src], [href]").length + performance.getEntriesByType("resource").length;
document.title = JSON.stringify(seen);
