// A file's hash says whether it is here already. Browsers' own takes only a whole file, and only over https.

// @ts-types="../vendor/noble-hashes/used.d.ts"
import { sha256 as algorithm } from "../vendor/noble-hashes/sha2.js";

const PIECE_BYTES = 1 << 22;

/** @type {(file: Blob, onProgress: (share: number) => void) => Promise<string>} */
export async function sha256(file, onProgress) {
  const hash = algorithm.create();
  for (let at = 0; at < file.size; at += PIECE_BYTES) {
    hash.update(new Uint8Array(await file.slice(at, at + PIECE_BYTES).arrayBuffer()));
    onProgress(at / file.size);
  }
  return Array.from(hash.digest(), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
