// Answers the pointer and the keyboard, and starts the page.

function zoom(factor, around) {
  around ??= view.selected && overlapsRange(view.selected) ? Math.max(view.selected.from, view.from) : (view.from + view.to) / 2;
  go({ from: around - (around - view.from) * factor, to: around + (view.to - around) * factor }, "zooming");
}

const pan = (share) => go({ from: view.from + share * (view.to - view.from), to: view.to + share * (view.to - view.from) }, "panning");

function pick(node, gesture) {
  if (node) go({ selected: node, moment: null }, gesture);
}

// Shows lines of text near a point of the window, or hides them.
function showTip(lines, x, y) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  tip.textContent = lines.join("\n");
  tip.style.left = `${Math.max(Math.min(x + 14, window.innerWidth - tip.offsetWidth - 20), 4)}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight < window.innerHeight ? y + 16 : y - tip.offsetHeight - 8}px`;
}

function pointAway() {
  pointer.time = pointer.drag = null;
  showTip([]);
  repaint();
}

function nodeTip(node) {
  const life = node.gone ? `${period(node.from, node.gone)}${node.removal ? ` (${node.removal})` : ""}` : `${stamp(node.from)} to the log's end`;
  return [`${stamp(pointer.time)} UTC`, node.name, node.offering, life];
}

function followPointer(canvas, nodeUnder) {
  const inPlot = (event) => clamp(event.offsetX, plot.left, plot.left + plot.width);
  let pressedAt = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    pressedAt = inPlot(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (pressedAt !== null && Math.abs(inPlot(event) - pressedAt) > 4) pointer.drag = { from: pressedAt, to: inPlot(event) };
    const node = pointer.drag ? null : nodeUnder(event);
    pointer.time = event.offsetX < plot.left ? null : Math.round(timeAt(inPlot(event)));
    canvas.style.cursor = node ? "pointer" : "";
    showTip(pointer.time === null ? [] : node ? nodeTip(node) : readout(pointer.time), event.clientX, event.clientY);
    repaint();
  });
  canvas.addEventListener("pointerup", (event) => {
    const drag = pointer.drag, pressed = pressedAt !== null;
    pressedAt = null;
    pointAway();
    if (drag) go({ from: timeAt(Math.min(drag.from, drag.to)), to: timeAt(Math.max(drag.from, drag.to)) });
    else if (pressed) pick(nodeUnder(event));
  });
  canvas.addEventListener("pointerleave", () => {
    pressedAt = null;
    pointAway();
  });
  canvas.addEventListener("wheel", (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(clamp(event.deltaY, -50, 50) / 150), timeAt(inPlot(event)));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / plot.width);
    else return;
    event.preventDefault();
  }, { passive: false });
}

// Moves the readout by one bar of the evictions.
function stepReadout(by) {
  const box = byId("curves").getBoundingClientRect(), known = pointer.time !== null && inRange(pointer.time);
  pointer.time = known ? clamp(pointer.time + by * roundTimeOver(4), view.from, view.to) : Math.round((view.from + view.to) / 2);
  showTip(readout(pointer.time), box.left + xOf(pointer.time), box.top + AXIS);
  byId("spoken").textContent = byId("tip").textContent;
  repaint();
}

const sideways = (step) => ({
  ArrowLeft: (event) => (event.shiftKey ? pan(-0.25) : step(-1)),
  ArrowRight: (event) => (event.shiftKey ? pan(0.25) : step(1)),
});
const closeNode = () => go({ selected: null, moment: null });
const zoomKeys = { "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => go({ from: chart.start, to: chart.end }) };
const laneNodes = () => (view.selected?.lane ?? layout.lanes[0])?.nodes ?? [];
const laneKeys = {
  ...zoomKeys, ...sideways((by) => pick(neighbour(by, 0), "picking")), Escape: closeNode,
  ArrowUp: () => pick(neighbour(0, -1), "picking"), ArrowDown: () => pick(neighbour(0, 1), "picking"),
  Home: () => pick(laneNodes()[0], "picking"), End: () => pick(laneNodes().at(-1), "picking"),
};

function followKeys(target, keys) {
  target.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](event);
  });
}

// A link is followed here, unless it is to open elsewhere. Its address is brought up to date before the reader can take it.
function followLinks() {
  for (const type of ["pointerover", "focusin"]) {
    document.addEventListener(type, ({ target }) => {
      if (changeOfLink.has(target)) target.href = addressOf(viewAfter(changeOfLink.get(target)));
    });
  }
  document.addEventListener("click", (event) => {
    if (!changeOfLink.has(event.target) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const fromFinding = byId("findings").contains(event.target);
    go(changeOfLink.get(event.target));
    if (!fromFinding) return;
    scroller.focus({ preventScroll: true });
    byId("chart").scrollIntoView({ block: "nearest" });
  });
}

function linkFindings() {
  document.querySelectorAll(".finding").forEach((card, index) => {
    const finding = chart.findings[index], marks = finding.nodes.length;
    const button = link(marks > 0 ? `Mark the ${finding.more ? "first " : ""}${plural(marks, "node")} involved` : "Show in the chart", findingChange(finding));
    card.querySelector(".more").append(Object.assign(button, { className: "button" }));
    // Finding a pod by name goes through them all, so that waits until the evidence is opened.
    const evidence = card.querySelector(".evidence");
    evidence.addEventListener("toggle", () => evidence.querySelectorAll("li").forEach((item) => linkEvidence(item, finding)), { once: true });
  });
}

function toggleSpread() {
  layout.spread = !layout.spread;
  layOut();
  if (view.selected) scrollToNode(view.selected);
  repaint();
}

function start() {
  followAddress();
  linkFindings();
  followLinks();
  followKeys(scroller, laneKeys);
  followKeys(byId("curves"), { ...zoomKeys, ...sideways(stepReadout), Escape: pointAway });
  followKeys(byId("story"), { Escape: closeNode });
  followPointer(byId("curves"), () => null);
  followPointer(byId("lanes"), (event) => nodeAt(event.offsetX, event.offsetY + scroller.scrollTop));
  const clicks = {
    "zoom-in": zoomKeys["+"], "zoom-out": zoomKeys["-"], "zoom-all": zoomKeys[0], close: closeNode,
    spread: toggleSpread,
    unmark() {
      go({ finding: null, moment: null });
      scroller.focus({ preventScroll: true });
    },
  };
  for (const [id, act] of Object.entries(clicks)) byId(id).addEventListener("click", () => act());
  // The node that the page opened on was not the reader's choice, and gives way to what is searched for.
  byId("filter").addEventListener("input", ({ target }) => go({ query: target.value, ...(location.hash === "" && { selected: null }) }, "typing"));
  byId("curves").addEventListener("blur", pointAway);
  scroller.addEventListener("scroll", repaint);
  addEventListener("popstate", followAddress);
  new ResizeObserver(repaint).observe(scroller);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
}

load().then(start);
