// Debian 12 has node 18, where tail calls are still experimental.
if (parseInt(process.versions.node) < 20) require("v8").setFlagsFromString("--experimental-wasm-return_call");

// Prints what `run` returns for each module in the file that node.rs wrote.
exports.forEachModule = (run) => {
  const bundle = require("fs").readFileSync(process.argv[2]);
  const lines = [];
  for (let at = 0; at < bundle.length; ) {
    const end = at + 4 + bundle.readUInt32LE(at);
    lines.push(run(new WebAssembly.Module(bundle.subarray(at + 4, end))));
    at = end;
  }
  console.log(lines.join("\n"));
};

// How a call ends.
exports.outcome = (call) => {
  try {
    return call();
  } catch (error) {
    if (error instanceof WebAssembly.Exception) return "threw";
    if (error instanceof WebAssembly.RuntimeError) return "trapped";
    throw error;
  }
};
