// Labels and file names enter the page only through `append`, which keeps them text.

const MOST_CARDS = 60;
const MOST_SCORES = 8;
const NO_ANSWER = "The server does not answer. Is it still running?";

const byId = id => document.getElementById(id);
let model = null;
let queue = Promise.resolve();

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

async function ask(route, options = {}) {
  const token = byId("token").value;
  try {
    const response = await fetch(route, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
    return { status: response.status, body: await response.json() };
  } catch {
    return { status: 0, body: { detail: NO_ANSWER } };
  }
}

async function connect() {
  const { status, body } = await ask("model");
  model = status === 200 ? body : null;
  const problem = status === 401 ? byId("token").value && "That token is wrong." : body.detail;
  Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
  byId("lock").hidden = status !== 401;
  byId("zone").hidden = !model;
  if (!model) return;
  byId("synthetic").hidden = !model.synthetic;
  const facts = [model.recipe, `model ${model.model}`, model.task, `${model.labels.length} labels`];
  document.querySelector(".facts").replaceChildren(...facts.map(fact => element("li", "", fact)));
}

function verdict(row) {
  const kind = label => (!model.normal_label ? "" : label === model.normal_label ? "good" : "bad");
  const tags = row.labels.map(label => element("span", `tag label ${kind(label)}`, label));
  if (!tags.length) tags.push(element("span", "soft", "no label "));
  if (row.review) tags.push(element("span", "tag warn", "needs review"));

  const notes = [row.path?.map(step => step.node).join(" › "), row.sure_of && `Sure of ${row.sure_of}`, row.hint];
  const ranked = Object.entries(row.scores).sort((one, other) => other[1] - one[1]);
  const shown = ranked.filter(([label], place) => place < MOST_SCORES || row.labels.includes(label));
  const cells = shown.flatMap(([label, score]) => {
    const bar = element("i", "");
    bar.style.setProperty("--share", `${100 * score}%`);
    return [element("span", "", label), bar, element("span", "", score.toFixed(2))];
  });
  return [
    element("p", "", ...tags),
    ...notes.filter(Boolean).map(note => element("p", "soft", note)),
    element("div", "scores", ...cells),
  ];
}

async function outcome(file) {
  const failure = cause => [element("p", "bad", cause)];
  if (file.size > model.max_upload_mb * 1e6) return failure(`Larger than the limit of ${model.max_upload_mb} MB.`);
  const { status, body } = await ask("predict", { method: "POST", body: file });
  return status === 200 ? verdict(body[0]) : failure(body.predictions?.[0].error ?? body.detail);
}

function card(file) {
  const photo = Object.assign(new Image(), { alt: "", loading: "lazy", src: URL.createObjectURL(file) });
  photo.onerror = () => (photo.hidden = true); // the server reads formats that browsers do not
  const waiting = element("p", "soft waiting", "Waiting…");
  // One at a time, so that a large drop leaves the server's other places to the cameras.
  queue = queue.then(async () => waiting.replaceWith(...(await outcome(file))));
  return element("article", "card", photo, element("p", "", element("b", "", file.name)), waiting);
}

function label(files) {
  if (!model) return;
  const results = byId("results");
  results.prepend(...[...files].map(card));
  for (const old of [...results.children].slice(Math.max(MOST_CARDS, files.length))) {
    URL.revokeObjectURL(old.firstChild.src);
    old.remove();
  }
}

function drag(event) {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") label(event.dataTransfer.files);
}

for (const type of ["dragover", "dragleave", "drop"]) document.addEventListener(type, drag);
byId("chooser").onchange = ({ target }) => {
  label(target.files);
  target.value = ""; // so that the same file can be chosen again
};
byId("lock").onsubmit = event => {
  event.preventDefault();
  connect();
};
connect();
