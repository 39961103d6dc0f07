import { h } from "./core/elements.js";
import { table } from "./parts/widgets.js";
// @ts-types="./vendor/preact/used.d.ts"
import { render } from "./vendor/preact/preact.js";

/**
 * @typedef {object} Schema
 * @property {string} [$ref]
 * @property {Schema[]} [anyOf]
 * @property {string[]} [enum]
 * @property {Schema} [items]
 * @property {Record<string, Schema>} [properties]
 * @property {Schema | boolean} [additionalProperties]
 * @property {string} [format]
 * @property {string} [type]
 */

/** @typedef {{content?: Record<string, {schema: Schema}>}} Body */

/**
 * @typedef {object} Endpoint
 * @property {string} [description]
 * @property {{name: string, schema: Schema, description?: string}[]} [parameters]
 * @property {Body} [requestBody]
 * @property {Record<string, Body>} responses
 */

const response = await fetch("openapi.json");
/** @type {{paths: Record<string, Record<string, Endpoint>>, components: {schemas: Record<string, Schema>}}} */
const api = await response.json();

/** @param {Schema} schema */
function resolved(schema) {
  const name = schema.$ref?.split("/").at(-1);
  return name ? api.components.schemas[name] : schema;
}

/**
 * A schema as the JSON that it describes, with types for values.
 * @param {Schema} reference
 * @returns {unknown}
 */
function shape(reference) {
  const schema = resolved(reference);
  if (schema.anyOf) return shape(schema.anyOf[0]);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return [shape(schema.items)];
  if (schema.properties) {
    const fields = Object.entries(schema.properties).map(([name, value]) => [name, shape(value)]);
    return Object.fromEntries(fields);
  }
  if (typeof schema.additionalProperties === "object") return { "…": shape(schema.additionalProperties) };
  return schema.format ?? schema.type;
}

/** @type {(title: string, body?: Body) => Child} */
function examples(title, body) {
  return Object.entries(body?.content ?? {}).map(([type, { schema }]) => [
    h("h2", {}, `${title}: ${type}`),
    h("pre", {}, JSON.stringify(shape(schema), null, 2)),
  ]);
}

/** @type {(title: string, endpoint: Endpoint) => Child} */
function endpointCard(title, { description, parameters = [], requestBody, responses }) {
  const [status, answer] = Object.entries(responses)[0];
  const rows = parameters.map(({ name, schema, description }) => {
    return { key: name, cells: [h("code", {}, name), String(shape(schema)), description] };
  });
  return h(
    "details",
    { class: "card" },
    h("summary", {}, h("code", {}, title), h("small", { class: "block" }, description)),
    rows.length > 0 && table(["Parameter", "Type", ""], rows, "parameters"),
    examples("Request", requestBody),
    examples(status, answer),
  );
}

const cards = Object.entries(api.paths).map(([path, methods]) => {
  return Object.entries(methods).map(([method, endpoint]) => endpointCard(`${method.toUpperCase()} ${path}`, endpoint));
});
render([h("h1", {}, "API"), cards], document.getElementsByTagName("main")[0]);
