// A view describes what it wants with h, and render changes only what differs. Focus, selection and scrolling
// therefore outlast a live update. A string only ever becomes a text node or the value of an attribute.

const svgTags = new Set(["svg", "rect", "path"]);

// h describes an element, as in h("a.button", { href }, "Open"). The properties may be left out. Besides attributes
// they may be handlers (onclick), a style object, a key that tells siblings apart, and drawn, which is called with the
// element after each render. A child that is null, undefined or false keeps its place but shows nothing.
export function h(selector, ...rest) {
  const hasProps = rest[0]?.constructor === Object && !rest[0].tag;
  const props = hasProps ? { ...rest.shift() } : {};
  const [tag, ...classes] = selector.split(".");
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  const children = rest.flat(Infinity).map((child) => (child?.tag ? child : asText(child)));
  return { tag, props, children };
}

function asText(value) {
  return { tag: "#text", props: {}, text: value == null || value === false ? "" : String(value) };
}

const described = new WeakMap();

// render makes an element's children those of a description. It skips a part that is the same object as last time.
export function render(element, description) {
  const callbacks = [];
  patchChildren(element, description.children, callbacks);
  callbacks.forEach((call) => call());
}

function patchChildren(parent, wanted, callbacks) {
  const identity = (description, place) => `${description.tag} ${description.props.key ?? `at ${place}`}`;
  const identities = wanted.map(identity);
  const staying = new Set(identities);
  const present = new Map();
  [...parent.childNodes].forEach((node, place) => {
    const id = described.has(node) && identity(described.get(node), place);
    if (staying.delete(id)) present.set(id, node);
    else node.remove();
  });
  let next = parent.firstChild;
  wanted.forEach((description, place) => {
    const node = present.get(identities[place]) ?? create(description.tag);
    present.delete(identities[place]);
    patch(node, description, callbacks);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  });
}

function create(tag) {
  if (tag === "#text") return document.createTextNode("");
  return svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function patch(node, description, callbacks) {
  const old = described.get(node);
  if (old === description) return;
  described.set(node, description);
  if (description.tag === "#text") {
    if (old?.text !== description.text) node.data = description.text;
    return;
  }
  if (node.firstChild || description.children.length) patchChildren(node, description.children, callbacks);
  for (const name in { ...old?.props, ...description.props }) {
    const [before, value] = [old?.props[name], description.props[name]];
    if (name === "drawn") callbacks.push(() => value?.(node));
    else if (name !== "key" && value !== before) setProperty(node, name, value, before);
  }
}

function setProperty(node, name, value, before) {
  if (name === "style") {
    for (const part in { ...before, ...value }) node.style.setProperty(part, value?.[part] ?? "");
  } else if (name.startsWith("on") || name === "value" || name === "checked") {
    if (node[name] !== value) node[name] = value ?? "";
  } else if (value == null || (value === false && !name.startsWith("aria-"))) {
    node.removeAttribute(name);
  } else {
    node.setAttribute(name, value);
  }
}

let draw;
let due = false;

// start draws the page with the function, now and after each redraw.
export function start(drawPage) {
  draw = drawPage;
  draw();
}

// redraw draws the page again soon, once for any number of calls.
export function redraw() {
  if (due) return;
  due = true;
  setTimeout(() => {
    due = false;
    draw();
  });
}
