// The browser's half of SearchPanel: it draws the kernel's state and sends back what the user does.
// Names reach the page only as text, never as HTML.
const PIECE = 1 << 20;
const MOST_MEGABYTES = 500;
const PATIENCE = 3000; // milliseconds for the kernel to say that it has heard
const SILENT = "The kernel does not answer. If it was restarted, run this cell again; if it is busy, wait.";
const SIDES = ["top", "left", "height", "width"];
const KINDS = { true: "relevant", false: "irrelevant" };

const PANEL = `
<div class="bar">
  <div class="row">
    <input name="find" type="search" placeholder="Filter by name" aria-label="Filter by name">
    <select name="pick" aria-label="Indexed image"></select>
    <button name="browse">Upload…</button><input name="upload" type="file" hidden>
    <label>Results <input name="count" type="number" min="1"></label>
    <button name="refine">Refine</button><button name="undo">Undo</button><button name="save">Download CSV</button>
    <span class="round" role="status"></span>
  </div>
  <div class="message" role="alert"></div>
</div>
<div class="body">
  <div class="query">
    <div class="frame"><img alt="Query image" draggable="false"><div class="box"></div></div>
    <div class="caption"></div>
    <div class="row">
      <span class="row sides" role="group" aria-label="Box in pixels">
        ${SIDES.map((side) => `<label>${side} <input name="${side}" type="number" min="0"></label>`).join("")}
      </span>
      <button name="clear">Whole image</button>
    </div>
    <div class="row marks" role="group" aria-label="Marks"></div>
  </div>
  <ol aria-label="Results, best first"></ol>
</div>`;
const RESULT = `<img><div class="name"></div><div class="distance"></div>
<label><input type="checkbox" value="true"> relevant</label>
<label><input type="checkbox" value="false"> irrelevant</label>
<button>Use as query</button>`;

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "texlib-panel mathjax_ignore tex2jax_ignore";
  root.dataset.lmSuppressShortcuts = "true"; // or typing in the list would run notebook commands
  root.innerHTML = PANEL;
  const part = (name) => root.querySelector(`.${name}`);
  const control = (name) => root.querySelector(`[name=${name}]`);
  const picture = root.querySelector(".frame img");
  const edited = new Set(); // fields that hold something not yet sent, which an answer must not overwrite
  let anchor, typing, silence;
  let unanswered = 0;

  function giveUp() {
    silence = null;
    unanswered = 0;
    root.ariaBusy = "false";
    part("message").textContent = SILENT;
  }

  function act(action, details, buffers) {
    root.ariaBusy = "true";
    unanswered += 1;
    silence ??= setTimeout(giveUp, PATIENCE);
    try {
      model.send({ action, ...details }, undefined, buffers);
    } catch {
      giveUp();
    }
  }
  model.on("msg:custom", () => {
    clearTimeout(silence);
    silence = null;
    unanswered = Math.max(unanswered - 1, 0);
  });

  // The notebook would take Enter and the arrows for itself. Shift+Enter still runs the cell.
  root.onkeydown = (event) => {
    if (!(event.key === "Enter" && event.shiftKey)) event.stopPropagation();
  };

  function onEnter(element, respond) {
    element.addEventListener("keydown", ({ key }) => key === "Enter" && respond());
  }

  // Drawing replaces elements, so the focus goes to the new one that does the same, or else to `fallback`.
  function replace(parent, children, fallback) {
    const focused = parent.contains(document.activeElement) && document.activeElement.ariaLabel;
    parent.replaceChildren(...children);
    if (!focused) return;
    const same = [...parent.querySelectorAll("input, button")].find(({ ariaLabel }) => ariaLabel === focused);
    (same ?? parent.querySelector("input, button") ?? fallback).focus();
  }

  function drawBox(box) {
    const [height, width] = model.get("_query").shape ?? [1, 1];
    part("box").hidden = !box;
    box?.forEach((value, k) => (part("box").style[SIDES[k]] = `${(100 * value) / (k % 2 ? width : height)}%`));
  }

  function showBox(box) {
    drawBox(box);
    (box ?? [0, 0, ...(model.get("_query").shape ?? [])]).forEach((value, k) => (control(SIDES[k]).value = value));
  }

  function pixel({ clientX, clientY }) {
    const { top, left, height, width } = picture.getBoundingClientRect();
    const shares = [(clientY - top) / height, (clientX - left) / width];
    return shares.map((share, k) => Math.round(Math.min(1, Math.max(0, share)) * model.get("_query").shape[k]));
  }

  function dragged(event) {
    if (Math.hypot(event.clientX - anchor.x, event.clientY - anchor.y) < 4) return null; // a click
    const [[y0, x0], [y1, x1]] = [anchor.pixel, pixel(event)];
    return [Math.min(y0, y1), Math.min(x0, x1), Math.abs(y1 - y0), Math.abs(x1 - x0)];
  }

  picture.onpointerdown = (event) => {
    if (event.button !== 0) return;
    anchor = { x: event.clientX, y: event.clientY, pixel: pixel(event) };
    picture.setPointerCapture(event.pointerId);
  };
  picture.onpointermove = (event) => {
    if (anchor) showBox(dragged(event) ?? model.get("_status").box);
  };
  picture.onpointerup = (event) => {
    if (anchor && dragged(event)) act("box", { box: dragged(event) });
  };
  picture.onlostpointercapture = () => (anchor = null);

  const typedBox = () => SIDES.map((side) => Number(control(side).value));
  const sendBox = () => edited.delete("box") && act("box", { box: typedBox() });
  part("sides").oninput = () => (edited.add("box"), drawBox(typedBox()));
  part("sides").addEventListener("focusout", ({ relatedTarget }) => part("sides").contains(relatedTarget) || sendBox());
  onEnter(part("sides"), sendBox);
  control("clear").onclick = () => act("box", { box: null });

  const sendCount = () => edited.delete("count") && act("top", { top: Number(control("count").value) });
  control("count").oninput = () => edited.add("count");
  control("count").onchange = sendCount;
  onEnter(control("count"), sendCount);

  control("pick").onchange = ({ target }) => act("pick", { key: target.value });
  control("find").oninput = control("find").onfocus = () => {
    clearTimeout(typing);
    typing = setTimeout(() => act("find", { text: control("find").value }), 200);
  };
  for (const action of ["refine", "undo"]) {
    control(action).onclick = ({ detail: clicks }) => {
      if (clicks < 2) act(action);
    };
  }
  control("save").onclick = () => {
    const href = `data:text/csv;charset=utf-8,${encodeURIComponent(model.get("_csv"))}`;
    Object.assign(document.createElement("a"), { href, download: "hits.csv" }).click();
  };
  control("browse").onclick = () => control("upload").click();
  control("upload").onchange = async ({ target }) => {
    const [file] = target.files;
    target.value = ""; // so that the same file can be chosen again
    if (!file) return;
    try {
      if (file.size > MOST_MEGABYTES * 1e6) throw Error(`it is over ${MOST_MEGABYTES} MB; give SearchPanel its path`);
      const bytes = await file.arrayBuffer();
      for (let start = 0; start === 0 || start < file.size; start += PIECE) {
        const last = start + PIECE >= file.size;
        act("upload", { name: file.name, start, last }, [bytes.slice(start, start + PIECE)]);
      }
    } catch (error) {
      part("message").textContent = `cannot upload ${file.name}: ${error.message}`;
    }
  };

  function showTicks() {
    const verdicts = new Map(model.get("_status").marks.map(([key, , verdict]) => [key, String(verdict)]));
    for (const tick of root.querySelectorAll("li input")) tick.checked = verdicts.get(tick.dataset.key) === tick.value;
  }

  function markButton([key, name, verdict]) {
    return Object.assign(document.createElement("button"), {
      textContent: `${KINDS[verdict]}: ${name} ✕`,
      ariaLabel: `Remove the mark on ${name}`,
      onclick: ({ detail: clicks }) => void (clicks < 2 && act("mark", { key, verdict: null })),
    });
  }

  function resultItem({ key, name, distance, jpeg }, place) {
    const item = Object.assign(document.createElement("li"), { innerHTML: RESULT });
    const [image, title, figure, , , button] = item.children;
    Object.assign(image, { src: `data:image/jpeg;base64,${jpeg}`, alt: `${name}, matching area outlined` });
    title.textContent = `${place + 1}. ${name}`;
    figure.textContent = `distance ${distance}`;
    button.ariaLabel = `Use as query: ${name}`;
    button.onclick = () => act("pick", { key });
    for (const tick of item.querySelectorAll("input")) {
      tick.ariaLabel = `${KINDS[tick.value]}: ${name}`;
      tick.dataset.key = key;
      tick.onchange = () => act("mark", { key, verdict: tick.checked ? tick.value === "true" : null });
    }
    return item;
  }

  const show = {
    _choices({ listed, found, total }) {
      const first = listed.length < found ? `, first ${listed.length} listed` : "";
      const heading = Object.assign(new Option(`Pick from ${found} of ${total}${first}`, ""), { disabled: true });
      control("pick").replaceChildren(heading, ...listed.map(([key, name]) => new Option(name, key)));
      control("pick").selectedIndex = 0;
    },
    _query({ name, shape, jpeg }) {
      part("query").hidden = !jpeg;
      if (!jpeg) return;
      picture.src = `data:image/jpeg;base64,${jpeg}`;
      part("caption").textContent = `${name}, ${shape.join("×")}. Drag a box, or type one and press Enter.`;
      if (control("pick").selectedOptions[0]?.textContent !== name) control("pick").selectedIndex = 0;
    },
    _results(results) {
      replace(root.querySelector("ol"), results.map(resultItem), control("refine"));
      showTicks();
    },
    _status({ box, top, most, round, marks, waiting, undoable, message }) {
      if (unanswered) return; // a later answer will say more, and this one would undo a fresh tick
      showTicks();
      replace(part("marks"), marks.map(markButton), control("refine"));
      if (!edited.has("box") && !anchor) showBox(box);
      if (!edited.has("count")) Object.assign(control("count"), { value: top, max: most });
      control("undo").ariaDisabled = String(!undoable);
      const notes = [round && `Round ${round}`, waiting && `${waiting} ticked for the next round`];
      part("round").textContent = notes.filter(Boolean).join(", ");
      part("message").textContent = message;
      root.ariaBusy = "false";
    },
  };
  for (const [name, update] of Object.entries(show)) {
    model.on(`change:${name}`, () => update(model.get(name)));
    update(model.get(name));
  }
}

export default { render };
