/* Describes elements, and brings the document into line with a description.
 *
 * A string only ever becomes a text node or an attribute's value, so users' text cannot become markup.
 * Elements are kept from one drawing to the next, and with them focus, selection and scrolling. */

/** @typedef {Record<string, unknown>} Props `on...` is a listener, `key` an identity, and `style` an object. */
/** @typedef {{tag: string, props: Props, children: (View | string)[]}} View */
/** @typedef {View | string | number | boolean | null | undefined} Leaf */
/** @typedef {Leaf | {[at: number]: Content, length: number}} Content */

const SVG = "http://www.w3.org/2000/svg";

/* Control characters, and those that reorder the text around them. */
// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /\r(?!\n)|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** @type {WeakMap<Node, View | string>} */
const drawn = new WeakMap();

/** Spells out what would otherwise be invisible or misleading. @param {string} text */
export function printable(text) {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x100 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** @param {Content[]} content */
function flatten(content) {
  return /** @type {Leaf[]} */ (content.flat(8)).flatMap((leaf) => {
    if (typeof leaf === "boolean" || leaf === null || leaf === undefined || leaf === "") return [];
    return [typeof leaf === "number" ? String(leaf) : leaf];
  });
}

/**
 * @param {string} selector A tag and its classes: "td.number.wide".
 * @param {Props | null} [props]
 * @param {Content[]} content
 * @returns {View}
 */
export function h(selector, props, ...content) {
  const [tag, ...classes] = selector.split(".");
  if (props?.class) classes.push(String(props.class));
  return { tag, props: { ...props, class: classes.join(" ") || null }, children: flatten(content) };
}

/** @param {HTMLElement} element @param {string} name @param {unknown} value */
function setProp(element, name, value) {
  if (name === "style") {
    element.removeAttribute("style");
    for (const [property, text] of Object.entries(value ?? {})) element.style.setProperty(property, text);
  } else if (name.startsWith("on") || name === "value" || name === "checked") {
    if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? null);
  } else if (value === null || value === undefined || (value === false && !name.startsWith("aria-"))) {
    element.removeAttribute(name);
  } else if (name !== "key") {
    element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : printable(String(value)));
  }
}

/** @param {Node} node @param {View | string} view */
function update(node, view) {
  const before = drawn.get(node);
  if (before === view) return;
  drawn.set(node, view);
  if (typeof view === "string") {
    node.nodeValue = printable(view);
    return;
  }
  const element = /** @type {HTMLElement} */ (node);
  drawChildren(element, view.children); // First, so that a `select` has its options before its value.
  const old = typeof before === "object" ? before.props : {};
  for (const name of Object.keys({ ...old, ...view.props }))
    if (old[name] !== view.props[name]) setProp(element, name, view.props[name]);
}

/** Nodes of one identity stand in for each other, in order. @param {View | string | undefined} view */
function identity(view) {
  return typeof view === "object" ? `${view.tag} ${view.props.key ?? view.props.class}` : "";
}

/** @param {Element} parent @param {View | string} view */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode("");
  const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {Element} parent @param {(View | string)[]} views */
function drawChildren(parent, views) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (let node = parent.lastChild; node; node = node.previousSibling) {
    const name = identity(drawn.get(node));
    if (!spare.get(name)?.push(node)) spare.set(name, [node]);
  }
  const nodes = views.map((view) => spare.get(identity(view))?.pop() ?? create(parent, view));
  for (const unused of spare.values()) for (const node of unused) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, at) => {
    update(node, views[at]);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  });
}

/** @param {Element} root @param {Content[]} content */
export function draw(root, ...content) {
  const focused = document.activeElement;
  drawChildren(root, flatten(content));
  // A row that moves loses its focus.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement !== focused)
    focused.focus({ preventScroll: true });
}

/** A listener that is given its field's text. @param {(text: string) => void} listener */
export function withValue(listener) {
  return (/** @type {Event} */ event) => listener(/** @type {HTMLInputElement} */ (event.target).value);
}

/** A listener that takes the place of the browser's own action. @param {() => unknown} listener */
export function instead(listener) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    listener();
  };
}
