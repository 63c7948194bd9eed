"use strict";

const content = JSON.parse(document.getElementById("content").textContent);
const ROWS_PER_PAGE = 20;
const NARROW_PIXELS = 440;
const FORMATS = {
  text: (value) => value,
  count: (value) => value.toLocaleString("en"),
  fixed: (value) => value.toFixed(2),
  p: (value) => (value < 0.001 ? value.toExponential(1) : value.toPrecision(2)),
};

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function drawPlot(element, { data, layout } = content[element.dataset.content]) {
  for (const trace of data.filter((trace) => trace.type === "heatmap")) {
    trace.text = trace.meta.rows.map((row) => trace.meta.columns.map((column) => `${row}<br>${column}`));
  }
  if (element.clientWidth < NARROW_PIXELS) layout.annotations = layout.annotations.filter(({ name }) => name !== "tight");
  // On a touch screen, a drag has to scroll the page.
  const hasMouse = !matchMedia("(pointer: coarse)").matches;
  const options = { responsive: true, displayModeBar: false };
  return Plotly.newPlot(element, data, { ...layout, dragmode: hasMouse && "zoom" }, options);
}

function showDetail(element, { title, caption, legend, panels }) {
  element.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  element.replaceChildren();
  add(element, "h3", { textContent: title });
  add(element, "p", { textContent: caption });
  const keys = add(element, "ul", { className: "legend" });
  for (const [name, colour] of legend) {
    const item = add(keys, "li");
    add(item, "i", { className: "key" }).style.setProperty("--colour", colour);
    item.append(name);
  }
  for (const panel of panels) drawPlot(add(element, "div", { className: "plot", style: `height: ${panel.height}px` }), panel);
}

function fillTable(element) {
  const { columns, swatches, details } = content[element.dataset.content];
  const search = element.querySelector("input");
  const [previous, next] = element.querySelectorAll(".pages button");
  const texts = columns.filter((column) => column.format === "text");
  const order = columns[0].values.map((_, row) => row);
  const searched = order.map((row) => texts.map((column) => column.values[row]).join("\n").toLowerCase());
  const classOf = (column) => (column.format === "text" ? "" : "number");
  let chosen = 0;

  function choose(row, line) {
    chosen = row;
    for (const other of line.parentNode.children) other.ariaSelected = other === line;
    const detail = element.querySelector(".detail");
    showDetail(detail, details[row]);
    detail.scrollIntoView({ block: "nearest" });
  }

  function show(first) {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = order.filter((row) => words.every((word) => searched[row].includes(word)));
    const last = Math.min(first + ROWS_PER_PAGE, found.length);
    const body = element.querySelector("tbody");
    body.replaceChildren();
    for (const row of found.slice(first, last)) {
      const line = add(body, "tr");
      for (const column of columns) {
        const value = column.values[row];
        add(line, "td", { textContent: value === null ? "" : FORMATS[column.format](value), className: classOf(column) });
      }
      if (row < details.length) {
        Object.assign(line, { tabIndex: 0, ariaSelected: row === chosen, onclick: () => choose(row, line) });
        line.onkeydown = (event) => event.key === "Enter" && choose(row, line);
      }
      if (swatches.length) {
        const key = add(line.firstChild, "i", { className: "key circle" });
        key.style.setProperty("--colour", swatches[row]);
        line.firstChild.prepend(key);
      }
    }
    const [from, to, all] = [first + 1, last, found.length].map(FORMATS.count);
    element.querySelector("output").textContent = found.length ? `Rows ${from} to ${to} of ${all}` : "Nothing matches.";
    previous.hidden = next.hidden = found.length <= ROWS_PER_PAGE;
    Object.assign(previous, { disabled: first === 0, onclick: () => show(first - ROWS_PER_PAGE) });
    Object.assign(next, { disabled: last === found.length, onclick: () => show(last) });
  }

  function sort({ format, values }, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = format === "text" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    // Missing values go last in both directions.
    order.sort((a, b) => (values[a] === null) - (values[b] === null) || sign * compare(values[a], values[b]));
    show(0);
  }

  for (const column of columns) {
    const heading = add(element.querySelector("thead tr"), "th", { scope: "col", className: classOf(column) });
    add(heading, "button", { type: "button", textContent: column.name, onclick: () => sort(column, heading) });
  }
  search.oninput = () => show(0);
  show(0);
  if (details.length) showDetail(element.querySelector(".detail"), details[0]);
}

async function drawAll() {
  for (const element of document.querySelectorAll(".plot[data-content]")) {
    // The page stays usable while the later figures are drawn.
    await new Promise((resume) => setTimeout(resume));
    await drawPlot(element);
  }
  document.body.dataset.drawn = "";
}

document.querySelectorAll(".table").forEach(fillTable);
drawAll();
