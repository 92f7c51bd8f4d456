// Makes elements, and brings those on the page up to date. Strings only ever become text nodes.

/** The characters that reorder text or hide in it, which the terminal also spells out. */
const HIDDEN = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]/gu;
const SHORT_ESCAPES = { "\n": "\\n", "\t": "\\t" };

const spell = (letter) => SHORT_ESCAPES[letter] ?? `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** An element. Children may be nested in arrays, and those that are not strings or nodes are left out. */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  for (const child of children.flat(Number.POSITIVE_INFINITY)) {
    if (child instanceof Node) made.append(child);
    else if (child && typeof child === "string") made.append(child.replace(HIDDEN, spell));
  }
  return made;
}

/** Gives `parent` these children. It changes only what differs, so focus, selected text and scroll stay. */
export function show(parent, ...children) {
  updateChildren(parent, element("div", {}, children));
}

function updateChildren(parent, model) {
  const keyOf = (node, index) => `${node.nodeName} ${node.dataset?.key ?? `#${index}`}`;
  const spare = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const wanted = [...model.childNodes].map((node, index) => {
    const old = spare.get(keyOf(node, index));
    spare.delete(keyOf(node, index));
    return old ? update(old, node) : node;
  });
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();

  const focused = document.activeElement;
  wanted.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
  // A node loses the focus when it is moved.
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
}

function update(node, model) {
  if (node.isEqualNode(model)) return node;
  if (node instanceof Text) {
    node.data = model.data;
    return node;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) node.setAttribute(name, value);
  updateChildren(node, model);
  return node;
}
