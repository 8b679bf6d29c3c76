// Observes this Node process through an inspector session on its own thread, where each request is answered at once.
'use strict';

const { Session } = require('node:inspector');
const { basename, join } = require('node:path');
const { inspect } = require('node:util');
const vm = require('node:vm');
const { Worker, isMainThread, threadId, workerData } = require('node:worker_threads');
const { countHit, plan, post } = require('./board.cjs');
const { describeScript, toPath, toUrl } = require('./source-map.cjs');

/** @typedef {import('node:inspector').Debugger.CallFrame} CallFrame */
/** @typedef {import('node:inspector').Debugger.Location} Location */
/** @typedef {import('node:inspector').Runtime.RemoteObject} RemoteObject */
/** @typedef {import('./source-map.cjs').Script} Script */

const MAX_FRAMES = 30;
const session = new Session();
/** @type {Map<string, {url: string, map?: string, script?: Script}>} */
const scripts = new Map();
/** @type {Map<string, number>} The spot of each breakpoint. */
const breakpoints = new Map();
/** @type {Set<string>} */
const posted = new Set();
/** @type {{spot: number, stepsLeft: number} | undefined} */
let walk;
/** The number of hits before the one at which the program is pausing. */
let earlier = 0;

/**
 * @param {string} method
 * @param {object} [params]
 * @returns {any} the result, or nothing if the request failed
 */
function ask(method, params = {}) {
  let answer;
  session.post(method, params, (_error, result) => (answer = result));
  return answer;
}

/** @param {object} sighting */
function postOnce(sighting) {
  const text = JSON.stringify(sighting);
  if (posted.size >= 1000 || posted.has(text)) return;
  posted.add(text);
  post(sighting);
}

const hooks = {
  /**
   * Each breakpoint's condition, which says whether to pause. A pause is slow, so hits that are only counted take none.
   * @param {number} spot
   * @param {() => unknown} holds
   */
  at(spot, holds) {
    let held;
    try {
      held = holds();
    } catch (error) {
      postOnce({ kind: 'passed', spot, error: String(error) });
      return false;
    }
    if (!held) {
      postOnce({ kind: 'passed', spot });
      return false;
    }
    earlier = countHit(spot);
    const { expressions, stop } = plan.spots[spot];
    return (expressions.length > 0 && earlier < plan.max_values) || (stop && earlier < plan.max_stops);
  },

  /** @param {unknown} value */
  show(value) {
    return inspect(value, { breakLength: Infinity, compact: true, maxArrayLength: 30, maxStringLength: 4000 });
  },

  dump() {
    const { prepareStackTrace, stackTraceLimit } = Error;
    Error.stackTraceLimit = MAX_FRAMES;
    Error.prepareStackTrace = (_error, sites) => sites;
    const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
    const stack = sites.flatMap((site) => {
      const name = site.getFileName() ?? '';
      const known = [...scripts.keys()].find((id) => scripts.get(id)?.url.endsWith(name.replaceAll(' ', '%20')));
      const script = name && known ? scriptOf(known) : describeScript(name, undefined);
      const origin = script?.origin((site.getLineNumber() ?? 1) - 1, (site.getColumnNumber() ?? 1) - 1);
      return origin && name !== __filename ? [{ function: site.getFunctionName() ?? '(anonymous)', ...origin }] : [];
    });
    const awaits = stack.length > 0 ? undefined : [...new Set(process.getActiveResourcesInfo())].join(', ');
    const name = `main (${basename(process.argv[1] ?? 'node')})`;
    post({ kind: 'threads', threads: [{ name, state: stack.length > 0 ? 'running' : 'idle', awaits, stack }] });
  },
};

/** @param {string} id */
function scriptOf(id) {
  const entry = scripts.get(id);
  if (entry) entry.script ??= describeScript(entry.url, entry.map);
  return entry?.script;
}

/** @param {Location} at */
function originOf(at) {
  return scriptOf(at.scriptId)?.origin(at.lineNumber, at.columnNumber ?? 0);
}

/** @param {import('node:inspector').Debugger.ScriptParsedEventDataType} parsed */
function onScript({ scriptId, url, sourceMapURL, endLine }) {
  if (!url || url.startsWith('node:')) return;
  scripts.set(scriptId, { url, map: sourceMapURL });
  // Reading the map of every package would take longer than most tests.
  const inPackage = (/** @type {string} */ path) => path.includes('/node_modules/');
  if (inPackage(url) && !plan.spots.some(({ file }) => inPackage(file))) return;
  let script = scriptOf(scriptId);
  if (!script) return;
  const own = toPath(toUrl(url));
  if (!script.files.includes(own) && plan.spots.some(({ file }) => file === own)) {
    // The probe is in the compiled file itself.
    script = describeScript(url, undefined) ?? script;
    scripts.set(scriptId, { url, script });
  }
  for (const [spot, { file, line }] of plan.spots.entries()) {
    if (!script.files.includes(file)) continue;
    const [from, to] = script.mapped ? [0, endLine + 1] : [line - 1, line];
    const onLine = placesIn(scriptId, from, to).filter((at) => {
      const origin = originOf(at);
      return origin?.file === file && origin.line === line;
    });
    const bound = firstOfEachFunction(onLine).filter((at) => setBreakpoint(spot, at));
    postOnce({ kind: bound.length > 0 ? 'bound' : 'no_code', spot });
  }
}

/**
 * Where a breakpoint can go. V8 gives at most a thousand places at a time.
 * @param {string} scriptId
 * @param {number} from
 * @param {number} to
 */
function placesIn(scriptId, from, to) {
  /** @type {Location[]} */
  const places = [];
  let start = { scriptId, lineNumber: from, columnNumber: 0 };
  for (;;) {
    const found = ask('Debugger.getPossibleBreakpoints', { start, end: { scriptId, lineNumber: to, columnNumber: 0 } });
    places.push(...(found?.locations ?? []));
    if ((found?.locations.length ?? 0) < 1000) return places;
    const last = places[places.length - 1];
    start = { scriptId, lineNumber: last.lineNumber, columnNumber: (last.columnNumber ?? 0) + 1 };
  }
}

/**
 * A line has a place for each call in it, and a breakpoint on each would count one pass many times.
 * @param {Location[]} places
 */
function firstOfEachFunction(places) {
  const key = (/** @type {Location} */ at) => `${at.lineNumber}:${at.columnNumber}`;
  const covered = new Set();
  return places.filter((start) => {
    if (covered.has(key(start))) return false;
    const end = { ...start, lineNumber: places[places.length - 1].lineNumber + 1, columnNumber: 0 };
    const own = ask('Debugger.getPossibleBreakpoints', { start, end, restrictToFunction: true })?.locations ?? [];
    for (const at of own) covered.add(key(at));
    return true;
  });
}

/**
 * @param {number} spot
 * @param {Location} at
 */
function setBreakpoint(spot, { scriptId, lineNumber, columnNumber }) {
  let holds = `() => (${plan.condition ?? 'true'}\n)`;
  try {
    new Function(holds);
  } catch (error) {
    // V8 would take a condition that does not parse for a false one.
    holds = `() => { throw ${JSON.stringify(String(error))}; }`;
  }
  const condition = `__pdebug__.at(${spot}, ${holds})`;
  const set = ask('Debugger.setBreakpoint', { location: { scriptId, lineNumber, columnNumber }, condition });
  if (set) breakpoints.set(set.breakpointId, spot);
  return Boolean(set);
}

/** @param {import('node:inspector').Debugger.PausedEventDataType} pause */
function onPause({ callFrames, hitBreakpoints = [] }) {
  const [top] = callFrames;
  if (walk && originOf(top.location)) recordStop(walk.spot, true, callFrames);
  if (walk && (--walk.stepsLeft === 0 || !originOf(top.location))) walk = undefined;
  for (const spot of hitBreakpoints.flatMap((id) => breakpoints.get(id) ?? [])) {
    const { expressions, stop } = plan.spots[spot];
    if (expressions.length > 0 && earlier < plan.max_values) {
      const readings = expressions.map((expression) => read(expression, top));
      post({ kind: 'hit', spot, readings, stack: plan.stack ? stackOf(callFrames) : [] });
    }
    if (stop && earlier < plan.max_stops && !walk) {
      recordStop(spot, false, callFrames);
      if (plan.steps > 0) walk = { spot, stepsLeft: plan.steps };
    }
  }
  ask(walk ? 'Debugger.stepOver' : 'Debugger.resume');
}

/**
 * @param {string} expression
 * @param {CallFrame} frame
 */
function read(expression, { callFrameId }) {
  const answer = ask('Debugger.evaluateOnCallFrame', {
    callFrameId,
    expression: `__pdebug__.show((${expression}\n))`,
    silent: true,
  });
  if (answer && !answer.exceptionDetails) return { value: answer.result.value };
  return { error: String(answer?.result.description ?? answer?.result.value ?? 'no answer').split('\n')[0] };
}

/** @param {CallFrame[]} frames */
function stackOf(frames) {
  return frames.slice(0, MAX_FRAMES).flatMap(({ functionName, location }) => {
    const origin = originOf(location);
    return origin ? [{ function: functionName || '(anonymous)', ...origin }] : [];
  });
}

/**
 * @param {number} spot
 * @param {boolean} stepped
 * @param {CallFrame[]} frames
 */
function recordStop(spot, stepped, frames) {
  const [top] = frames;
  const scopes = top.scopeChain.slice(0, top.scopeChain.findIndex(({ type }) => /local|module/.test(type)) + 1);
  /** @type {{name: string, value?: RemoteObject}[]} */
  const found = scopes.flatMap(({ object: { objectId } }) => ask('Runtime.getProperties', { objectId })?.result ?? []);
  const wrapper = ['module', 'exports', '__filename', '__dirname'];
  const names = found.filter(({ name, value }) => value?.type !== 'function' && !wrapper.includes(name));
  const locals = names.flatMap(({ name }) => {
    const { value } = read(name, top);
    return value === undefined ? [] : [[name, value]];
  });
  post({ kind: 'stop', spot, process: process.pid * 1000 + threadId, stepped, stack: stackOf(frames), locals });
}

/** @param {object} global */
function expose(global) {
  Object.defineProperty(global, '__pdebug__', { value: hooks, configurable: true });
}

function start() {
  try {
    session.connect();
  } catch {
    // The parent process of `node --test` has no inspector, and runs no test itself.
    return;
  }
  expose(globalThis);
  // Jest runs each test file in a context with globals of its own.
  const { createContext } = vm;
  vm.createContext = (sandbox, options) => {
    const context = createContext(sandbox, options);
    expose(context);
    return context;
  };
  session.on('Debugger.scriptParsed', ({ params }) => onScript(params));
  session.on('Debugger.paused', ({ params }) => onPause(params));
  ask('Debugger.enable');
  if (plan.threads && isMainThread) {
    new Worker(join(__dirname, 'dump.cjs'), { workerData: __filename }).unref();
  }
  post({ kind: 'attached' });
}

if (workerData !== __filename) start();
