// The user's own pictures. They go one at a time, since the server limits what may wait.

import { ask, pause } from "./requests.js";
import { Result, count } from "./result.js";

const PROBE_MS = 3500;
const RETRY_MS = 1000;
// A picture that brings the server down must not do so for ever.
const ATTEMPTS = 3;

const results = document.getElementById("results");
const chooser = document.getElementById("file");
let queue = Promise.resolve();
let unfinished = 0;

export function acceptUploads() {
  chooser.addEventListener("change", () => {
    add([...chooser.files]);
    // Or choosing the same file again would be no change.
    chooser.value = "";
  });
  document.addEventListener("dragover", (event) => event.preventDefault());
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    add([...event.dataTransfer.files]);
  });
}

// New files replace the results on show, unless those are still coming in.
function add(files) {
  if (files.length && !unfinished) results.replaceChildren();
  for (const file of files) {
    const result = new Result(results);
    result.say(`${file.name}: waiting…`);
    unfinished += 1;
    queue = queue.then(async () => {
      await examine(file, result);
      unfinished -= 1;
      if (file === files[0]) result.scrollIntoView();
    });
  }
}

async function examine(file, result) {
  const say = (message, failed) => result.say(`${file.name}: ${message}`, failed);
  for (let failures = 0; ; await pause(RETRY_MS)) {
    if (!(await isReadable(file))) return say("this is a folder, or a file that cannot be read", true);
    const limits = await serverReady(say);
    if (limits.error) return say(limits.error, true);
    if (file.size > limits.upload_bytes) {
      return say(`the upload passes the limit of ${limits.upload_bytes / 2 ** 20} MiB`, true);
    }
    say("examining…");
    const answer = await ask("detect?annotate", 1000 * limits.result_seconds, { method: "POST", body: file });
    if (answer.status === 200) {
      result.show(answer);
      return say(count(answer.objects).toLowerCase());
    }
    // If the server answers other requests, it is this picture that takes too long.
    if (answer.timedOut && (await ask("limits", PROBE_MS)).status) {
      return say(`no result came within ${limits.result_seconds} s`, true);
    }
    const mustWait = answer.status === 401 || answer.status === 503;
    const wasCutOff = answer.status === 0 || answer.status >= 500;
    if (!mustWait && !(wasCutOff && ++failures < ATTEMPTS)) return say(answer.error, true);
    say(waitingFor(answer));
  }
}

// Its limits, once the server answers and takes the token. A restarted one may have others.
async function serverReady(say) {
  for (; ; await pause(RETRY_MS)) {
    const answer = await ask("limits", PROBE_MS);
    if (answer.status && answer.status !== 401 && answer.status < 500) return answer;
    say(waitingFor(answer));
  }
}

function waitingFor({ status }) {
  return `waiting for the ${status === 401 ? "token" : "server"}…`;
}

async function isReadable(file) {
  try {
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}
