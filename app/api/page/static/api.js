export class Problem extends Error {
  constructor(status, body) {
    super(body?.detail ?? "saidwhen cannot be reached. Is it still running?");
    this.status = status;
    this.position = body?.position;
  }
}

export function address(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return `v1/${path}${query.size ? `?${query}` : ""}`;
}

export async function call(method, path, { params, body, signal } = {}) {
  const options = { method, signal, ...(body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) }) };
  let response;
  try {
    response = await fetch(address(path, params), options);
  } catch (error) {
    throw signal?.aborted ? error : new Problem(0);
  }
  const answer = await response.json().catch(() => null);
  signal?.throwIfAborted();
  if (response.status === 401) dispatchEvent(new Event("needs-key"));
  if (!response.ok) throw new Problem(response.status, answer);
  return answer;
}

export const get = (path, params, signal) => call("GET", path, { params, signal });

// fetch cannot report how much of a body has been sent.
export function upload(file, onProgress) {
  return new Promise((resolve, reject) => {
    const [request, body] = [new XMLHttpRequest(), new FormData()];
    body.append("file", file);
    request.open("POST", address("videos"));
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => (request.status === 202 ? resolve(request.response) : reject(new Problem(request.status, request.response)));
    request.send(body);
  });
}

export function useKey(key) {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `saidwhen_key=${encodeURIComponent(key.trim())}; SameSite=Strict${secure}`;
}

// Runs `refresh` now and then every few seconds, until the view is left.
export async function keepFresh(signal, refresh, onError) {
  while (!signal.aborted) {
    await refresh().catch((error) => signal.aborted || onError(error));
    await new Promise((resolve) => setTimeout(resolve, 3000));
  }
}
