// Loaded by every Node process of a test command: attaches pdebug's listener to whichever runner starts.

const LISTENERS = [
  { file: /\/jest-config\/build\/index\.js$/, listener: () => require("./jest.cjs") },
  { file: /\/mocha\/lib\/mocha\.c?js$/, listener: () => require("./mocha.cjs") },
];

function watchModules() {
  /** @type {any} */
  const modules = require("node:module").prototype;
  const load = modules.load;
  modules.load = /** @param {string} file */ function (file) {
    load.call(this, file);
    LISTENERS.find((it) => it.file.test(file))
      ?.listener()
      .attach(this.exports);
  };
}

/** Vitest is made of ES modules, which cannot be patched, so it gets a flag. */
function askVitest() {
  const [, script = "", command = ""] = process.argv;
  if (!/\/vitest(\.mjs)?$/.test(script) || ["bench", "init", "list"].includes(command)) return;
  const chosen = process.argv.some((word) => word.startsWith("--reporter"));
  const flags = [...(chosen ? [] : ["--reporter=default"]), `--reporter=${__dirname}/vitest.mjs`];
  const dashes = process.argv.indexOf("--");
  process.argv.splice(dashes < 0 ? process.argv.length : dashes, 0, ...flags);
}

/** A package's script may set NODE_OPTIONS anew, and needs the shims, which took themselves off PATH. */
function restoreShims() {
  const shims = `${process.env.PDEBUG_HOOKS}/bin`;
  const { PATH } = process.env;
  if (PATH && !PATH.includes(shims)) process.env.PATH = `${shims}:${PATH}`;
}

if (process.env.PDEBUG_HOOKS && require("node:worker_threads").isMainThread) {
  restoreShims();
  watchModules();
  askVitest();
  require("./node-test.cjs").attach();
}
