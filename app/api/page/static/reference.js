import { h, table } from "./dom.js";

const api = await (await fetch("openapi.json")).json();
const resolved = (schema) => (schema.$ref ? api.components.schemas[schema.$ref.split("/").at(-1)] : schema);

// A schema as the JSON that it describes, with types for values.
function shape(reference) {
  const schema = resolved(reference);
  if (schema.anyOf) return shape(schema.anyOf[0]);
  if (schema.enum) return schema.enum.join(" | ");
  if (schema.items) return [shape(schema.items)];
  if (schema.properties) return Object.fromEntries(Object.entries(schema.properties).map(([name, value]) => [name, shape(value)]));
  return typeof schema.additionalProperties === "object" ? { "…": shape(schema.additionalProperties) } : (schema.format ?? schema.type);
}

const bodies = (title, content = {}) =>
  Object.entries(content).map(([type, { schema }]) => [h("h2", {}, `${title}: ${type}`), h("pre", {}, JSON.stringify(shape(schema), null, 2))]);

for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, { description, parameters = [], requestBody, responses }] of Object.entries(methods)) {
    const [status, answer] = Object.entries(responses)[0];
    const rows = parameters.map((parameter) => [h("code", {}, parameter.name), shape(parameter.schema).toString(), parameter.description ?? ""]);
    const summary = h("summary", {}, h("code", {}, `${method.toUpperCase()} ${path}`), h("small", { class: "block" }, description));
    const details = [rows.length > 0 && table(["Parameter", "Type", ""], rows), bodies("Request", requestBody?.content), bodies(status, answer.content)];
    document.querySelector("main").append(h("details", { class: "job" }, summary, details));
  }
}
