// Elements are built only here. Strings become text nodes, so nothing from a video or a feed can be markup.

const SVG = new Set(["svg", "rect", "title", "g"]);

export function h(tag, attributes = {}, ...children) {
  const element = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name !== "href" || isWebAddress(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

function isWebAddress(value) {
  try {
    return ["http:", "https:"].includes(new URL(value, location.href).protocol);
  } catch {
    return false;
  }
}

export const outward = (href, ...children) => h("a", { href, target: "_blank", rel: "noopener noreferrer" }, children);

export const notice = (kind, ...children) => h("div", { class: `notice ${kind}`, role: kind === "error" && "alert" }, children);

export function table(headings, rows) {
  const head = h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)));
  const body = rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell ?? "–"))));
  return h("div", { class: "scroll", tabindex: 0 }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

let toastTimer;
export function toast(text) {
  const element = fill(document.getElementById("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), 5000);
}

// A form whose handler gets its fields, and whose errors appear under it.
export function form(attributes, handle, ...children) {
  const problem = h("div", { class: "wide" });
  async function onsubmit(event) {
    event.preventDefault();
    if (event.target.ariaBusy === "true") return;
    event.target.ariaBusy = "true";
    fill(problem);
    try {
      await handle(Object.fromEntries(new FormData(event.target)), event.target);
    } catch (error) {
      fill(problem, notice("error", error.message));
    }
    event.target.ariaBusy = "false";
  }
  return h("form", { ...attributes, onsubmit }, children, problem);
}

export const field = (label, attributes) => h("label", {}, label, h("input", attributes));
