// Views describe elements, and Preact changes only what differs, so focus, scroll and typing survive any redraw.
// Strings become text nodes, so nothing from a video or a feed can be markup.

// @ts-types="../vendor/preact/used.d.ts"
import { Component, h as createElement } from "../vendor/preact/preact.js";
import { redrawAround } from "./store.js";

/**
 * Preact's `h`, except that handlers redraw the screen, a link leads only to the web, and `false` leaves an attribute
 * out. Give a text box a `defaultValue`: Preact would put a `value` back over what is being typed.
 * @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Child}
 */
export function h(tag, attributes = {}, ...children) {
  /** @type {Record<string, unknown>} */
  const props = { children };
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on") && typeof value === "function") {
      props[name] = (/** @type {Event} */ event) => redrawAround(() => value(event, event.currentTarget));
    } else if (name === "href" ? isWebAddress(String(value)) : value !== false || name === "checked") {
      props[name] = value;
    }
  }
  return createElement(tag, props);
}

/** @param {string} address */
function isWebAddress(address) {
  try {
    return ["http:", "https:"].includes(new URL(address, location.href).protocol);
  } catch {
    return false;
  }
}

/** @extends {Component<{inputs: unknown[], build: () => Child}>} */
class Lazy extends Component {
  /** @param {{inputs: unknown[]}} next */
  shouldComponentUpdate(next) {
    return next.inputs.some((input, index) => input !== this.props.inputs[index]);
  }

  render() {
    return this.props.build();
  }
}

/**
 * It is described again only when one of `inputs` is another value.
 * @type {(inputs: unknown[], build: () => Child) => Child}
 */
export const lazy = (inputs, build) => createElement(Lazy, { inputs, build });
