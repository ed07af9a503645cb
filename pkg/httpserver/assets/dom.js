// The pages build everything through these, so text is never parsed as markup.

export const byId = (id) => document.getElementById(id);

// el makes an element. A child that is a string becomes text.
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// say sets an element's text only if it differs: a screen reader repeats a live
// region whenever it is written.
export function say(id, text) {
  const element = byId(id);
  if (element.textContent !== text) element.textContent = text;
}

// fill replaces an element's children only if they differ, which keeps a
// reader's selection and place.
export function fill(id, children) {
  const element = byId(id);
  const next = element.cloneNode();
  next.append(...children);
  if (!next.isEqualNode(element)) element.replaceChildren(...next.childNodes);
}

// offer marks a control as usable or not. Unlike `disabled`, it keeps the focus.
export const offer = (id, usable) => byId(id).setAttribute("aria-disabled", String(!usable));
export const offered = (id) => byId(id).getAttribute("aria-disabled") !== "true";
