// The table of rows. Only one page of them is ever in the document, and all text is set as text.
"use strict";

const FIELDS = ["status", "kernel", "case", "device", "op", "dtype", "layout", "severity", "error", "time", "details"];
const NAMED_FIELDS = ["status", "kernel", "device", "op", "dtype", "layout", "severity"];
const UNVERIFIED = ["inconclusive", "unsupported", "skipped"];
const PAGE_ROWS = 100;

const byId = (id) => document.getElementById(id);
const tone = (row) => (row.status === "pass" ? "good" : UNVERIFIED.includes(row.status) ? "open" : "bad");

const rows = JSON.parse(byId("records").textContent).map((values) => {
  const row = Object.fromEntries(FIELDS.map((field, place) => [field, values[place]]));
  row.text = [...NAMED_FIELDS, "case", "details"].map((field) => row[field]).join(" ").toLowerCase();
  row.rank = ["bad", "open", "good"].indexOf(tone(row));
  return row;
});
rows.sort((a, b) => a.rank - b.rank);
let shown = rows;
let first = 0;

function duration(microseconds) {
  if (microseconds === null) return "";
  if (microseconds < 1e3) return `${microseconds.toFixed(1)} us`;
  return microseconds < 1e6 ? `${(microseconds / 1e3).toFixed(2)} ms` : `${(microseconds / 1e6).toFixed(2)} s`;
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function line(row) {
  const name = row.details
    ? element("details", "", element("summary", "", row.case), element("pre", "", row.details))
    : row.case;
  return element(
    "tr",
    "",
    element("td", `word ${tone(row)}`, row.status === "fail" && row.severity ? `fail: ${row.severity}` : row.status),
    ...[row.kernel, name, row.device].map((content) => element("td", "", content)),
    element("td", "figure", row.error === null ? "" : String(Number(row.error.toPrecision(2)))),
    element("td", "figure", duration(row.time)),
  );
}

function showPage(start) {
  first = start;
  const page = shown.slice(first, first + PAGE_ROWS);
  byId("table").tBodies[0].replaceChildren(...page.map(line));
  const total = shown.length.toLocaleString("en");
  byId("count").textContent = page.length ? `${first + 1} to ${first + page.length} of ${total}` : "no rows";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_ROWS >= shown.length;
}

function testOf(word) {
  const [field, name, ...rest] = word.split(":");
  if (NAMED_FIELDS.includes(field) && name && !rest.length) return (row) => row[field].toLowerCase() === name;
  return (row) => row.text.includes(word);
}

function filter() {
  const tests = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean).map(testOf);
  const status = byId("status").value;
  if (status) tests.push((row) => (status === "not pass" ? row.status !== "pass" : row.status === status));
  shown = rows.filter((row) => tests.every((test) => test(row)));
  showPage(0);
}

function sortBy(button) {
  const field = button.dataset.field === "status" ? "rank" : button.dataset.field;
  const [heading, order] = [button.parentElement, button.parentElement.ariaSort];
  // Figures start with the largest, and rows without one stay last.
  const sign = order === "ascending" || (!order && heading.className === "figure") ? -1 : 1;
  for (const other of heading.parentElement.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  rows.sort(({ [field]: a }, { [field]: b }) => (a === null) - (b === null) || sign * ((a > b) - (a < b)));
  filter();
}

byId("filter").addEventListener("input", filter);
byId("status").addEventListener("change", filter);
byId("previous").addEventListener("click", () => showPage(first - PAGE_ROWS));
byId("next").addEventListener("click", () => showPage(first + PAGE_ROWS));
for (const button of document.querySelectorAll("[data-field]")) button.addEventListener("click", () => sortBy(button));
for (const link of document.querySelectorAll("[data-filter]")) {
  link.addEventListener("click", () => {
    byId("filter").value = link.dataset.filter;
    byId("status").value = "";
    filter();
  });
}
filter();
