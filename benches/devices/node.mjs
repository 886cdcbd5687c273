// Runs a test binary for wasm32-unknown-unknown, or checks files of vectors with this crate:
//   node node.mjs TEST.wasm
//   node node.mjs devices.wasm VECTORS.json...
// A panic traps, and so ends Node with an error.

import { readFileSync } from "node:fs";

const [module, ...files] = process.argv.slice(2);
const bytesAt = (start, length) => new Uint8Array(exports.memory.buffer, start >>> 0, length);
const testkit = { print: (start, length) => console.log(Buffer.from(bytesAt(start, length)).toString()) };
const { exports } = (await WebAssembly.instantiate(readFileSync(module), { testkit })).instance;

for (const content of files.map((file) => readFileSync(file))) {
  bytesAt(exports.add_file(content.length), content.length).set(content);
}
process.exitCode = files.length > 0 ? exports.check_files() : exports.main(0, 0);
