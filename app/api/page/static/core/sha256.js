// A file's hash says whether it is here already. Browsers' own takes only a whole file, and only over https.

const PIECE_BYTES = 1 << 22;
const PRIMES = Array.from({ length: 310 }, (_, index) => index + 2)
  .filter((number, _, all) => all.every((other) => other >= number || number % other));
/** @param {number} root */
const fractionBits = (root) => (root % 1) * 2 ** 32;
const ROUND_CONSTANTS = Int32Array.from(PRIMES, (prime) => fractionBits(Math.cbrt(prime)));
const FIRST_STATE = Int32Array.from(PRIMES.slice(0, 8), (prime) => fractionBits(Math.sqrt(prime)));

/** @type {(word: number, bits: number) => number} */
const turned = (word, bits) => (word >>> bits) | (word << (32 - bits));

/**
 * @param {Blob} file
 * @param {(share: number) => void} onProgress
 */
export async function sha256(file, onProgress) {
  const state = FIRST_STATE.slice();
  const wholeBlocks = file.size - (file.size % 64);
  for (let at = 0; at < wholeBlocks; at += PIECE_BYTES) {
    absorb(state, await file.slice(at, Math.min(at + PIECE_BYTES, wholeBlocks)).arrayBuffer());
    onProgress(at / file.size);
  }
  const rest = new Uint8Array(await file.slice(wholeBlocks).arrayBuffer());
  const padded = new Uint8Array(rest.length < 56 ? 64 : 128);
  padded.set([...rest, 0x80]);
  new DataView(padded.buffer).setBigUint64(padded.length - 8, BigInt(file.size) * 8n);
  absorb(state, padded.buffer);
  return Array.from(state, (word) => (word >>> 0).toString(16).padStart(8, "0")).join("");
}

/** @type {(state: Int32Array, blocks: ArrayBuffer) => void} */
function absorb(state, blocks) {
  const view = new DataView(blocks);
  const words = new Int32Array(64);
  for (let block = 0; block < blocks.byteLength; block += 64) {
    let a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
    for (let round = 0; round < 64; round++) {
      words[round] = round < 16 ? view.getInt32(block + round * 4) : scheduled(words, round);
      const choice = (e & f) ^ (~e & g);
      const first = (h + (turned(e, 6) ^ turned(e, 11) ^ turned(e, 25)) + choice + ROUND_CONSTANTS[round]) | 0;
      const sum = (first + words[round]) | 0;
      const second = ((turned(a, 2) ^ turned(a, 13) ^ turned(a, 22)) + ((a & b) ^ (a & c) ^ (b & c))) | 0;
      h = g, g = f, f = e, e = (d + sum) | 0, d = c, c = b, b = a, a = (sum + second) | 0;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
    state[4] += e, state[5] += f, state[6] += g, state[7] += h;
  }
}

/** @type {(words: Int32Array, round: number) => number} */
function scheduled(words, round) {
  const early = words[round - 15], late = words[round - 2];
  const mixed = (turned(early, 7) ^ turned(early, 18) ^ (early >>> 3)) +
    (turned(late, 17) ^ turned(late, 19) ^ (late >>> 10));
  return (words[round - 16] + words[round - 7] + mixed) | 0;
}
