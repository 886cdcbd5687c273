// Times one step beside onnxruntime-web, on the data of `src/steps.rs`, and prints a JSON record:
//   node web.mjs devices.wasm FOLDER NAME:SIZES
// FOLDER has onnxruntime-web's `node_modules`, and the models of `web_models.py`.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const [module, folder, step] = process.argv.slice(2);
const [name, sizeList] = step.split(":");
const sizes = sizeList.split(",").map(Number);
const ort = createRequire(join(folder, "package.json"))("onnxruntime-web");
ort.env.wasm.numThreads = 1;

let state = 1;
const next = () => (state = (Math.imul(state, 1664525) + 1013904223) | 0);
const codes = (length) => Int8Array.from({ length }, () => Math.max(next() >> 24, -127));
const floats = (length) => Float32Array.from({ length }, () => (next() >> 8) / 2097152);

const inputs = {
  quantize: ([length]) => [[floats(length), [length]]],
  add: ([length]) => [[codes(length), [length]], [codes(length), [length]]],
  matmul: ([rows, depth]) => [[codes(rows * depth), [rows, depth]]],
}[name](sizes);

// Codes are `u8` in one model and `i8` in the other, since either may be the faster.
async function peer(type) {
  const session = await ort.InferenceSession.create(readFileSync(join(folder, `${name}-${type}.onnx`)));
  const shift = type === "uint8" ? 128 : 0;
  const stored = (x) => (x instanceof Int8Array && shift ? Uint8Array.from(x, (code) => code + shift) : x);
  const feeds = Object.fromEntries(inputs.map(([x, shape], index) => [`x${index}`, new ort.Tensor(stored(x), shape)]));
  const run = () => session.run(feeds);
  return { run, output: Int8Array.from((await run()).y.data, (code) => code - shift), best: Infinity };
}

const { exports } = (await WebAssembly.instantiate(readFileSync(module))).instance;
exports[`prepare_${name}`](...sizes);
exports.run();
const ours = { run: exports.run, best: Infinity };
const peers = [await peer("int8"), await peer("uint8")];

for (let round = 0; round < 40; round++) {
  for (const contender of [ours, ...peers]) {
    for (let call = 0; call < 8; call++) {
      const start = performance.now();
      await contender.run();
      contender.best = Math.min(contender.best, performance.now() - start);
    }
  }
}

const output = new Int8Array(exports.memory.buffer, exports.output(), peers[0].output.length);
const agrees = peers.every((peer) => peer.output.every((code, at) => Math.abs(code - output[at]) <= 1));
const peerBest = Math.min(...peers.map((peer) => peer.best));
console.log(JSON.stringify({ agrees, our_microseconds: 1000 * ours.best, peer_microseconds: 1000 * peerBest }));
