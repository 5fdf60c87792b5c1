// The server renders every page. This sends corrections, and swaps in the page again when the state has changed.
"use strict";

const $ = (selector) => document.querySelector(selector);
const cluster = () => Number($("[data-cluster]").dataset.cluster);
const pair = () => JSON.parse($("[data-pair]").dataset.pair);
// Each entry holds the corrections of one action, so that one undo takes back a move of many items.
const done = JSON.parse(sessionStorage.done ?? "[]");
let busy = false, version = document.body.dataset.version, shown = 0, hiding;

function say(text, refused = false) {
  Object.assign($("#message"), { textContent: text, className: refused ? "refused" : "", hidden: false });
  clearTimeout(hiding);
  hiding = setTimeout(() => ($("#message").hidden = true), refused ? 15000 : 4000);
}

async function ask(address, options) {
  const response = await fetch(address, options);
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

function selected() {
  const numbers = [...document.querySelectorAll(".grid :checked")].map((box) => Number(box.value));
  if (!numbers.length) throw new Error("Select some pictures first.");
  return numbers;
}

function other() {
  if (!$("#other").value) throw new Error("Choose another cluster first.");
  return Number($("#other").value);
}

const corrections = {
  name: () => [["name", cluster(), $("#name").value]],
  merge: () => [["merge", other(), cluster()]],
  split: () => [["split", cluster()]],
  move: () => selected().map((item) => ["move", item, other()]),
  reject: () => selected().map((item) => ["reject", item]),
  link: () => [["link", ...pair()]],
  separate: () => [["separate", ...pair()]],
  undo: () => done.pop()?.reverse().map((number) => ["undo", number]) ?? [["undo"]],
};

// A page is never changed under somebody who is choosing, typing or looking at a question.
const inUse = () => busy || $(".grid :checked, main input:focus, main select:focus, [data-pair]") || $("#other")?.value;

async function show(unlessInUse) {
  const turn = ++shown;
  const page = new DOMParser().parseFromString(await ask(location.href), "text/html");
  if (turn !== shown || (unlessInUse && inUse())) return;
  $("main").replaceWith(page.querySelector("main"));
  version = page.body.dataset.version;
}

function summary(replies) {
  const more = replies.length > 1 ? `, and ${replies.length - 1} more` : "", { followed } = replies.at(-1);
  return replies[0].correction + more + (followed ? `; ${followed} other ${followed > 1 ? "items" : "item"} followed` : "");
}

async function act(verb) {
  if (busy) return;
  document.body.classList.toggle("busy", (busy = true));
  try {
    const refining = verb === "refine", body = JSON.stringify(refining ? null : corrections[verb]());
    if (refining) say("Refining…");
    const outcome = JSON.parse(await ask(refining ? "refine" : "correct", { method: "POST", body }));
    if (!refining && verb !== "undo") done.push(outcome.map((correction) => correction.number));
    await show(false);
    if (refining) say(outcome.changed ? `Refined: ${outcome.clusters} clusters.` : "Nothing had changed.");
    else say(summary(outcome));
  } catch (error) {
    say(error.message, true);
  } finally {
    sessionStorage.done = JSON.stringify(done);
    document.body.classList.toggle("busy", (busy = false));
  }
}

async function watch() {
  const began = performance.now();
  try {
    if (!document.hidden && !inUse() && (await ask("version")) !== version) await show(true);
  } catch {
    say("The review server does not answer.", true);
  }
  setTimeout(watch, 1000 + 4 * (performance.now() - began)); // a large state is read less often
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  if (!button) return;
  event.preventDefault();
  act(button.dataset.do);
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type=checkbox]), select");
  if (typing && (event.key === "Escape" || (event.key === "Enter" && event.target.id === "other"))) {
    event.preventDefault();
    event.target.blur();
  }
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = [...document.querySelectorAll("[data-key]")].find((c) => c.dataset.key === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  control.matches("input, select") ? control.focus() : control.click();
});

setTimeout(watch, 1000);
