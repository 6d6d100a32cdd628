const REFRESH_MILLISECONDS = 3000;
const comment = document.querySelector("#comment"), problem = document.querySelector("#problem");
const all = selector => [...document.querySelectorAll(selector)];
// By model, for the sliders that were moved. A model's own threshold can lie between two steps.
const thresholds = new Map();
const asked = () => JSON.stringify({text: comment.value.toWellFormed(), thresholds: Object.fromEntries(thresholds)});
// Each part that the server can change, as it last sent it.
const sent = new Map(all("[data-live]").map(part => [part.id, part.innerHTML]));
let waiting = false, outdated = false;

// One request at a time, and then one for all that was typed meanwhile.
async function update() {
  for (const model of all(".model")) {
    const slider = model.querySelector("input"), moved = thresholds.get(model.dataset.name);
    slider.value = moved ?? slider.defaultValue;
    slider.previousElementSibling.value = moved ?? slider.dataset.own;
  }
  outdated = waiting;
  if (waiting) return;
  waiting = true;
  let marks = {}, message = "";
  try {
    const answer = await fetch("marks", {method: "POST", body: asked()});
    if (answer.ok) marks = await answer.json();
    else message = await answer.text();
  } catch {
    message = "No answer came. Is `bertoxic try` still running?";
  }
  problem.textContent = message;
  for (const part of all(".marks")) {
    // The server has escaped the comment. To draw the same again would drop a selection, and be read aloud again.
    const html = marks[part.closest(".model").dataset.name] ?? "";
    if (html !== part.drawn) part.innerHTML = part.drawn = html;
  }
  waiting = false;
  if (outdated) update();
}

// Takes the parts that have changed from the server's page, and leaves the comment and the thresholds.
async function refresh() {
  const address = location.href, html = await (await fetch(address)).text();
  if (address !== location.href) return;
  for (const part of new DOMParser().parseFromString(html, "text/html").querySelectorAll("[data-live]")) {
    if (part.innerHTML === sent.get(part.id)) continue;
    sent.set(part.id, part.innerHTML);
    document.getElementById(part.id).replaceWith(part);
    if (part.id === "models") update();
  }
}

async function keepRefreshing() {
  // `update` reports a server that has gone.
  if (!document.hidden) await refresh().catch(update);
  setTimeout(keepRefreshing, REFRESH_MILLISECONDS);
}
setTimeout(keepRefreshing, REFRESH_MILLISECONDS);

document.addEventListener("input", ({target}) => {
  const name = target.closest(".model")?.dataset.name;
  if (name && Number(target.value) === Number(target.defaultValue)) thresholds.delete(name);
  else if (name) thresholds.set(name, Number(target.value));
  update();
});
document.addEventListener("click", async event => {
  if (event.target.matches("article button")) {
    comment.value = event.target.parentElement.querySelector("blockquote").textContent;
    comment.focus();
    update();
  } else if (event.target.matches("#differences a")) {
    event.preventDefault();
    history.replaceState(null, "", event.target.href);
    await refresh().catch(update);
    document.querySelector("#differences").scrollIntoView();
  }
});
