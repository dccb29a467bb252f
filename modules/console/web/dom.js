// The only way that anything reaches the page. A string always becomes a text node.

/** @typedef {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} Builder */

const HANDLERS = ["onclick", "onsubmit"];

/** @type {(namespace: string) => Builder} */
const builder =
  (namespace) =>
  (tag, attributes = {}, ...children) => {
    const [name, ...classes] = tag.split(".");
    const element = document.createElementNS(namespace, name);
    if (classes.length) element.setAttribute("class", classes.join(" "));
    for (const [key, value] of Object.entries(attributes)) {
      if (typeof value === "function") Reflect.set(element, key, value);
      else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : String(value));
    }
    element.append(...nodes(children));
    return element;
  };

/** `html("p.note", {title: "x"}, "text")` */
export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** @type {(child: Child) => Node[]} */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/**
 * Makes `parent` show `content`, and keeps the nodes that are still right, so that focus, selection and
 * typing outlast a refresh. A node with a `data-key` never turns into another.
 * @type {(parent: Element, content: Child) => void}
 */
export function show(parent, content) {
  const spare = [...parent.childNodes];
  const wanted = nodes(content).map((fresh) => {
    const at = spare.findIndex((old) => identity(old) === identity(fresh));
    return at < 0 ? fresh : update(spare.splice(at, 1)[0], fresh);
  });
  for (const node of spare) node.remove();
  wanted.forEach((node, at) => {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  });
}

/** @type {(old: Node, fresh: Node) => Node} */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) Reflect.set(old, name, Reflect.get(fresh, name));
  show(old, [...fresh.childNodes]);
  return old;
}
