// Runs Perfetto's WebAssembly trace processor, which expects a browser's worker, under Node.
// Usage: node perfetto_processor.js DIRECTORY REPLIES < requests
const fs = require("fs");
const path = require("path");

const directory = process.argv[2];
const replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
const worker = { location: { href: "file:///engine_bundle.js" } };

class LocalRequest {
  open(_method, url) {
    this.file = path.join(directory, path.basename(url));
  }
  send() {
    this.response = fs.readFileSync(this.file);
  }
}

Object.assign(globalThis, {
  self: worker,
  XMLHttpRequest: LocalRequest,
  WorkerGlobalScope: class {},
  importScripts() {},
});
// Hiding `process` and `require` keeps the bundle from taking its path for Node, which it was built without.
new Function("process", "require", fs.readFileSync(path.join(directory, "engine_bundle.js"), "utf8"))();

setTimeout(() => {
  worker.onmessage({ data: port });
  port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) });
  fs.writeFileSync(process.argv[3], Buffer.concat(replies));
}, 0);
