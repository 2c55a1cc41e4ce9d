// Draws the report that the page carries. Names from the program only ever become text nodes.
"use strict";
const $ = (id) => document.getElementById(id);
const { report, extent, cautions, noFindings, matrix } = JSON.parse($("data").textContent);
const PARTS = { outside: "outside MPI", moving: "moving data", waiting: "waiting" };
/** Up to so many ranks get a labelled row each, and more a column of a chart. */
const RANK_ROWS = 24;

const total = (time) => time.outside + time.moving + time.waiting;
const jobTime = total(report.time) || 1;
const sum = (rows, value) => rows.reduce((sum, row) => sum + value(row), 0);
const most = (rows, value) => rows.reduce((most, row) => Math.max(most, value(row)), 0);
const count = (number) => number.toLocaleString("en-US");
const figure = (value) => value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function seconds(time) {
  const unit = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]].find(([unit]) => time >= 0.9995 * unit);
  return unit ? `${figure(time / unit[0])} ${unit[1]}` : "0";
}

function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10)), value = size / 1024 ** power;
  return `${Number.isInteger(value) ? value : figure(value)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** A bar of `parts`, each a class and an amount, in which `whole` takes the full width. */
function bar(parts, whole, into = element("div", "bar")) {
  for (const [name, amount] of parts) {
    into.appendChild(element("div", name)).style.width = `${(100 * amount) / (whole || 1)}%`;
  }
  return into;
}

const partsOf = (time) => Object.keys(PARTS).map((part) => [part, time[part] ?? 0]);

/** Shows what `describe` makes of the pointer's place in `target`. */
function explain(target, describe) {
  const tip = $("tip");
  target.onpointerleave = () => (tip.hidden = true);
  target.onpointermove = (event) => {
    const box = target.getBoundingClientRect();
    tip.textContent = describe(event.clientX - box.left, event.clientY - box.top) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  };
  return target;
}

/** Buttons of which one is pressed. Returns a function that draws the choice again. */
function choice(id, names, draw) {
  let chosen = names[0];
  const redraw = () => {
    for (const button of $(id).children) button.setAttribute("aria-pressed", button.textContent === chosen);
    draw(chosen);
  };
  for (const name of names) {
    $(id).appendChild(element("button", "", name)).onclick = () => {
      chosen = name;
      redraw();
    };
  }
  return redraw;
}

/** Adds a canvas as wide as `parent` allows, and as high as `heightFor` that width. */
function canvas(parent, label, heightFor) {
  const node = parent.appendChild(element("canvas", "")), width = node.clientWidth, height = heightFor(width);
  Object.assign(node, { width: width * devicePixelRatio, height: height * devicePixelRatio, role: "img", ariaLabel: label });
  const pen = node.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const text = (words, x, y, textAlign, fillStyle = colour("quiet")) => {
    Object.assign(pen, { textAlign, fillStyle }).fillText(words, x, y);
  };
  return { node, pen, text, width, height };
}

/** About `wanted` round numbers from 0 up to, but not including, `end`. */
function ticks(end, wanted) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, end / wanted)));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor * wanted >= end);
  return Array.from({ length: Math.ceil(end / step) }, (_, index) => index * step);
}

function drawHeader() {
  document.title = `${report.program}: Volley profile`;
  $("program").textContent = report.program;
  $("extent").textContent = `${extent}, from ${new Date(1000 * report.started).toLocaleString()}`;
  $("cautions").append(...cautions.map((caution) => element("p", "", caution)));
  bar(partsOf(report.time), jobTime, $("split"));
  for (const [part, time] of partsOf(report.time)) {
    $("legend").append(element("span", "", element("i", part), element("b", "", percent(time / jobTime)), ` ${PARTS[part]}`));
  }
}

function drawFindings() {
  for (const { share, headline, detail, site } of report.findings) {
    const words = element("div", "", element("p", "headline", headline), element("p", "quiet", `${detail} `));
    if (site !== null) {
      words.lastChild.appendChild(element("button", "", "Show the call site")).onclick = () => showSite(site);
    }
    $("findings").append(element("li", "", element("div", "share", percent(share)), words));
  }
  if (!report.findings.length) $("findings").append(element("li", "none", noFindings));
}

function describeRank(row) {
  const parts = partsOf(row).map(([part, time]) => `${seconds(time)} ${PARTS[part]} (${percent(time / (total(row) || 1))})`);
  const threads = row.threads > 1 ? `, ${row.threads} threads together` : "";
  return [`Rank ${row.rank} on ${row.host}${threads}`, ...parts, `Others waited ${seconds(row.caused)} for it`].join("\n");
}

function drawRanks(order) {
  const key = { Rank: (row) => row.rank, Waiting: (row) => -row.waiting, "Waited for": (row) => -row.caused }[order];
  const rows = [...report.ranks].sort((one, other) => key(one) - key(other));
  $("ranks").replaceChildren();
  if (rows.length <= RANK_ROWS) drawRankRows(rows);
  else drawRankChart(rows, order === "Rank");
}

function drawRankRows(rows) {
  const list = $("ranks").appendChild(element("div", "rows")), longest = most(rows, total);
  $("ranks-note").textContent = "On the right is how long the others waited because of each rank.";
  for (const row of rows) {
    list.append(
      element("span", "", `rank ${row.rank}`),
      explain(bar(partsOf(row), longest), () => describeRank(row)),
      element("span", row.caused >= 0.05 * jobTime ? "late" : "", seconds(row.caused)),
    );
  }
}

/** Where there are more ranks than pixels, a column shows the one that was most waited for, so that none such is hidden. */
function drawRankChart(rows, isInOrder) {
  const LEFT = 62, AXIS = 22, TOP = 16;
  const room = Math.max(1, Math.floor($("ranks").clientWidth - LEFT)), each = Math.ceil(rows.length / room);
  const columns = Array.from({ length: Math.ceil(rows.length / each) }, (_, index) =>
    rows.slice(index * each, (index + 1) * each).reduce((one, other) => (other.caused > one.caused ? other : one)));
  const wide = room / columns.length, edge = (index) => LEFT + Math.round(index * wide), gap = wide >= 6 ? 1 : 0;
  $("ranks-note").textContent =
    each > 1 ? `Of each ${each} ranks, this shows the one that was most waited for.` : "Each column is a rank.";

  const chart = (label, height, partsFor, least) => {
    const { node, pen, text } = canvas($("ranks"), label, () => TOP + height + AXIS);
    const highest = most(columns, (row) => sum(partsFor(row), ([, time]) => time)) || 1, floor = TOP + height;
    pen.fillStyle = colour("track");
    pen.fillRect(LEFT, TOP, room, height);
    const colours = Object.fromEntries(partsFor(columns[0]).map(([part]) => [part, colour(part)]));
    columns.forEach((row, index) => {
      let top = floor;
      for (const [part, time] of partsFor(row)) {
        const high = (height * time) / highest;
        pen.fillStyle = colours[part];
        pen.fillRect(edge(index), (top -= high), Math.max(least, edge(index + 1) - edge(index) - gap), high);
      }
    });
    for (const share of [0, 0.5, 1]) text(seconds(share * highest), LEFT - 8, floor - share * height, "right");
    for (const index of isInOrder ? ticks(rows.length, Math.max(2, room / 90)) : []) {
      text(rows[index].rank, edge(index / each) + wide / 2, floor + 12, "center");
    }
    explain(node, (x) => (x >= LEFT ? describeRank(columns[Math.min(columns.length - 1, Math.floor((x - LEFT) / wide))]) : null));
    return text;
  };
  chart("Time by rank", 170, partsOf, 1);
  $("ranks").append(element("p", "quiet", "How long the others waited because of each rank"));
  const text = chart("Waiting caused by each rank", 64, (row) => [["caused", row.caused]], 2);
  const worst = columns.reduce((worst, row, index) => (row.caused > columns[worst].caused ? index : worst), 0);
  if (columns[worst].caused > 0) {
    text(`rank ${columns[worst].rank}`, edge(worst), 7, worst > columns.length / 2 ? "right" : "left", colour("caused"));
  }
}

function drawMatrix(measure) {
  const { step, cells, unlisted } = matrix, size = Math.ceil(report.size / step), LEFT = 56, TOP = 38, SCALE = 34;
  const [value, format] = measure === "Bytes" ? [(cell) => cell[3], bytes] : [(cell) => cell[2], count];
  $("matrix").replaceChildren();
  $("matrix-measure").hidden = !cells.length;
  $("matrix-note").textContent = [
    cells.length ? "Point-to-point messages." : "The job sent no point-to-point messages.",
    cells.length && step > 1 ? `Each cell is ${step} by ${step} ranks.` : "",
    unlisted[0] ? `${count(unlisted[0])} more, of ${bytes(unlisted[1])}, went to receivers that are not listed.` : "",
  ].join(" ");
  if (!cells.length) return;

  const { node, pen, text, width } = canvas($("matrix"), "Traffic between ranks", (width) => width - LEFT + TOP + SCALE);
  const side = width - LEFT - 1, wide = side / size, gap = wide >= 12 ? 2 : 0, edge = (index) => Math.round(index * wide);
  const paint = (from, to) => {
    pen.fillRect(LEFT + edge(to), TOP + edge(from), Math.max(2, edge(to + 1) - edge(to) - gap), Math.max(2, edge(from + 1) - edge(from) - gap));
  };
  // The scale is logarithmic, so that light traffic shows beside heavy.
  const highest = most(cells, value), lowest = cells.reduce((lowest, cell) => Math.min(lowest, value(cell)), highest);
  const range = Math.max(Math.log1p(highest) - Math.log1p(lowest), Math.LN10);
  const shade = (amount) => 1 - (0.8 * (Math.log1p(highest) - Math.log1p(amount))) / range;
  pen.fillStyle = colour("track");
  if (gap) for (let index = 0; index < size * size; index++) paint(Math.floor(index / size), index % size);
  else pen.fillRect(LEFT, TOP, side, side);
  pen.fillStyle = colour("moving");
  for (const cell of cells) {
    pen.globalAlpha = shade(value(cell));
    paint(cell[0], cell[1]);
  }
  const scale = TOP + side + 20, middle = LEFT + side / 2;
  for (let x = 0; x < 120; x += 4) {
    pen.globalAlpha = shade(lowest) + ((1 - shade(lowest)) * x) / 120;
    pen.fillRect(middle - 60 + x, scale - 5, 4, 10);
  }
  pen.globalAlpha = 1;
  text(format(lowest), middle - 68, scale, "right");
  text(format(highest), middle + 68, scale, "left");
  for (const cell of wide >= 62 ? cells : []) {
    const ink = colour(shade(value(cell)) > 0.6 ? "card" : "ink");
    text(format(value(cell)), LEFT + (cell[1] + 0.5) * wide, TOP + (cell[0] + 0.5) * wide, "center", ink);
  }
  for (const rank of ticks(report.size, 8)) {
    const at = ((rank + 0.5) / step) * wide;
    text(rank, LEFT + at, TOP - 10, "center");
    text(rank, LEFT - 7, TOP + at, "right");
  }
  text("receiver", middle, 8, "center");
  pen.rotate(-Math.PI / 2);
  text("sender", -TOP - side / 2, 7, "center");

  const known = new Map(cells.map((cell) => [cell[0] * size + cell[1], cell]));
  const name = (index) => (step > 1 ? `ranks ${index * step}-${Math.min(report.size, (index + 1) * step) - 1}` : `rank ${index}`);
  explain(node, (x, y) => {
    const [to, from] = [x - LEFT, y - TOP].map((at) => Math.floor(at / wide));
    if (Math.min(from, to) < 0 || Math.max(from, to) >= size) return null;
    const [, , messages, volume] = known.get(from * size + to) ?? [0, 0, 0, 0];
    return `From ${name(from)} to ${name(to)}\n${count(messages)} messages, ${bytes(volume)}`;
  });
}

function drawSizes() {
  const messages = (row) => row.messages, all = sum(report.sizes, messages);
  $("sizes-note").textContent = all ? `${count(all)} point-to-point messages.` : "There are none.";
  for (const row of report.sizes) {
    const label = row.least === row.most ? bytes(row.least) : `${bytes(row.least)} to < ${bytes(row.most + 1)}`;
    const length = bar([["moving", row.messages]], most(report.sizes, messages));
    $("sizes").append(element("span", "", label), length, element("span", "", row.messages ? count(row.messages) : ""));
  }
}

const inMpi = (site) => site.moving + site.waiting;
/** Each has a heading, the value by which it sorts, and what a cell holds. */
const COLUMNS = [
  ["Function", (site) => site.function, (site) => [site.function]],
  ["Called at", (site) => site.location, (site) => [site.location, element("small", "", (site.line && site.caller) || "")]],
  ["Share of the job", inMpi, (site) => [percent(inMpi(site) / jobTime), bar(partsOf(site), inMpi(report.sites[0]))]],
  ["Calls", (site) => site.calls, (site) => [count(site.calls)]],
  ["Bytes", (site) => site.bytes, (site) => [site.bytes ? bytes(site.bytes) : ""]],
  ["Moving data", (site) => site.moving, (site) => [seconds(site.moving)]],
  ["Waiting", (site) => site.waiting, (site) => [seconds(site.waiting)]],
  ["Most for", (site) => site.waits_for ?? -1, (site) => [site.waits_for === null ? "" : `rank ${site.waits_for}`]],
];
const table = { column: 2, descends: true, chosen: null };

function drawSites() {
  const key = COLUMNS[table.column][1], wanted = $("filter").value.trim().toLowerCase();
  const compare = (one, other) => (typeof one === "string" ? one.localeCompare(other, "en", { numeric: true }) : one - other);
  const fits = (site) => [site.function, site.location, site.file, site.caller].join(" ").toLowerCase().includes(wanted);
  const sites = report.sites.filter(fits).sort((one, other) => (table.descends ? -1 : 1) * compare(key(one), key(other)));
  [...$("sites").tHead.rows[0].cells].forEach((heading, column) => {
    heading.ariaSort = column !== table.column ? null : table.descends ? "descending" : "ascending";
  });
  $("sites").tBodies[0].replaceChildren();
  for (const site of sites) {
    const cells = COLUMNS.map(([, , content]) => element("td", "", ...content(site)));
    cells[1].title = [site.caller, site.file ?? site.object].filter(Boolean).join("\n");
    $("sites").tBodies[0].append(element("tr", site === table.chosen ? "chosen" : "", ...cells));
  }
}

function showSite(index) {
  table.chosen = report.sites[index];
  $("filter").value = "";
  drawSites();
  document.querySelector("tr.chosen").scrollIntoView({ block: "center" });
}

COLUMNS.forEach(([name], column) => {
  const button = element("button", "", name);
  button.onclick = () => {
    Object.assign(table, { column, descends: column === table.column ? !table.descends : column > 1 });
    drawSites();
  };
  $("sites").tHead.rows[0].append(element("th", "", button));
});
$("filter").oninput = drawSites;
drawHeader();
drawFindings();
drawSizes();
drawSites();
const charts = [choice("rank-order", ["Rank", "Waiting", "Waited for"], drawRanks), choice("matrix-measure", ["Bytes", "Messages"], drawMatrix)];
const drawCharts = () => charts.forEach((draw) => draw());
drawCharts();
addEventListener("resize", drawCharts);
matchMedia("(prefers-color-scheme: dark)").onchange = drawCharts;
