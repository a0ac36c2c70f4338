// Finds the nodes and pods that a query names.

// What the query matches: nodes, pods by node, and the pods among them that were displaced, in the order of their ends.
// byPod says whether the query names pods, and not just the nodes that they were on.
let found;

const lowered = (names) => names.filter(Boolean).map((name) => name.toLowerCase());
const nodeTerms = (node) => node.terms ??= lowered([...namesOf(node), node.pool, node.type, ...`${node.offering} ${node.removal ?? ""}`.split(" ")]);
const workloadTerms = (w) => w.terms ??= lowered([w.kind, w.namespace, w.name, w.path, `${w.kind}/${w.name}`, `${w.kind}/${w.path}`]);

// A whole name means only itself, so that web does not bring web-2. Pods' names are full of random letters, so parts of them count last.
function meaningOf(word) {
  const slash = word.indexOf("/"), namespace = word.slice(0, Math.max(slash, 0)), name = word.slice(slash + 1);
  const among = (nameFits, podFits) => ({
    nodes: new Set(nodes.filter((node) => nodeTerms(node).some(nameFits))),
    workloads: new Set(workloads.filter((workload) => workloadTerms(workload).some(nameFits))),
    pods: new Set(podFits ? pods.filter((pod) => podFits(pod.name) && (slash < 0 || pod.workload.namespace === namespace)) : []),
  });
  const whole = (term) => term === word, part = (term) => term.includes(word);
  let meaning;
  for (const tests of [[whole, (pod) => pod === name], [part], [part, (pod) => pod.includes(name)]]) {
    meaning = among(...tests);
    if (meaning.nodes.size + meaning.workloads.size + meaning.pods.size > 0) break;
  }
  return meaning;
}

// Each word must fit a node, or else all that do not must fit one of its pods.
function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => word.replace(/^aws:\/\/.*\/(?=.)/, ""));
  const meanings = [...new Set(words)].map(meaningOf), result = { nodes: [], pods: new Map(), displaced: [], byPod: false };
  for (const node of nodes) {
    const left = meanings.filter((meaning) => !meaning.nodes.has(node));
    const fitting = left.length === 0 ? node.pods : node.pods.filter((pod) => left.every((m) => m.workloads.has(pod.workload) || m.pods.has(pod)));
    if (left.length > 0 && fitting.length === 0) continue;
    result.nodes.push(node);
    result.pods.set(node, fitting);
    result.byPod ||= left.length > 0;
    for (const pod of fitting) if (pod.ending.displaced) result.displaced.push(pod);
  }
  result.displaced.sort((a, b) => a.until - b.until);
  return result;
}

const displacedBetween = (from, to) =>
  found.displaced.slice(countWhile(found.displaced, (pod) => pod.until < from), countWhile(found.displaced, (pod) => pod.until <= to));
