// Fills the panel beside the chart, and makes links. Text from the log reaches the page as text nodes alone.

const PAGE_OF_ITEMS = 50;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// What following each link changes in the view. The rest of the view stays as it is by then.
const changeOfLink = new WeakMap();
function link(text, change) {
  const made = Object.assign(element("a", "", text), { href: addressOf(viewAfter(change)) });
  changeOfLink.set(made, change);
  return made;
}

const searchLink = (text, query, base) => link(text, { ...base, query, selected: null });

// The node that had a name at a time.
const nodeNamed = (name, time) => nodesByName.get(name)?.findLast((node) => node.from <= time) ?? nodesByName.get(name)?.[0];

function podNamed(path, time) {
  const [namespace, name] = path.split("/"), namesakes = pods.filter((pod) => pod.name === name && pod.workload.namespace === namespace);
  return namesakes.find((pod) => pod.until >= time) ?? namesakes.at(-1);
}

// Splits a sentence so that every second part may be a name.
const partsOf = (text) => text.split(/([a-z0-9](?:[\w./-]*[a-z0-9])?)/i);

// Turns the names of nodes, workloads and pods in a sentence into links. base is what else they change.
function withLinks(text, time, base = {}, except = null) {
  return partsOf(text).map((part) => {
    const node = nodeNamed(part, time);
    if (node) return node === except ? part : link(part, { ...base, selected: node });
    if (!part.includes("/")) return part;
    if (workloads.some((workload) => workload.path === part)) return searchLink(part, part, base);
    const pod = podNamed(part, time);
    return pod ? link(part, { ...base, query: part, selected: pod.node }) : part;
  });
}

function rangeAround(from, to) {
  const margin = Math.max((to - from) / 20, 30 * SECOND);
  return { from: from - margin, to: to + margin };
}

const findingChange = (finding) => ({ ...rangeAround(finding.from, finding.to), query: "", finding, selected: null, moment: null });

// Each piece of evidence leads to its moment, and to the first node that it names or whose pod it names.
function linkEvidence(item, finding) {
  const time = Number(item.dataset.time), [when, sentence] = item.children, parts = partsOf(sentence.textContent);
  const base = { ...findingChange(finding), ...(time && { from: time - 5 * MINUTE, to: time + 5 * MINUTE, moment: time }) };
  const named = parts.map((part) => nodeNamed(part, time)).find(Boolean) ?? parts.map((part) => part.includes("/") && podNamed(part, time)?.node).find(Boolean);
  if (time) when.replaceChildren(link(when.textContent, { ...base, selected: named ?? null }));
  sentence.replaceChildren(...withLinks(sentence.textContent, time, base));
}

// Lists items a page at a time, so that the document stays small.
function pagedList(items, render) {
  const list = element("ol", "lines"), more = element("button", "more-items"), whole = element("div", "", list, more);
  const grow = () => {
    const shown = list.children.length, next = items.slice(shown, Math.max(4 * shown, PAGE_OF_ITEMS)), left = items.length - shown - next.length;
    for (const item of next) list.append(render(item));
    more.textContent = `Show more (${figure(left)} left)`;
    if (left === 0) more.remove();
    return list.children[shown];
  };
  more.addEventListener("click", () => grow().querySelector("a").focus());
  grow();
  return whole;
}

function podItem(pod, when, ...where) {
  const { kind, path, namespace } = pod.workload, { text, evicted, displaced } = pod.ending;
  const owner = kind === "Pod" ? `No owner, in ${namespace}` : element("span", "", `${kind} `, searchLink(path, `${kind.toLowerCase()}/${path}`));
  return element("li", `pod ${evicted ? "evicted" : displaced ? "displaced" : ""}`,
    element("span", "when", when), element("b", "", pod.name), ...where, element("span", "owner", owner), element("span", "ending", text));
}

// Says how many of some pods met each end, the commonest first.
function tallyOf(some) {
  const counts = new Map();
  for (const { ending } of some) counts.set(ending.text, (counts.get(ending.text) ?? 0) + 1);
  return element("ul", "tally", ...[...counts].sort((a, b) => b[1] - a[1]).map(([text, count]) => element("li", "", element("b", "", figure(count)), element("span", "", text))));
}

let podListOpen = false;
function podsOf(node) {
  const matching = new Set(found.byPod ? found.pods.get(node) : []), rank = (pod) => (matching.has(pod) ? 0 : pod.workload.daemon ? 2 : 1);
  const own = node.pods.filter((pod) => !pod.workload.daemon), daemons = node.pods.length - own.length;
  const title = `${plural(own.length, "pod")}${daemons ? ` and ${plural(daemons, "daemon")}` : ""}, and who ended each`;
  const list = pagedList([...node.pods].sort((a, b) => rank(a) - rank(b)), (pod) => {
    const item = podItem(pod, pod.ending.running ? `since ${stamp(pod.from)}` : period(pod.from, pod.until));
    item.classList.toggle("noted", matching.has(pod));
    return item;
  });
  const details = Object.assign(element("details", "", element("summary", "", title), list), { id: "pods", open: podListOpen || matching.size > 0 });
  details.firstChild.addEventListener("click", () => { podListOpen = !details.open; });
  return [element("h4", "", "Which pods did it run?"), tallyOf(own), details];
}

function storyLine({ time, seq, text }, node) {
  const ms = Date.parse(time), when = [time && stamp(ms), seq && `#${seq}`].filter(Boolean).join(" · ");
  return element("li", ms === view.moment ? "noted" : "", element("span", "when", when), ...withLinks(text, ms || node.from, {}, node));
}

async function aboutNode(node) {
  const story = await storyOf(node);
  return {
    lead: [element("h3", "", node.name), element("p", "", story?.summary ?? node.offering), element("p", "quiet", node.instance ? `Instance ${node.instance}` : "")],
    rest: [
      ...node.findings.map((finding) => element("p", "in-finding", link(`Finding ${finding.number}`, findingChange(finding)), `: ${finding.summary}`)),
      ...(node.pods.length > 0 ? podsOf(node) : []),
      ...(story?.sections ?? []).flatMap((section) =>
        [element("h4", "", section.question), element("ol", "lines", ...(section.lines ?? []).map((line) => storyLine(line, node)))]),
    ],
  };
}

const nodeItem = (node) => element("li", "", element("span", "when", node.gone ? period(node.from, node.gone) : `since ${stamp(node.from)}`),
  link(node.name, { selected: node }), ` ${node.type}`);

function aboutEvictions() {
  const displaced = displacedBetween(view.from, view.to), outside = found.displaced.length - displaced.length;
  return [
    element("h4", "", displaced.length > 0 ? `${plural(displaced.length, "pod")} evicted or displaced` : "No pod was evicted or displaced"),
    outside > 0 ? element("p", "", link(`${figure(outside)} more outside this range`, { from: chart.start, to: chart.end })) : "",
    tallyOf(displaced),
    pagedList(displaced, (pod) => podItem(pod, stamp(pod.until), " on ", link(pod.node.name, { selected: pod.node }))),
  ];
}

function aboutMatches() {
  const matching = [...found.pods.values()].flat(), owners = [...new Set(matching.map((pod) => pod.workload))];
  const title = found.byPod && owners.length === 1 ? `${owners[0].kind} ${owners[0].path}` : view.query;
  if (found.nodes.length === 0) return { lead: [element("h3", "", title), element("p", "", "No node matches, and no pod that ran on one.")], rest: [] };
  return {
    lead: [element("h3", "", title), element("p", "", `${plural(matching.length, "pod")} on ${plural(found.nodes.length, "node")} in the whole log.`)],
    rest: [element("details", "", element("summary", "", "The nodes"), pagedList(found.nodes, nodeItem)), ...aboutEvictions()],
  };
}

function aboutFinding(finding) {
  return {
    lead: [element("h3", "", `Finding ${finding.number}`), element("p", "", finding.summary)],
    rest: [element("h4", "", finding.nodes.length > 0 ? `${plural(finding.nodes.length, "node")} marked` : "It names no node"), pagedList(finding.nodes, nodeItem), ...aboutEvictions()],
  };
}

function about() {
  if (view.selected) return aboutNode(view.selected);
  if (view.query.trim()) return aboutMatches();
  if (view.finding) return aboutFinding(view.finding);
  return { lead: [element("p", "quiet", "Pick a node to see why it was launched, what it ran and why it went.")], rest: aboutEvictions() };
}

let fillings = 0;
async function fillPanel() {
  const filling = ++fillings, panel = byId("story"), hadFocus = panel.contains(document.activeElement);
  const { lead, rest } = await about();
  if (filling !== fillings) return;
  byId("close").hidden = !view.selected;
  // A screen reader reads the lead out whenever it is replaced.
  if (lead.map((part) => part.textContent).join("") !== byId("lead").textContent) byId("lead").replaceChildren(...lead);
  byId("rest").replaceChildren(...rest);
  const noted = panel.querySelector("li.noted:not(.pod)");
  panel.scrollTop = noted ? noted.offsetTop - panel.clientHeight / 2 : 0;
  if (hadFocus) panel.focus({ preventScroll: true });
}
