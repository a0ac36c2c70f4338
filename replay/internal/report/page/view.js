// Every change of the view passes through here, to the chart, the panel and the address.

function fitted(from, to) {
  const whole = chart.end - chart.start, length = Math.round(clamp(to - from, Math.min(5 * SECOND, whole), whole));
  const start = Math.round(clamp((from + to - length) / 2, chart.start, chart.end - length));
  return { from: start, to: start + length };
}

// Gives the view with a change made. A node that is picked comes into the range at the same zoom, and lifts a filter that hides it.
function viewAfter(change) {
  const next = { ...view, ...change }, node = change.selected, length = next.to - next.from;
  if (node && !("query" in change) && !found.pods.has(node)) next.query = "";
  if (node && !("from" in change) && !overlapsRange(node)) return { ...next, ...fitted(node.from - 0.3 * length, node.from + 0.7 * length) };
  return { ...next, ...fitted(next.from, next.to) };
}

let painting = false;
function repaint() {
  if (painting) return;
  painting = true;
  requestAnimationFrame(() => {
    painting = false;
    measure();
    paintCurves();
    paintLanes();
  });
}

function showControls() {
  if (byId("filter").value !== view.query) byId("filter").value = view.query;
  byId("count").textContent = (found.nodes.length < nodes.length ? `${figure(found.nodes.length)} of ` : "") + plural(nodes.length, "node");
  byId("range").textContent = period(view.from, view.to);
  byId("unmark").hidden = !view.finding;
  byId("unmark").textContent = `Finding ${view.finding?.number} ×`;
  byId("marked").textContent = view.finding ? `in finding ${view.finding.number}` : "in a finding";
  byId("chart").classList.toggle("filtered", Boolean(view.query.trim()));
  byId("chart").classList.toggle("by-pod", found.byPod);
}

// With pickSole, a new query that leaves one node picks it.
function show(next, { pickSole = false } = {}) {
  const before = { ...view }, first = !found, changed = (...keys) => first || keys.some((key) => view[key] !== before[key]);
  Object.assign(view, next);
  if (changed("query")) found = search(view.query);
  if (!found.pods.has(view.selected)) view.selected = pickSole && found.nodes.length === 1 && view.query.trim() ? found.nodes[0] : null;
  if (changed("query", "finding")) {
    layOut();
    scroller.scrollTop = 0;
  }
  if (view.selected && changed("selected", "query", "finding")) scrollToNode(view.selected);
  if (changed("selected", "query", "finding", "moment") || (!view.selected && changed("from", "to"))) fillPanel();
  showControls();
  measure();
  repaint();
}

// Makes a change that the reader asked for. gesture names a kind of step of which Back undoes a whole run.
function go(change, gesture = null) {
  byId("notice").hidden = true;
  show(viewAfter(change), { pickSole: gesture === "typing" });
  record(gesture);
}

function followAddress() {
  endRun();
  const { asked, ignored } = viewOf(location.hash);
  if (location.hash === "") asked.selected = chart.findings[0]?.nodes[0] ?? null;
  show({ ...asked, ...fitted(asked.from, asked.to) });
  byId("notice").hidden = ignored.length === 0;
  byId("notice").textContent = `Part of the address does not fit this report, and is ignored: ${ignored.join(", ")}.`;
}
