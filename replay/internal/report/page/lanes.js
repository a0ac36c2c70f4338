// Lays out and paints the nodes. Only what is in view is painted, so their number hardly matters.

const LANE_PADDING = 7, LEAST_LANE = 40;
// More rows than MANY_ROWS are squeezed into sight, unless the reader has spread them out.
const MANY_ROWS = 200;
const layout = { lanes: [], height: 0, row: 0, spread: false };

const isMarked = (node) => (view.finding ? node.findings.includes(view.finding) : node.findings.length > 0);

// Gives each node the first row that is free, and returns the number of rows.
function fillRows(some, firstRow) {
  const busyUntil = [];
  for (const node of some) {
    const free = busyUntil.findIndex((time) => time < node.from), row = free < 0 ? busyUntil.length : free;
    busyUntil[row] = node.until;
    node.row = firstRow + row;
  }
  return busyUntil.length;
}

// Gives each type a lane. Marked nodes come first: their lanes among the lanes, and their rows within a lane.
function layOut() {
  const byType = new Map();
  for (const node of found.nodes) listAt(byType, node.type).push(node);
  layout.lanes = [...byType].map(([type, ofType]) => {
    const marked = ofType.filter(isMarked), markedRows = fillRows(marked, 0);
    const lane = { type, nodes: ofType, marked: marked.length, rows: markedRows + fillRows(ofType.filter((node) => !isMarked(node)), markedRows) };
    for (const node of ofType) node.lane = lane;
    return lane;
  }).sort((a, b) => b.marked - a.marked || b.nodes.length - a.nodes.length);
  const rows = layout.lanes.reduce((sum, lane) => sum + lane.rows, 0);
  const fitting = Math.max(400 - 2 * LANE_PADDING * layout.lanes.length, 200) / rows;
  layout.row = rows > MANY_ROWS && !layout.spread ? fitting : clamp(Math.floor(fitting), rows > MANY_ROWS / 2 ? 4 : 8, rows > 4 ? 28 : 56);
  Object.assign(byId("spread"), { hidden: rows <= MANY_ROWS, textContent: layout.spread ? "Fit rows" : "Spread rows" });
  layout.height = 0;
  for (const lane of layout.lanes) {
    lane.top = layout.height;
    lane.height = Math.max(LEAST_LANE, Math.ceil(lane.rows * layout.row) + 2 * LANE_PADDING);
    layout.height += lane.height;
  }
  byId("extent").style.height = `${Math.max(layout.height, 148)}px`;
}

const topOf = (node) => node.lane.top + Math.floor((node.lane.height - node.lane.rows * layout.row) / 2 + node.row * layout.row);
const barHeight = () => (layout.row < 4 ? Math.ceil(layout.row) : layout.row - (layout.row > 8 ? 3 : 1));

// Returns the node nearest to a point of the lanes, if one is within a few pixels.
function nodeAt(x, y) {
  const lane = layout.lanes.find((each) => y >= each.top && y < each.top + each.height);
  let best = null, least = 5;
  for (const node of x >= plot.left && lane ? lane.nodes : []) {
    const top = topOf(node);
    const distance = Math.max(xOf(node.from) - x, x - xOf(node.until), top - y, y - top - barHeight(), 0);
    if (distance < least) [best, least] = [node, distance];
  }
  return best;
}

// Joins the times of pods, which are in the order of their starts.
function spansOf(some) {
  const spans = [];
  for (const { from, until } of some) {
    if (from <= spans.at(-1)?.until) spans.at(-1).until = Math.max(spans.at(-1).until, until);
    else spans.push({ from, until });
  }
  return spans;
}

function paintNode(pen, node, y) {
  const height = barHeight(), leaving = node.leaving ?? node.until, ready = Math.min(node.ready ?? leaving, leaving);
  const [starting, serving] = isMarked(node) ? ["blamed-starting", "blamed"] : ["starting", "ready"];
  const span = (colour, from, to, least) => {
    const left = Math.max(xOf(from), 0), right = Math.min(Math.max(xOf(to), xOf(from) + least), pen.width);
    if (right > left) pen.box(colour, left, y, right - left, height);
  };
  pen.faintly(found.byPod ? 0.25 : 1, () => {
    span(starting, node.from, ready, 2);
    if (node.leaving) span("leaving", leaving, node.until, 0);
    if (node.ready) span(serving, ready, leaving, 1.5);
  });
  const solid = found.byPod ? spansOf(found.pods.get(node)) : [{ from: ready, until: leaving }];
  if (found.byPod) for (const { from, until } of solid) span(serving, from, until, 1.5);
  const startOf = ({ from }) => Math.max(xOf(from), plot.left) + 6;
  const roomy = height >= 14 && solid.find((each) => Math.min(xOf(each.until), pen.width) - startOf(each) > 7.5 * node.name.length);
  if (roomy) pen.text("card", node.name, startOf(roomy), y + height / 2);
  if (!view.query.trim()) return;
  for (const pod of found.pods.get(node)) {
    if (!pod.ending.displaced || !inRange(pod.until)) continue;
    pen.box("card", Math.round(xOf(pod.until)) - 2, y, 5, height);
    pen.box(pod.ending.evicted ? "evicted" : "displaced", Math.round(xOf(pod.until)) - 1, y - 1, 3, height + 2);
  }
}

function paintLanes() {
  const pen = penFor(byId("lanes"), scroller.clientHeight), scrolled = scroller.scrollTop, room = plot.left - 12;
  const lanes = layout.lanes.filter((lane) => lane.top < scrolled + pen.height && lane.top + lane.height > scrolled);
  for (const lane of lanes) {
    const top = lane.top - scrolled, label = Math.min(Math.max(top, 0), top + lane.height - LEAST_LANE);
    if (layout.lanes.indexOf(lane) % 2 === 0) pen.box("stripe", 0, top, pen.width, lane.height);
    pen.text("text", lane.type, 6, label + 13, { weight: 600, room });
    pen.text("quiet", plural(lane.nodes.length, "node"), 6, label + 28, { room });
  }
  for (const { x } of ticks()) pen.box("line", x, 0, 1, pen.height);
  if (layout.lanes.length === 0) pen.text("quiet", "No nodes", 6, 20);
  pen.inPlot(() => {
    // Squeezed rows overlap, so the marked ones are painted last.
    for (const node of lanes.flatMap((lane) => lane.nodes).sort((a, b) => isMarked(a) - isMarked(b))) {
      const y = topOf(node) - scrolled;
      if (y > -layout.row && y < pen.height && overlapsRange(node)) paintNode(pen, node, y);
    }
    const node = view.selected;
    if (node && overlapsRange(node)) {
      const left = Math.max(xOf(node.from), 0), right = Math.min(Math.max(xOf(node.until), xOf(node.from) + 2), pen.width + 4);
      Object.assign(pen.context, { strokeStyle: pen.colour("text"), lineWidth: 2 });
      pen.context.strokeRect(left - 1, topOf(node) - scrolled - 1, right - left + 2, barHeight() + 2);
    }
  });
  paintOverlays(pen, 0);
}

function scrollToNode(node) {
  const top = topOf(node);
  if (top < scroller.scrollTop || top + layout.row > scroller.scrollTop + scroller.clientHeight) scroller.scrollTop = top - scroller.clientHeight / 2;
}

// Gives the node that an arrow key leads to. It prefers those in the range, so that the range seldom has to move.
function neighbour(byNodes, byLanes) {
  const node = view.selected, nearest = (some, distance) => some.reduce((a, b) => (a && distance(a) <= distance(b) ? a : b), null);
  if (!node || !overlapsRange(node)) return nearest(found.nodes.filter(overlapsRange), (each) => Math.abs(topOf(each) - scroller.scrollTop));
  const onward = (list, item, by) => (by > 0 ? list.slice(list.indexOf(item) + 1) : list.slice(0, list.indexOf(item)).reverse());
  if (byNodes) {
    const others = onward(node.lane.nodes, node, byNodes);
    return others.find(overlapsRange) ?? others[0];
  }
  const lane = onward(layout.lanes, node.lane, byLanes).find((each) => each.nodes.some(overlapsRange));
  return lane && nearest(lane.nodes.filter(overlapsRange), (each) => Math.abs(each.from - node.from));
}
