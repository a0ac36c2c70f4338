// Answers the pointer and the keyboard. Text from the log reaches the page through textContent alone.

async function unpackStories() {
  const bytes = Uint8Array.from(atob(JSON.parse(byId("stories-data").textContent)), (c) => c.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
let stories;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function lineOf({ time, seq, text }) {
  const when = [time && stamp(Date.parse(time)), seq && `#${seq}`].filter(Boolean).join(" · ");
  return element("li", "", element("span", "when", when), text);
}

async function tell(node) {
  const story = (await (stories ??= unpackStories()))[node.index];
  if (view.selected !== node) return;
  const panel = byId("story");
  panel.replaceChildren(element("h3", "", node.node ?? node.claim), element("p", "", story?.summary ?? node.offering));
  for (const section of story?.sections ?? []) {
    panel.append(element("h4", "", section.question), element("ol", "lines", ...(section.lines ?? []).map(lineOf)));
  }
  panel.scrollTop = 0;
}

function show(from, to) {
  const length = clamp(to - from, Math.min(5 * SECOND, chart.end - chart.start), chart.end - chart.start);
  view.from = clamp((from + to - length) / 2, chart.start, chart.end - length);
  view.to = view.from + length;
  repaint();
}

function zoom(factor, around) {
  const node = view.selected;
  around ??= node ? clamp(node.from, view.from, view.to) : (view.from + view.to) / 2;
  show(around - (around - view.from) * factor, around + (view.to - around) * factor);
}

const pan = (share) => show(view.from + share * (view.to - view.from), view.to + share * (view.to - view.from));

// Picks a node and brings it into view.
function select(node) {
  if (!node) return;
  view.selected = node;
  if (node.until < view.from || node.from > view.to) pan((node.from - view.from) / (view.to - view.from) - 0.3);
  const top = topOf(node);
  if (top < scroller.scrollTop || top + view.row > scroller.scrollTop + scroller.clientHeight) scroller.scrollTop = top - scroller.clientHeight / 2;
  tell(node);
  repaint();
}

// Moves the selection by some nodes within its lane, or by some lanes to the node nearest in time.
function move(byNodes, byLanes) {
  const node = view.selected;
  if (!node) return select(view.lanes[0]?.nodes[0]);
  if (byLanes === 0) return select(node.lane.nodes[clamp(node.lane.nodes.indexOf(node) + byNodes, 0, node.lane.nodes.length - 1)]);
  const others = view.lanes[view.lanes.indexOf(node.lane) + byLanes]?.nodes;
  return select(others?.reduce((a, b) => (Math.abs(b.from - node.from) < Math.abs(a.from - node.from) ? b : a)));
}

function filter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const textOf = (node) => [node.node, node.claim, node.pool, node.type, node.offering, node.removal].join(" ").toLowerCase();
  const shown = nodes.filter((node) => words.every((word) => textOf(node).includes(word)));
  layOut(shown);
  byId("count").textContent = (shown.length < nodes.length ? `${shown.length.toLocaleString("en")} of ` : "") + plural(nodes.length, "node");
  if (!shown.includes(view.selected)) view.selected = null;
  if (shown.length === 1) select(shown[0]);
  repaint();
}

function showTip(event, node) {
  const tip = byId("tip");
  tip.hidden = !node;
  if (!node) return;
  const end = node.gone ? `to ${stamp(node.gone).slice(11)}${node.removal ? ` (${node.removal})` : ""}` : "to the log's end";
  tip.textContent = `${node.node ?? node.claim}\n${node.offering}\n${stamp(node.from)} ${end}`;
  tip.style.left = `${Math.min(event.clientX + 14, window.innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, window.innerHeight - tip.offsetHeight - 4)}px`;
}

function followPointer(canvas, nodeUnder) {
  const inPlot = (event) => clamp(event.offsetX, GUTTER, GUTTER + plotWidth());
  let pressedAt = null;
  canvas.addEventListener("pointerdown", (event) => {
    pressedAt = inPlot(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (pressedAt !== null && Math.abs(inPlot(event) - pressedAt) > 4) view.drag = { from: pressedAt, to: inPlot(event) };
    const node = view.drag ? null : nodeUnder(event);
    view.cursor = event.offsetX < GUTTER ? null : timeAt(inPlot(event));
    canvas.style.cursor = node ? "pointer" : "";
    showTip(event, node);
    repaint();
  });
  canvas.addEventListener("pointerup", (event) => {
    const drag = view.drag;
    pressedAt = view.drag = null;
    if (drag) show(timeAt(Math.min(drag.from, drag.to)), timeAt(Math.max(drag.from, drag.to)));
    else select(nodeUnder(event));
  });
  canvas.addEventListener("pointerleave", (event) => {
    pressedAt = view.drag = view.cursor = null;
    showTip(event, null);
    repaint();
  });
  canvas.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(clamp(event.deltaY, -50, 50) / 150), timeAt(inPlot(event)));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / plotWidth());
    else return;
    event.preventDefault();
  }, { passive: false });
}

function showFinding(number) {
  const [from, to] = chart.findings[number - 1], margin = Math.max((to - from) / 20, 30 * SECOND);
  byId("filter").value = "";
  filter();
  show(from - margin, to + margin);
  select(nodes.find((node) => node.finding === number));
  scroller.focus();
}

const keys = {
  "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => show(chart.start, chart.end),
  ArrowLeft: (event) => (event.shiftKey ? pan(-0.25) : move(-1, 0)),
  ArrowRight: (event) => (event.shiftKey ? pan(0.25) : move(1, 0)),
  ArrowUp: () => move(0, -1), ArrowDown: () => move(0, 1), Home: () => move(-Infinity, 0), End: () => move(Infinity, 0),
};
scroller.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key](event);
});
followPointer(byId("curves"), () => null);
followPointer(byId("lanes"), (event) => nodeAt(event.offsetX, event.offsetY + scroller.scrollTop));
byId("zoom-in").addEventListener("click", keys["+"]);
byId("zoom-out").addEventListener("click", keys["-"]);
byId("zoom-all").addEventListener("click", keys[0]);
byId("filter").addEventListener("input", filter);
for (const button of document.querySelectorAll("[data-finding]")) button.addEventListener("click", () => showFinding(Number(button.dataset.finding)));
scroller.addEventListener("scroll", repaint);
new ResizeObserver(repaint).observe(scroller);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

filter();
select(nodes.find((node) => node.finding === 1));
