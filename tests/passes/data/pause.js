// Runs modules that have been through Asyncify, and unwinds and rewinds at each call of `pause`.
const { forEachModule, outcome } = require("./bundle.js");

const [NORMAL, UNWINDING] = [0, 1];
const BUFFER = 16;
const MOST_PAUSES = 20;

forEachModule((module) => {
  const trace = [];
  const pause = (label) => {
    if (exports.asyncify_get_state() === NORMAL) return exports.asyncify_start_unwind(BUFFER);
    exports.asyncify_stop_rewind();
    trace.push(label);
  };
  const { exports } = new WebAssembly.Instance(module, { host: { pause } });
  new Int32Array(exports.memory.buffer, BUFFER).set([BUFFER + 8, 4096]);
  const run = () => {
    for (let pauses = 0; pauses < MOST_PAUSES; pauses++) {
      const result = exports.run();
      if (exports.asyncify_get_state() !== UNWINDING) return result;
      exports.asyncify_stop_unwind();
      exports.asyncify_start_rewind(BUFFER);
    }
    return "endless";
  };
  trace.push(outcome(run));
  return trace.join(" ");
});
