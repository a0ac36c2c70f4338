"use strict";
// The page's data and state, and the wording of figures. The other scripts follow this one, and input.js starts them.

const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const ROUND_TIMES = [[SECOND, 1, 2, 5, 15, 30], [MINUTE, 1, 2, 5, 10, 15, 30], [HOUR, 1, 2, 3, 6, 12], [DAY, 1, 2, 7, 30, 90, 365]]
  .flatMap(([unit, ...counts]) => counts.map((count) => count * unit));

const byId = (id) => document.getElementById(id);
const scroller = byId("scroller");

// What load reads.
let chart, nodes, pods, workloads;

// What the address carries. moment is the time of the evidence that was followed.
const view = { from: 0, to: 0, query: "", selected: null, finding: null, moment: null };
// The time under the pointer, and the pixels that it is dragged over.
const pointer = { time: null, drag: null };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const stamp = (time) => new Date(time).toISOString().slice(0, 19).replace("T", " ");
const stampAfter = (earlier, time) => stamp(time).slice(Math.floor(earlier / DAY) === Math.floor(time / DAY) ? 11 : 0);
const period = (from, to) => `${stamp(from)} to ${stampAfter(from, to)}`;
const figure = (n) => n.toLocaleString("en");
const plural = (n, noun) => `${figure(n)} ${noun}${n === 1 ? "" : "s"}`;
const dollars = (micros) => `$${(micros / 1e6).toLocaleString("en", { maximumSignificantDigits: micros < 1e9 ? 3 : 6 })}/h`;
const inRange = (time) => time >= view.from && time <= view.to;
const overlapsRange = (node) => node.until >= view.from && node.from <= view.to;

function duration(ms) {
  const [unit, letter] = [[DAY, "d"], [HOUR, "h"], [MINUTE, "m"], [SECOND, "s"]].find(([each]) => ms % each === 0);
  return ms / unit + letter;
}

function listAt(map, key) {
  if (!map.has(key)) map.set(key, []);
  return map.get(key);
}

// Counts the items that come before a point in a sorted list.
function countWhile(sorted, before) {
  let low = 0, high = sorted.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (before(sorted[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

const packed = JSON.parse(byId("data").textContent);

function unpack(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const storyBundles = [];
async function storyOf(node) {
  const bundle = Math.floor(node.index / packed.bundleSize);
  return (await (storyBundles[bundle] ??= unpack(packed.stories[bundle])))[node.index % packed.bundleSize];
}

// A name can be used again, so each has a list of nodes, oldest first.
const nodesByName = new Map();
const namesOf = (node) => [node.node, node.claim, node.instance].filter(Boolean);

function loadNodes() {
  nodes = chart.nodes ?? [];
  nodes.forEach((node, index) => {
    Object.assign(node, { index, name: node.node ?? node.claim, until: node.gone ?? chart.end, pods: [], findings: [] });
    for (const name of new Set(namesOf(node))) listAt(nodesByName, name).push(node);
  });
  chart.findings = (chart.findings ?? []).map((each, index) => ({ ...each, number: index + 1, nodes: (each.nodes ?? []).map((i) => nodes[i]) }));
  for (const finding of chart.findings) for (const node of finding.nodes) node.findings.push(finding);
}

function loadPods(columns) {
  workloads = (columns.workloads ?? []).map((each) => ({ ...each, path: `${each.namespace}/${each.name}` }));
  pods = (columns.name ?? []).map((name, i) => {
    const from = chart.start + columns.from[i], ending = columns.endings[columns.ending[i]];
    return { name, workload: workloads[columns.workload[i]], node: nodes[columns.node[i]], from, until: from + columns.lasted[i], ending };
  });
  pods.sort((a, b) => a.from - b.from);
  for (const pod of pods) pod.node.pods.push(pod);
}

async function load() {
  const [unpacked, columns] = await Promise.all([unpack(packed.chart), unpack(packed.pods)]);
  chart = unpacked;
  chart.end = Math.max(chart.end, chart.start + SECOND);
  loadNodes();
  loadPods(columns);
}
