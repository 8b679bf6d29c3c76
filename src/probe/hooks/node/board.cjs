// The folder shared with pdebug: the plan to follow, and what was seen. board.rs gives its layout.
'use strict';

// Taken now, since tests may replace the module's functions with mocks.
const { appendFileSync, fstatSync, openSync, readFileSync, writeSync } = require('node:fs');
const { join } = require('node:path');

/** @typedef {{file: string, line: number, expressions: string[], stop: boolean}} Spot */
/** @typedef {{function: string, file?: string, line?: number}} Frame */

/**
 * @type {{spots: Spot[], condition: string | null, stack: boolean, steps: number, max_values: number,
 *   max_stops: number, threads: boolean}}
 */
const plan = JSON.parse(readFileSync(join(__dirname, 'plan.json'), 'utf8'));

/** @type {number[]} */
const counters = [];

/**
 * @param {string} _name
 * @param {unknown} value
 */
function shorten(_name, value) {
  // The round trip mends a surrogate pair that was cut in two.
  return typeof value === 'string' ? Buffer.from(value.slice(0, 4000)).toString() : value;
}

/** @param {object} sighting */
function post(sighting) {
  appendFileSync(join(__dirname, 'seen.jsonl'), `${JSON.stringify(sighting, shorten)}\n`);
}

/**
 * Counts a hit, and returns how many came before it.
 * @param {number} spot
 */
function countHit(spot) {
  counters[spot] ??= openSync(join(__dirname, `${spot}.hits`), 'a');
  const earlier = fstatSync(counters[spot]).size;
  writeSync(counters[spot], '.');
  return earlier;
}

module.exports = { countHit, plan, post };
