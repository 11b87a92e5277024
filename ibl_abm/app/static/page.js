// Sends what the viewer does to Python, one message at a time, and shows the HTML that comes back.

/** Make `old`'s children like `fresh`'s. Elements are kept, so that focus and clicks survive. */
function update(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, at) => {
    const held = old.childNodes[at];
    if (!held) return old.append(node);
    if (held.isEqualNode(node)) return;
    const isSame = held.nodeName == node.nodeName && held.dataset?.key == node.dataset?.key;
    if (!isSame || !node.attributes) return held.replaceWith(node);
    for (const name of held.getAttributeNames()) if (!node.hasAttribute(name)) held.removeAttribute(name);
    for (const { name, value } of node.attributes) if (held.getAttribute(name) != value) held.setAttribute(name, value);
    update(held, node);
  });
}

function save(name, file) {
  const href = URL.createObjectURL(new Blob([file]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Run the page in an element. `ask` takes a message, and promises the reply and any file. */
export function show(root, ask) {
  const edited = new WeakSet(); // controls that hold something which Python has not yet answered
  let queue = Promise.resolve(), waiting = 0, timer;

  function send(message, answered) {
    clearTimeout(timer);
    root.ariaBusy = Boolean(++waiting);
    queue = queue.then(async () => {
      const [reply, file] = await ask(message);
      answered?.();
      update(root, Object.assign(document.createElement("template"), { innerHTML: reply.html }).content);
      for (const control of root.querySelectorAll("[data-text]")) {
        if (!edited.has(control) && control.value !== control.dataset.text) control.value = control.dataset.text;
      }
      if (reply.file) save(reply.file, file);
      root.ariaBusy = Boolean(--waiting);
      if (reply.pause != null && !waiting && root.isConnected) timer = setTimeout(send, reply.pause, { action: "tick" });
    }).catch(reportError);
  }

  root.classList.add("ibl");
  root.addEventListener("click", ({ target }) => target.dataset.action && send({ action: target.dataset.action }));
  root.addEventListener("input", ({ target }) => {
    edited.add(target);
    if (target.type == "range") target.previousElementSibling.value = target.value;
  });
  root.addEventListener("change", ({ target }) => {
    const text = target.value;
    edited.add(target);
    send({ action: "enter", control: target.name, text }, () => target.value == text && edited.delete(target));
  });
  root.addEventListener("focusout", ({ target }) => target.value == target.dataset.text && edited.delete(target));
  root.addEventListener("keydown", (event) => {
    const { target, key } = event;
    // On a closed menu, an arrow key would load each scenario that it passes.
    if (target.name == "scenario/scenario" && key.startsWith("Arrow")) {
      event.preventDefault();
      target.showPicker?.();
    } else if (target.type == "textarea" && key == "Enter" && !event.shiftKey) {
      event.preventDefault();
      target.blur();
    }
  });
  send({ action: "show" });
}

/** The same in a notebook, where several cells may show one widget. */
export default {
  render({ model, el }) {
    show(el.appendChild(document.createElement("div")), (message) => new Promise((resolve) => {
      const id = Math.random().toString();
      model.on("msg:custom", function heard(reply, buffers) {
        if (reply.id != id) return;
        model.off("msg:custom", heard);
        resolve([reply, buffers?.[0]]);
      });
      model.send({ ...message, id });
    }));
  },
};
