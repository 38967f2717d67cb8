// The browser's half of SearchPanel. Names reach the page only as text, never as HTML.
const PIECE = 1 << 20;
const MOST_MEGABYTES = 500;
const SIDES = ["top", "left", "height", "width"];

const PANEL = `
<div class="row">
  <input name="find" type="search" placeholder="Filter by name" aria-label="Filter by name">
  <select name="pick" aria-label="Indexed image"></select>
  <button name="browse">Upload…</button><input name="upload" type="file" hidden>
  <label>Results <input name="count" type="number" min="1"></label>
  <button name="refine">Refine</button><span class="round" role="status"></span>
</div>
<div class="message" role="alert"></div>
<div class="body">
  <div class="query">
    <div class="frame"><img alt="Query image" draggable="false"><div class="box"></div></div>
    <div class="caption"></div>
    <div class="row" role="group" aria-label="Box in pixels">
      ${SIDES.map((side) => `<label>${side} <input name="${side}" type="number" min="0"></label>`).join("")}
      <button name="clear">Whole image</button>
    </div>
  </div>
  <ol aria-label="Results, best first"></ol>
</div>`;
const RESULT = `<img><div class="name"></div><div class="distance"></div>
<label><input type="checkbox" value="relevant"> relevant</label>
<label><input type="checkbox" value="irrelevant"> irrelevant</label>
<button>Use as query</button>`;

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "texlib-panel mathjax_ignore tex2jax_ignore";
  root.dataset.lmSuppressShortcuts = "true"; // or typing in the list would run notebook commands
  root.innerHTML = PANEL;
  const part = (name) => root.querySelector(`.${name}`);
  const control = (name) => root.querySelector(`[name=${name}]`);
  const picture = root.querySelector(".frame img");
  const marks = new Map();
  let searches, anchor, typing;

  function act(action, details, buffers) {
    root.ariaBusy = "true";
    model.send({ action, ...details }, undefined, buffers);
  }

  function drawBox(box) {
    const [height, width] = model.get("_query").shape ?? [1, 1];
    part("box").hidden = !box;
    (box ?? [0, 0, height, width]).forEach((value, k) => {
      part("box").style[SIDES[k]] = `${(100 * value) / (k % 2 ? width : height)}%`;
      control(SIDES[k]).value = value;
    });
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
  picture.onpointermove = (event) => anchor && drawBox(dragged(event));
  picture.onpointerup = (event) => anchor && act("box", { box: dragged(event) });
  picture.onlostpointercapture = () => (anchor = null);

  const typedBox = () => SIDES.map((side) => Number(control(side).value));
  for (const side of SIDES) control(side).onkeydown = ({ key }) => key === "Enter" && act("box", { box: typedBox() });
  control("clear").onclick = () => act("box", { box: null });
  control("count").onchange = ({ target }) => act("top", { top: Number(target.value) });
  control("pick").onchange = ({ target }) => act("pick", { key: target.value });
  control("find").oninput = control("find").onfocus = () => {
    clearTimeout(typing);
    typing = setTimeout(() => act("find", { text: control("find").value }), 200);
  };
  control("refine").onclick = () => {
    const marked = (kind) => model.get("_results").map(({ key }) => key).filter((key) => marks.get(key) === kind);
    act("refine", { relevant: marked("relevant"), irrelevant: marked("irrelevant") });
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
    for (const tick of root.querySelectorAll("li input")) tick.checked = marks.get(tick.dataset.key) === tick.value;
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
      tick.ariaLabel = `${tick.value}: ${name}`;
      tick.dataset.key = key;
      tick.onchange = () => (marks.set(key, tick.checked && tick.value), showTicks());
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
      root.querySelector("ol").replaceChildren(...results.map(resultItem));
      showTicks();
    },
    _status(status) {
      if (searches !== status.searches) marks.clear(); // each round has its own ticks
      searches = status.searches;
      showTicks();
      drawBox(status.box);
      Object.assign(control("count"), { value: status.top, max: status.most });
      part("round").textContent = status.round ? `Round ${status.round}` : "";
      part("message").textContent = status.message;
      root.ariaBusy = "false";
    },
  };
  for (const [name, update] of Object.entries(show)) {
    model.on(`change:${name}`, () => update(model.get(name)));
    update(model.get(name));
  }
}

export default { render };
