// Keeps the view in the page's address, as in #from=2026-03-01T03:00:00Z&to=2026-03-01T04:00:00Z&q=web&node=ip-10-0-1-7.

const LONGEST_QUERY = byId("filter").maxLength;

const iso = (time) => new Date(time).toISOString().replace(".000", "");

// Of the nodes that have had a name, the second is name~2.
function keyOf(node) {
  const namesakes = nodesByName.get(node.name), nth = namesakes.indexOf(node) + 1;
  return nth === 1 ? node.name : `${node.name}~${nth}`;
}

function nodeOfKey(key) {
  const [name, nth = "1"] = key.split("~");
  return nodesByName.get(name)?.[Number(nth) - 1] ?? null;
}

function addressOf({ from, to, query, selected, finding, moment }) {
  const zoomed = from > chart.start || to < chart.end;
  const parts = { from: zoomed && iso(from), to: zoomed && iso(to), q: query, node: selected && keyOf(selected), finding: finding?.number, at: moment && iso(moment) };
  const text = new URLSearchParams(Object.entries(parts).filter(([, value]) => value)).toString();
  // With no address at all, the page opens on its worst finding.
  return `#${text.replaceAll("%3A", ":").replaceAll("%2F", "/").replaceAll("%7E", "~") || "all"}`;
}

// Gives the view that an address asks for, and the parts of it that this report cannot follow.
function viewOf(address) {
  const parts = new URLSearchParams(address.slice(1)), ignored = [];
  const read = (name, parse) => {
    const value = parts.has(name) ? parse(parts.get(name)) ?? null : null;
    if (parts.has(name) && value === null) ignored.push(name);
    return value;
  };
  const timeThat = (fits) => (text) => (/^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)$/.test(text) && fits(Date.parse(text)) ? Date.parse(text) : null);
  const from = read("from", timeThat((time) => time < chart.end)) ?? chart.start;
  const to = read("to", timeThat((time) => time > Math.max(from, chart.start))) ?? chart.end;
  return {
    ignored,
    asked: {
      from: Math.max(from, chart.start), to: Math.min(to, chart.end), query: (parts.get("q") ?? "").slice(0, LONGEST_QUERY), selected: read("node", nodeOfKey),
      finding: read("finding", (text) => chart.findings[Number(text) - 1]), moment: read("at", timeThat((time) => time >= chart.start && time <= chart.end)),
    },
  };
}

// A run of like small steps, such as typing, is one entry of the history. Browsers ration writes, so those within a run wait.
const run = { gesture: null, address: null, timer: 0 };

function endRun() {
  clearTimeout(run.timer);
  run.gesture = run.address = null;
}

function record(gesture) {
  const address = addressOf(view);
  if (gesture && gesture === run.gesture) {
    clearTimeout(run.timer);
    Object.assign(run, { address, timer: setTimeout(() => history.replaceState(null, "", address), 200) });
    return;
  }
  if (run.address) history.replaceState(null, "", run.address);
  endRun();
  if (address === location.hash) return;
  history.pushState(null, "", address);
  run.gesture = gesture;
}
