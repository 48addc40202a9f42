// Node loads this before every program of a check, so that mocha and jest report on their tests
// even from behind a package's script. Each runner leaves a file that is empty until it ends.
// It keeps to what old versions of Node know, since old commits need those.
"use strict";

const { EventEmitter } = require("events");
const { openSync, writeSync } = require("fs");
const { basename, join } = require("path");

/** @typedef {{ file?: string, parent?: MochaTest, fullTitle(): string }} MochaTest */

const folder = process.env.THUNDERJAR_REPORTS;
const stringify = JSON.stringify;

/** @returns {{ path: string, file: number }} */
function begin() {
  // A runner that a test starts is not one of ours.
  delete process.env.THUNDERJAR_REPORTS;
  const path = join(String(folder), `${process.pid}.json`);
  return { path, file: openSync(path, "w") };
}

/** @param {EventEmitter} runner */
function followMocha(runner) {
  const { file } = begin();
  /** @type {object[]} */
  const testResults = [];
  for (const [event, status] of [["pass", "passed"], ["fail", "failed"], ["pending", "pending"]]) {
    runner.on(event, (/** @type {MochaTest} */ test) => {
      const name = test.file || (test.parent && test.parent.file) || "";
      testResults.push({ name, assertionResults: [{ fullName: test.fullTitle(), status }] });
    });
  }
  runner.once("end", () => writeSync(file, stringify({ testResults })));
}

/** Every version of mocha, however it is loaded, announces its run on a `Runner`. */
function awaitMocha() {
  const emit = EventEmitter.prototype.emit;
  /** @this {EventEmitter} @param {[string | symbol, ...unknown[]]} args */
  EventEmitter.prototype.emit = function (...args) {
    if (args[0] === "start" && "suite" in this && this.constructor.name.endsWith("Runner")) {
      EventEmitter.prototype.emit = emit;
      followMocha(this);
    }
    return emit.apply(this, args);
  };
}

function askJest() {
  if (process.argv.some((argument) => argument.startsWith("--outputFile"))) {
    delete process.env.THUNDERJAR_REPORTS;
  } else {
    process.argv.splice(2, 0, "--json", `--outputFile=${begin().path}`);
  }
}

if (folder && ["jest", "jest.js"].includes(basename(process.argv[1] || ""))) {
  askJest();
} else if (folder && !process.env.MOCHA_WORKER_ID) {
  awaitMocha();
}
