// Runs generated programs the way that fuzz/legacy.rs does on wasmtime.
const { forEachModule, outcome } = require("./bundle.js");

forEachModule((module) => {
  let trace = "";
  const record = (...args) => {
    trace += args.join(" ") + " ";
    return (args[0] + 1) | 0;
  };
  const { exports } = new WebAssembly.Instance(module, { host: { trace: record, mix: record } });
  const outcomes = [1, 2, 3].map((input) => outcome(() => exports.run(input)));
  outcomes.push(exports.digest(0));
  return trace + outcomes.join(" ");
});
