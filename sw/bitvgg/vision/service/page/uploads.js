// The user's own pictures. They go one at a time, since the server limits what may wait.

import { ask, tokenAccepted } from "./requests.js";
import { Result, count } from "./result.js";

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
  if (!(await isReadable(file))) return say("this is a folder, or a file that cannot be read", true);
  for (;;) {
    say("examining…");
    const answer = await ask("detect?annotate", { method: "POST", body: file });
    if (answer.status === 401) {
      say("waiting for the token…");
      await tokenAccepted();
    } else if (answer.error) {
      return say(answer.error, true);
    } else {
      result.show(answer);
      return say(count(answer.objects).toLowerCase());
    }
  }
}

async function isReadable(file) {
  try {
    await (file.size ? file.slice(0, 1) : file).arrayBuffer();
    return true;
  } catch {
    return false;
  }
}
