"use strict";
// Lays out and paints the chart. Only what is in view is painted, so the number of nodes hardly matters.

const byId = (id) => document.getElementById(id);
const chart = JSON.parse(byId("chart-data").textContent);
chart.end = Math.max(chart.end, chart.start + 1000);
const nodes = (chart.nodes ?? []).map((node, index) => ({ ...node, index, until: node.gone ?? chart.end }));
const scroller = byId("scroller");

const GUTTER = 128, MARGIN = 10, LANE_PADDING = 7, LEAST_LANE = 42, CURVE = 74, AXIS = 26, STRIP = 22;
const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

// All that the picture depends on.
const view = { from: chart.start, to: chart.end, lanes: [], height: 0, row: 0, selected: null, cursor: null, drag: null };

const plotWidth = () => Math.max(scroller.clientWidth - GUTTER - MARGIN, 1);
const xOf = (time) => GUTTER + ((time - view.from) / (view.to - view.from)) * plotWidth();
const timeAt = (x) => view.from + ((x - GUTTER) / plotWidth()) * (view.to - view.from);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const stamp = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const dollars = (micros) => `$${(micros / 1e6).toLocaleString("en", { maximumSignificantDigits: micros < 1e9 ? 3 : 6 })}/h`;

// Gives each type a lane, and each node the first row of it that is free. Lanes with findings come first.
function layOut(shown) {
  const byType = new Map();
  for (const node of shown) {
    if (!byType.has(node.type)) byType.set(node.type, { type: node.type, nodes: [], rows: [], blamed: false });
    const lane = byType.get(node.type);
    node.row = lane.rows.findIndex((busyUntil) => busyUntil < node.from);
    if (node.row < 0) node.row = lane.rows.length;
    lane.rows[node.row] = node.until;
    lane.nodes.push(node);
    lane.blamed ||= Boolean(node.finding);
    node.lane = lane;
  }
  view.lanes = [...byType.values()].sort((a, b) => b.blamed - a.blamed || b.nodes.length - a.nodes.length);
  const rows = view.lanes.reduce((sum, lane) => sum + lane.rows.length, 0);
  view.row = clamp(Math.floor((430 - 2 * LANE_PADDING * view.lanes.length) / rows), 4, rows > 4 ? 28 : 64);
  view.height = 0;
  for (const lane of view.lanes) {
    lane.top = view.height;
    lane.height = Math.max(LEAST_LANE, lane.rows.length * view.row + 2 * LANE_PADDING);
    view.height += lane.height;
  }
  byId("extent").style.height = `${Math.max(view.height, 148)}px`;
}

const topOf = (node) => node.lane.top + (node.lane.height - node.lane.rows.length * view.row) / 2 + node.row * view.row;

// Returns the node nearest to a point of the lanes, if one is within a few pixels.
function nodeAt(x, y) {
  const lane = view.lanes.find((each) => y >= each.top && y < each.top + each.height);
  let best = null, least = 5;
  for (const node of x >= GUTTER && lane ? lane.nodes : []) {
    const top = topOf(node);
    const distance = Math.max(xOf(node.from) - x, x - xOf(node.until), top - y, y - top - view.row + 1, 0);
    if (distance < least) [best, least] = [node, distance];
  }
  return best;
}

const valueAt = (series, time) => series.findLast(([since]) => since <= time)?.[1] ?? 0;

function ticks() {
  const steps = [1, 2, 5, 15, 30].map((n) => n * SECOND).concat([1, 2, 5, 10, 15, 30].map((n) => n * MINUTE),
    [1, 2, 3, 6, 12].map((n) => n * HOUR), [1, 2, 7, 30, 90, 365].map((n) => n * DAY));
  const step = steps.find((each) => (each / (view.to - view.from)) * plotWidth() >= 80) ?? steps.at(-1);
  const found = [];
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    found.push({ x: Math.round(xOf(time)), label: time % DAY === 0 ? stamp(time).slice(0, 10) : stamp(time).slice(11, step < MINUTE ? 19 : 16) });
  }
  return found;
}

// Clears a canvas, and returns it with the page's colours at hand.
function penFor(canvas, height) {
  const width = scroller.clientWidth, scale = window.devicePixelRatio, page = getComputedStyle(document.body);
  Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext("2d"), colours = new Map();
  context.scale(scale, scale);
  context.textBaseline = "middle";
  const colour = (name) => colours.get(name) ?? colours.set(name, page.getPropertyValue(`--${name}`)).get(name);
  return {
    context, width, height, colour,
    box(name, x, y, w, h) {
      context.fillStyle = colour(name);
      context.fillRect(x, y, w, h);
    },
    text(name, text, x, y, { weight = 400, align = "left", room = GUTTER - 14 } = {}) {
      Object.assign(context, { fillStyle: colour(name), font: `${weight} 12px ${page.fontFamily}`, textAlign: align });
      context.fillText(text, x, y, room);
    },
    inPlot(paint) {
      context.save();
      context.beginPath();
      context.rect(GUTTER - 2, 0, plotWidth() + 4, height);
      context.clip();
      paint();
      context.restore();
    },
  };
}

// Paints the gaps in the log, the pointer's time and the span that is being dragged over.
function paintOverlays(pen, top) {
  pen.inPlot(() => {
    pen.context.globalAlpha = 0.3;
    for (const [from, to] of chart.gaps ?? []) pen.box("leaving", xOf(from), top, Math.max(xOf(to) - xOf(from), 2), pen.height);
    if (view.drag) pen.box("starting", view.drag.from, top, view.drag.to - view.drag.from, pen.height);
    pen.context.globalAlpha = 0.6;
    if (view.cursor !== null) pen.box("quiet", Math.round(xOf(view.cursor)), top, 1, pen.height);
  });
}

function paintCurve(pen, top, series, name, title, word) {
  const first = Math.max(series.findLastIndex(([since]) => since <= view.from), 0);
  const points = series.slice(first).filter(([since]) => since <= view.to);
  const peak = points.reduce((most, [, value]) => Math.max(most, value), 0), floor = top + CURVE - 8;
  pen.text(name, title, 6, top + 26, { weight: 600 });
  pen.text("quiet", view.cursor === null ? `up to ${word(peak)}` : word(valueAt(series, view.cursor)), 6, top + 43);
  pen.box("line", GUTTER, floor, plotWidth(), 1);
  pen.inPlot(() => {
    const path = new Path2D();
    let y = floor;
    path.moveTo(GUTTER - 4, y);
    for (const [since, value] of points) {
      const x = Math.max(xOf(since), GUTTER - 4);
      path.lineTo(x, y);
      y = floor - (value / (peak || 1)) * (CURVE - 18);
      path.lineTo(x, y);
    }
    path.lineTo(pen.width, y);
    path.lineTo(pen.width, floor);
    Object.assign(pen.context, { strokeStyle: pen.colour(name), fillStyle: pen.colour(name), lineWidth: 1.5, lineJoin: "round" });
    pen.context.stroke(path);
    pen.context.globalAlpha = 0.16;
    pen.context.fill(path);
  });
}

function paintCurves() {
  const pen = penFor(byId("curves"), AXIS + STRIP + 2 * CURVE);
  pen.text("quiet", "Time (UTC)", 6, 12);
  for (const { x, label } of ticks()) {
    pen.box("line", x, AXIS - 4, 1, pen.height);
    pen.text("quiet", label, Math.min(x, pen.width - 4 * label.length), 12, { align: "center" });
  }
  const findings = chart.findings ?? [];
  pen.text(findings.length ? "blamed" : "quiet", findings.length ? "Findings" : "No findings", 6, AXIS + 10, { weight: 600 });
  pen.inPlot(() => findings.forEach(([from, to]) => pen.box("blamed", xOf(from), AXIS + 8, Math.max(xOf(to) - xOf(from), 3), 4)));
  paintCurve(pen, AXIS + STRIP, chart.pending, "pending", "Pending pods", (n) => n.toLocaleString("en"));
  paintCurve(pen, AXIS + STRIP + CURVE, chart.price, "price", "Cost", dollars);
  paintOverlays(pen, AXIS);
}

function paintNode(pen, node, y) {
  const height = view.row - (view.row > 8 ? 3 : 1), left = xOf(node.from), right = Math.max(xOf(node.until), left + 2);
  const leaving = node.leaving ?? node.until, ready = Math.min(node.ready ?? leaving, leaving);
  const span = (name, from, to) => pen.box(name, Math.max(from, 0), y, Math.min(to, pen.width) - Math.max(from, 0), height);
  span(node.finding ? "blamed-starting" : "starting", left, right);
  if (node.leaving && xOf(leaving) < pen.width && right > 0) span("leaving", xOf(leaving), right);
  if (node.ready && xOf(ready) < pen.width && xOf(leaving) > 0) span(node.finding ? "blamed" : "ready", xOf(ready), Math.max(xOf(leaving), xOf(ready) + 1.5));
  const start = Math.max(xOf(ready), GUTTER) + 6, name = node.node ?? node.claim;
  if (height >= 14 && Math.min(xOf(leaving), pen.width) - start > 7.5 * name.length) pen.text("card", name, start, y + height / 2, { room: pen.width });
}

function paintLanes() {
  const pen = penFor(byId("lanes"), scroller.clientHeight), scrolled = scroller.scrollTop;
  const lanes = view.lanes.filter((lane) => lane.top < scrolled + pen.height && lane.top + lane.height > scrolled);
  for (const lane of lanes) {
    const top = lane.top - scrolled, label = Math.min(Math.max(top, 0), top + lane.height - LEAST_LANE);
    if (view.lanes.indexOf(lane) % 2 === 0) pen.box("stripe", 0, top, pen.width, lane.height);
    pen.text("text", lane.type, 6, label + 14, { weight: 600 });
    pen.text("quiet", plural(lane.nodes.length, "node"), 6, label + 30);
  }
  for (const { x } of ticks()) pen.box("line", x, 0, 1, pen.height);
  if (view.lanes.length === 0) pen.text("quiet", "No nodes", 6, 20);
  pen.inPlot(() => {
    for (const node of lanes.flatMap((lane) => lane.nodes)) {
      const y = topOf(node) - scrolled;
      if (y > -view.row && y < pen.height && node.until >= view.from && node.from <= view.to) paintNode(pen, node, y);
    }
    const node = view.selected;
    if (node) {
      const left = Math.max(xOf(node.from), 0), right = Math.min(Math.max(xOf(node.until), xOf(node.from) + 2), pen.width + 4);
      Object.assign(pen.context, { strokeStyle: pen.colour("text"), lineWidth: 2 });
      pen.context.strokeRect(left - 1, topOf(node) - scrolled - 1, right - left + 2, view.row + (view.row > 8 ? -1 : 1));
    }
  });
  paintOverlays(pen, 0);
}

let painting = false;
function repaint() {
  byId("range").textContent = `${stamp(view.from)} to ${stamp(view.to).slice(view.to - view.from < DAY ? 11 : 0)}`;
  if (painting) return;
  painting = true;
  requestAnimationFrame(() => {
    painting = false;
    paintCurves();
    paintLanes();
  });
}
