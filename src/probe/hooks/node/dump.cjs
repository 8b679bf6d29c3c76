// A worker that reports what the main thread is doing once pdebug asks, even if that thread is in an endless loop.
'use strict';

const { existsSync, rmSync, writeFileSync } = require('node:fs');
const { Session } = require('node:inspector');
const { join } = require('node:path');

const waiting = setInterval(() => {
  if (!existsSync(join(__dirname, 'dump'))) return;
  clearInterval(waiting);
  const busy = join(__dirname, `${process.pid}.dumping`);
  writeFileSync(busy, '');
  // A main thread that is blocked in a system call never answers.
  const patience = setTimeout(() => rmSync(busy), 5000);
  const session = new Session();
  session.connectToMainThread();
  // The inspector interrupts the main thread, so this runs on top of whatever that is running.
  session.post('Runtime.evaluate', { expression: '__pdebug__.dump()' }, () => {
    clearTimeout(patience);
    rmSync(busy, { force: true });
    session.disconnect();
  });
}, 50);
