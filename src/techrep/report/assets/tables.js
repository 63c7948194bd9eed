// A table that can be searched, filtered, sorted, opened row by row and saved.

const ROWS_PER_PAGE = 20;
const CARDS_PER_PAGE = 8;
const LONG_LETTERS = 14;
const compareText = new Intl.Collator("en", { numeric: true }).compare;
const listedColumns = ({ columns }) => columns.filter((column) => !column.is_folded);

function addTable(figure, table) {
  const { columns } = table;
  const order = [...columns[0].values.keys()];
  const controls = add(figure, "p", { className: "controls" });
  const placeholder = table.places ? "Search for a gene, an id or a position" : "Search";
  const query = add(controls, "input", { type: "search", placeholder, ariaLabel: `Search: ${table.title}`, oninput: refresh });
  const filters = columns.filter((column) => column.is_filter).map((column) => [column, addFilter(controls, column, refresh)]);
  const element = add(figure, "table");
  const [headings, body] = [add(add(element, "thead"), "tr"), add(element, "tbody")];
  const buttons = add(figure, "p", { className: "buttons" });
  const status = add(buttons, "output");
  const previous = addButton(buttons, "Previous", () => show(Math.max(first - pageSize, 0)));
  const next = addButton(buttons, "Next", () => show(first + pageSize));
  addButton(buttons, "Save CSV", () => saveTable(table, found));
  let [found, first, pageSize, width] = [order, 0, ROWS_PER_PAGE, figure.clientWidth];

  function refresh() {
    const isChosen = (row) => filters.every(([{ values }, { value }]) => value === "" || values[row] === Number(value));
    found = search(table, query.value, order.filter(isChosen));
    show(0);
  }

  function show(start) {
    first = start;
    closeDetail(body);
    element.classList.remove("stacked");
    for (const row of found.slice(first, first + ROWS_PER_PAGE)) addRow(body, table, row);
    const isStacked = element.classList.toggle("stacked", element.offsetWidth > buttons.offsetWidth + 1);
    pageSize = isStacked ? CARDS_PER_PAGE : ROWS_PER_PAGE;
    while (body.children.length > pageSize) body.lastChild.remove();
    const [from, to, all] = [first + 1, first + body.children.length, found.length].map(FORMATS.count);
    status.textContent = found.length ? `Rows ${from} to ${to} of ${all}` : "Nothing matches.";
    previous.hidden = next.hidden = found.length <= pageSize && !first;
    previous.disabled = first === 0;
    next.disabled = first + pageSize >= found.length;
  }

  function sort({ levels, values }, heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings.children) other.removeAttribute("aria-sort");
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = levels ? (a, b) => compareText(levels[a], levels[b]) : (a, b) => a - b || 0;
    const isMissing = levels ? (value) => !levels[value] : Number.isNaN;
    order.sort((a, b) => isMissing(values[a]) - isMissing(values[b]) || sign * compare(values[a], values[b]));
    refresh();
  }

  for (const column of listedColumns(table)) {
    const heading = add(headings, "th", { scope: "col", className: column.levels ? "" : "number" });
    addButton(heading, column.name, () => sort(column, heading));
  }
  show(0);
  addEventListener("resize", () => {
    if (width !== (width = figure.clientWidth)) show(first);
  });
}

function addFilter(parent, { name, levels, values }, onchange) {
  const counts = levels.map(() => 0);
  for (const value of values) counts[value]++;
  const select = add(parent, "select", { ariaLabel: name, onchange });
  add(select, "option", { value: "", textContent: `${name}: all` });
  for (const value of [...levels.keys()].filter((at) => levels[at]).sort((a, b) => compareText(levels[a], levels[b]))) {
    add(select, "option", { value, textContent: `${levels[value]} (${FORMATS.count(counts[value])})` });
  }
  return select;
}

function addRow(body, table, row) {
  const line = add(body, "tr", { className: "row" });
  for (const [at, column] of listedColumns(table).entries()) {
    const cell = add(line, "td", { className: at ? (column.levels ? "" : "number") : "name" });
    cell.dataset.column = column.name;
    if (!at && table.swatches) addKey(cell, "circle", shownValue(table.swatches, row));
    const text = shownValue(column, row);
    if (text) cell.append(text);
    cell.classList.toggle("long", text.length > LONG_LETTERS);
  }
  if (!table.key) return;
  Object.assign(line, { tabIndex: 0, ariaExpanded: false, onclick: () => toggleRow(line, table, row) });
  line.onkeydown = (event) => event.key === "Enter" && line.click();
}

async function toggleRow(line, table, row) {
  const [wasOpen, opened] = [line.ariaExpanded === "true", line.parentNode.querySelector(".opened")];
  if (opened) closeDetail(opened);
  opened?.remove();
  for (const other of line.parentNode.children) other.ariaExpanded = other === line && !wasOpen;
  const [framed] = framePoints(table.key, wasOpen ? -1 : row);
  if (wasOpen) return;
  const chart = detailOf(table, row);
  if (!chart && framed) return framed.scrollIntoView({ block: "nearest" });
  line.after(Object.assign(document.createElement("tr"), { className: "opened" }));
  const holder = add(add(line.nextSibling, "td", { colSpan: line.children.length }), "div", { className: "detail" });
  if (chart) await showDetail(holder, chart);
  else holder.textContent = "This one is not among those that are drawn.";
  holder.scrollIntoView({ block: "nearest" });
}
