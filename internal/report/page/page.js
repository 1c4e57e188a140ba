// Draws the long parts of the page. Text from the cluster goes in as text nodes only.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const texts = (rows) => (rows ?? []).map((row) => row.map((index) => data.texts[index]));
const moves = texts(data.moves);
const blockers = texts(data.blockers);
const pools = data.pools ?? [];
const nodes = new Map(pools.flatMap((pool) => pool.nodes.map((node) => [node.name, node])));
const outcomes = new Map((data.outcomes ?? []).map((outcome) => [outcome.node, outcome]));
const tiles = new Map();
const pageSize = 100;
const dense = nodes.size > 300;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const soft = (text) => make("span", { className: "soft" }, text);
const code = (text) => make("span", { className: "code" }, text);
const count = (n) => n.toLocaleString("en-US");
const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const nodeButton = (name) => (nodes.has(name) ? make("button", { className: "name", onclick: () => pick(name) }, name) : name);

function fill(id, ...children) {
  const section = document.getElementById(id);
  section.append(...children);
  section.hidden = false;
}

// Shows rows a page at a time, so that the size of the cluster does not matter.
function paged(holder, box, rows, draw) {
  let shown = 0;
  const more = make("button", { className: "plain" }, "Show more");
  more.onclick = () => {
    holder.append(...rows.slice(shown, (shown += pageSize)).map(draw));
    more.hidden = shown >= rows.length;
  };
  holder.replaceChildren();
  box.querySelector(":scope > .plain")?.remove();
  box.append(more);
  more.onclick();
}

// A table with a search box and, if choiceColumn is given, a menu of that column's values.
function table(id, columns, rows, draw, choiceColumn) {
  if (rows.length === 0) return;
  const body = make("tbody");
  const heads = Object.entries(columns).map(([title, share]) => make("th", { style: `width: ${share}%` }, title));
  const box = make("div", { className: "scroll" }, make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body));
  const search = make("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const choices = [...new Set(rows.map((row) => row[choiceColumn]))].sort().map((value) => make("option", { value }, value));
  const menu = make("select", { ariaLabel: "Kind", hidden: choiceColumn === undefined }, make("option", { value: "" }, "All"), ...choices);
  const total = soft("");
  search.oninput = menu.onchange = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter((row) => (!menu.value || row[choiceColumn] === menu.value) &&
      words.every((word) => row.some((cell) => cell.toLowerCase().includes(word))));
    total.textContent = `${count(found.length)} of ${count(rows.length)}`;
    paged(body, box, found, (row) => make("tr", {}, ...draw(row).map((cell) => make("td", {}, cell))));
  };
  menu.onchange();
  fill(id, make("div", { className: "filters" }, search, menu, total), box);
}

function tile(node, after) {
  const stayed = data.ran && node.action && outcomes.get(node.name)?.status !== "done";
  const absent = after ? node.goes && !stayed : node.new;
  const share = after && !stayed ? node.after : node.before;
  const kinds = { gone: absent, leaves: node.action && !after, blocked: node.blocked, trouble: stayed && after };
  const element = make("button", {
    className: ["tile", ...Object.keys(kinds).filter((kind) => kinds[kind])].join(" "),
    style: `--old: ${Math.min(node.before, share)}%; --all: ${share}%`,
    title: absent ? node.name : `${node.name}: ${share}%`,
    tabIndex: dense ? -1 : 0,
    onclick: () => pick(node.name),
  });
  tiles.set(node.name, [...(tiles.get(node.name) ?? []), element]);
  return element;
}

function drawPicture() {
  if (nodes.size === 0) return;
  const size = nodes.size > 1500 ? 8 : dense ? 12 : nodes.size > 60 ? 22 : 42;
  for (const pool of pools) {
    const side = (after) => {
      const box = make("div", { className: dense ? "tiles dense" : "tiles", style: `--size: ${size}px` });
      for (const node of pool.nodes) box.append(tile(node, after));
      return box;
    };
    fill("picture", make("div", { className: "pool" }, make("h3", {}, pool.name, soft(pool.about)),
      soft("Before"), soft(data.ran ? "After, with loads and new nodes as planned" : "After"), side(false), side(true)));
  }
}

function pick(name) {
  const detail = document.getElementById("detail");
  for (const marked of document.querySelectorAll(".picked, .linked")) marked.classList.remove("picked", "linked");
  detail.hidden = name === undefined;
  if (detail.hidden) return;

  const node = nodes.get(name);
  const outcome = outcomes.get(name);
  const leaving = moves.filter(([, from]) => from === name);
  const arriving = moves.filter(([, , to]) => to === name);
  for (const element of tiles.get(name)) element.classList.add("picked");
  for (const [, , to] of leaving) tiles.get(to)?.[1].classList.add("linked");
  for (const [, from] of arriving) tiles.get(from)?.[0].classList.add("linked");

  const list = (title, rows, draw) =>
    rows.length ? [make("h4", {}, title), make("ul", {}, ...rows.map((row) => make("li", {}, ...draw(row))))] : [];
  const load = node.goes || node.before === node.after ? `${node.before}%` : `${node.before}% → ${node.after}%`;
  detail.replaceChildren(
    make("button", { className: "plain", onclick: () => pick() }, "Close"),
    make("h3", {}, node.link ? make("a", { href: node.link }, name) : name),
    make("p", { className: "soft" }, `${node.about} · ${load} requested`),
    node.action ? make("p", {}, make("b", {}, node.action), ` ${node.why}`) : "",
    outcome ? make("p", {}, status(outcome.status), ` ${outcome.text}`) : "",
    ...list("Stays because", blockers.filter(([held]) => held === name),
      ([, kind, subject, message, fix]) => [code(kind), ` ${subject} `, soft(message), make("p", { className: "fix" }, make("b", {}, "Fix"), ` ${fix}`)]),
    ...list("Pods that leave", leaving, ([pod, , to, how]) => [`${pod} → `, nodeButton(to), soft(` ${how}`)]),
    ...list("Pods that arrive", arriving, ([pod, from]) => [`${pod} ← `, nodeButton(from)]),
  );
}

const status = (word) => make("span", { className: `status ${word}` }, word);

// One lane for each node, and under it one for each of its pods.
function drawTimeline() {
  const steps = data.steps ?? [];
  if (steps.length === 0) return;
  const end = Math.max(steps.at(-1).at, 1);
  const byNode = new Map();
  for (const step of steps.filter(({ node }) => node)) {
    if (!byNode.has(step.node)) byNode.set(step.node, new Map());
    const lanes = byNode.get(step.node);
    for (const pod of new Set(["", step.pod])) lanes.set(pod, { from: step.at, ...lanes.get(pod), node: step.node, pod, to: step.at });
  }
  const lane = ({ node, pod, from, to }) => make("div", { className: pod ? "lane pod" : `lane ${outcomes.get(node)?.status ?? ""}` },
    make("span", { title: pod || node }, pod || node),
    make("div", { className: "track" }, make("i", {
      style: `left: ${(100 * from) / end}%; width: ${(100 * (to - from)) / end}%`, title: `${clock(from)} to ${clock(to)}`,
    })));
  const holder = make("div");
  const axis = make("div", { className: "lane" }, make("span"), make("div", { className: "axis" }, ...[0, 0.5, 1].map((share) => soft(clock(share * end)))));
  const box = make("div", { className: "lanes scroll" }, axis, holder);
  paged(holder, box, [...byNode.values()].flatMap((lanes) => [...lanes.values()]), lane);
  fill("timeline", box);
  table("timeline", { Time: 7, Node: 24, Pod: 24, Step: 11, Detail: 34 }, steps.map((s) => [clock(s.at), s.node, s.pod, s.step, s.text]),
    ([at, node, ...rest]) => [at, nodeButton(node), ...rest], 3);
}

drawPicture();
drawTimeline();
table("outcomes", { Node: 28, Action: 10, Status: 12, Detail: 50 }, (data.outcomes ?? []).map((o) => [o.node, o.action, o.status, o.text]),
  ([node, action, word, text]) => [nodeButton(node), action, status(word), text], 2);
table("moves", { Pod: 36, From: 26, [data.ran ? "To" : "Expected on"]: 26, How: 12 }, moves,
  ([pod, from, to, how]) => [pod, nodeButton(from), nodeButton(to), how], 3);
table("blockers", { Node: 22, Code: 14, About: 26, Why: 38 }, blockers,
  ([node, kind, subject, message, fix]) => [nodeButton(node), code(kind), subject, make("span", { title: `Fix: ${fix}` }, message)], 1);

for (const button of document.querySelectorAll("[data-code]")) {
  button.onclick = () => {
    const menu = document.querySelector("#blockers select");
    menu.value = button.dataset.code;
    menu.onchange();
    menu.scrollIntoView({ block: "center" });
  };
}
addEventListener("keydown", (event) => event.key === "Escape" && pick());
