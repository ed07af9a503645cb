// The 32-switch filter to play with.

import { byId, el, fill, offer, offered, say } from "../assets/dom.js";
import { percent } from "../assets/format.js";
import { quoted } from "./words.js";
import { BITS, Filter, switchesOf } from "./bloom.js";

const EXAMPLES = "grace alan ada edsger barbara donald radia ken frances dennis hedy leslie margaret tony sophie burton".split(" ");
// One name is enough to fool about one candidate in 5,000.
const MAX_CANDIDATES = 100_000;

const field = byId("toy-name");
const cells = Array.from({ length: BITS }, (_, bit) => el("span", {}, String(bit)));
const list = (bits) => new Intl.ListFormat("en-GB").format(bits.map(String));
const typed = () => field.value.trim().toLowerCase();
let filter = new Filter();

function judge(name) {
  if (!name) return ["idle", "Type a name to see its three switches", "Then add it, and watch them turn on."];
  const switches = `Its switches are ${list(switchesOf(name))}`;
  const off = filter.off(name);
  if (off.length > 0) {
    const which = off.length === 3 ? "all three are" : `${list(off)} ${off.length === 1 ? "is" : "are"}`;
    return ["good", `${quoted(name)} is certainly free`, `${switches}. As ${which} off, Postgres need not be asked.`];
  }
  if (filter.names.has(name)) return ["warn", `${quoted(name)} may be taken`, `${switches}, and all are on. Postgres would confirm that you added it.`];
  return ["bad", `${quoted(name)} gets a false “maybe”`, `${switches}, all turned on by other names. Postgres would find it free.`];
}

function render() {
  const name = typed();
  const chosen = name ? switchesOf(name) : [];
  cells.forEach((cell, bit) => {
    cell.classList.toggle("on", filter.on.has(bit));
    cell.classList.toggle("chosen", chosen.includes(bit));
  });
  const on = [...filter.on].sort((a, b) => a - b);
  byId("switches").ariaLabel = `${BITS} switches. On: ${list(on) || "none"}.`;

  const [tone, verdict, explanation] = judge(name);
  byId("toy-answer").dataset.tone = tone;
  say("toy-verdict", verdict);
  say("toy-explanation", explanation);
  say("toy-on", `${on.length} of ${BITS}`);
  say("toy-chance", percent(filter.falseChance()));
  byId("toy-on-bar").value = on.length / BITS;
  byId("toy-chance-bar").value = filter.falseChance();
  fill("toy-names", [...filter.names].map((added) => el("li", {}, el("button", { type: "button", onclick: () => tryName(added) }, added))));
  offer("toy-add", name !== "" && !filter.names.has(name));
  offer("toy-fool", on.length > 0);
  offer("toy-reset", on.length > 0);
}

function tryName(name) {
  field.value = name;
  render();
}

// findName returns the first of grace, alan, … grace1, alan1, … that is not yet added, and suits.
function findName(suits) {
  for (let i = 0; i < MAX_CANDIDATES; i++) {
    const name = EXAMPLES[i % EXAMPLES.length] + (Math.floor(i / EXAMPLES.length) || "");
    if (!filter.names.has(name) && suits(name)) return name;
  }
  return "";
}

field.addEventListener("input", render);
byId("toy").addEventListener("submit", (event) => {
  event.preventDefault();
  if (!offered("toy-add")) return;
  filter.add(typed());
  field.select(); // so that typing starts the next name
  render();
});
byId("toy-sample").addEventListener("click", () => {
  const name = findName(() => true);
  filter.add(name);
  tryName(name);
});
byId("toy-fool").addEventListener("click", () => {
  if (offered("toy-fool")) tryName(findName((name) => filter.off(name).length === 0));
});
byId("toy-reset").addEventListener("click", () => {
  filter = new Filter();
  tryName("");
});

byId("switches").append(...cells);
render();
